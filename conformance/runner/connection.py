"""The two ways to talk to an adapter: over the pipes of a child process, or to a Python class in this one."""

import os
import select
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Protocol

from ...model import Hello
from ..errors import AdapterError, InputError
from ..kit import Adapter, Session
from ..protocol.wire import LONGEST_LINE, ProtocolError, decode, encode
from ..report import Line
from ..target import Command

Target = Command | type[Adapter]

STDERR_KEPT = 4_000
"""So many of the last characters of an adapter's stderr go into an error."""
TIME_TO_EXIT = 2.0


class Connection(Protocol):
    def send(self, lines: list[Line]) -> None: ...

    def receive(self, timeout: float) -> Line | None:
        """The adapter's next line, or None if there is none in time."""

    def broken(self, cause: str) -> AdapterError:
        """The error to raise, with what the adapter had to say."""
        ...

    def close(self) -> None: ...


def connect(target: Target) -> Connection:
    return _Child(target) if isinstance(target, Command) else _InProcess(target)


def title(target: Target, hello: Hello) -> str:
    """What a report calls the target: its own name, and the release if one was asked for."""
    asked = target.name if isinstance(target, Command) and target.name else ""
    return asked if asked.startswith(f"{hello.name}@") else hello.name


def spelling(target: Target) -> str:
    """The target as one would type it after a command."""
    if isinstance(target, Command):
        return shlex.quote(target.name) if target.name else f"-- {shlex.join(target.argv)}"
    module = target.__module__
    file: str | None = getattr(sys.modules.get(module), "__file__", None)
    path = os.path.relpath(file) if file else os.pardir
    if not path.startswith(os.pardir) and "site-packages" not in path and path != f"{module.replace('.', os.sep)}.py":
        module = path  # Its name would not find it from this folder.
    return shlex.quote(f"{module}:{target.__qualname__}")


class _Child:
    """The adapter leads a process group of its own, so that whatever it starts ends with it."""

    def __init__(self, command: Command) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command.argv,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                bufsize=0,
                cwd=command.folder,
                env={**os.environ, **command.env},
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"cannot start {command.argv[0]}: {error.strerror}") from None
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._stdin, self._stdout = self._process.stdin, self._process.stdout
        os.set_blocking(self._stdin.fileno(), False)
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._lines: deque[bytes] = deque()
        self._partial = b""
        self._stderr = b""
        self._listener = threading.Thread(target=self._keep_stderr, args=(self._process.stderr,), daemon=True)
        self._listener.start()

    def send(self, lines: list[Line]) -> None:
        data = b"\n".join(map(encode, lines)) + b"\n"
        try:
            if os.write(self._stdin.fileno(), data) < len(data):
                raise BlockingIOError
        except BlockingIOError:
            raise self.broken("the adapter has stopped reading its stdin") from None
        except BrokenPipeError:
            raise self._died() from None

    def receive(self, timeout: float) -> Line | None:
        deadline = time.monotonic() + timeout
        while not self._lines:
            if not self._poll.poll(max(0, deadline - time.monotonic()) * 1000):
                return None
            chunk = os.read(self._stdout.fileno(), 1 << 16)
            if not chunk:
                raise self._died()
            *whole, self._partial = (self._partial + chunk).split(b"\n")
            self._lines.extend(line for line in whole if line and not line.isspace())
            if len(self._partial) > LONGEST_LINE:
                raise self.broken(f"the adapter wrote a line longer than the limit of {LONGEST_LINE:,} bytes")
            if not self._lines and time.monotonic() > deadline:
                return None
        try:
            return decode(self._lines.popleft())
        except ProtocolError as error:
            advice = "Stdout is for the protocol alone: send logs to stderr."
            raise self.broken(f"the adapter wrote a bad line: {error}. {advice}") from None

    def broken(self, cause: str) -> AdapterError:
        if self._partial.strip():
            cause += f"\nIts last line has no newline yet: {self._partial[:120].decode(errors='replace')!r}"
        self._end(patience=0.2)
        stderr = self._stderr.decode(errors="replace")[-STDERR_KEPT:].strip()
        return AdapterError(f"{cause}\nThe end of its stderr:\n{stderr}" if stderr else cause)

    def close(self) -> None:
        self._end(patience=TIME_TO_EXIT)

    def _died(self) -> AdapterError:
        with suppress(subprocess.TimeoutExpired):
            code = self._process.wait(1)
            return self.broken(
                f"the adapter exited with code {code}" if code >= 0 else f"the adapter died of signal {-code}"
            )
        return self.broken("the adapter closed its end of a pipe")

    def _end(self, patience: float) -> None:
        if self._stdin.closed:
            return
        self._stdin.close()
        try:
            self._listener.join(patience)  # It ends when the last process of the group does.
            if self._listener.is_alive():
                self._signal(signal.SIGTERM)
                self._listener.join(patience)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()
            self._listener.join(0.2)
            self._stdout.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _keep_stderr(self, stderr: IO[bytes]) -> None:
        with stderr:
            while chunk := stderr.read(1 << 16):
                self._stderr = (self._stderr + chunk)[-4 * STDERR_KEPT :]


class _InProcess:
    def __init__(self, adapter: type[Adapter]) -> None:
        self._lines: SimpleQueue[Line] = SimpleQueue()
        self._session = Session(adapter, self._lines.put)

    def send(self, lines: list[Line]) -> None:
        self._session.submit([dict(line) for line in lines])

    def receive(self, timeout: float) -> Line | None:
        try:
            return self._lines.get(timeout=max(timeout, 0))
        except Empty:
            return None

    def broken(self, cause: str) -> AdapterError:
        return AdapterError(f"{cause}\n{self._session.stacks_if_stuck()}".strip())

    def close(self) -> None:
        self._session.close()
