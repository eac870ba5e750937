"""The machine that the trials share: starting and ending processes, and how busy it is."""

import asyncio
import os
import resource
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from ..errors import InputError
from . import process_trees
from .process_trees import MARK, STARTING, ProcessTrees

_TICK = 0.05
_OPEN_FILES = 8192
_TAIL_BYTES, _TAIL_LINES = 4000, 15


class Machine:
    def __init__(self, watchdog: subprocess.Popen[bytes]) -> None:
        self.trees, self._watchdog = ProcessTrees(), watchdog
        self.cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.own_load = 0.0
        """The share of a core that this process has used lately."""
        self._delays: deque[tuple[float, float]] = deque(maxlen=20_000)
        self._lost, self._last_tick = 0.0, time.monotonic()

    def now(self) -> float:
        """A clock that stands still while this process is kept waiting, as the proxies then are too."""
        return min(time.monotonic(), self._last_tick + 2 * _TICK) - self._lost

    def longest_delay(self, since: float) -> float:
        """The longest that this process was kept waiting, since that time on its own clock."""
        ongoing = time.monotonic() - self._last_tick - _TICK
        return max([ongoing, *(delay for at, delay in self._delays if at >= since)])

    async def keep_time(self) -> None:
        used = time.thread_time()
        while True:
            await asyncio.sleep(_TICK)
            passed = time.monotonic() - self._last_tick
            self._last_tick += passed
            if passed > 2 * _TICK:
                self._lost += passed - 2 * _TICK
                self._delays.append((self.now(), passed - _TICK))
            before, used = used, time.thread_time()
            self.own_load += ((used - before) / passed - self.own_load) / 20

    def tell_watchdog(self, line: str) -> None:
        if self._watchdog.stdin:
            with suppress(BrokenPipeError):
                self._watchdog.stdin.write(f"{line}\n".encode())


@asynccontextmanager
async def supervised_machine() -> AsyncGenerator[Machine]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))
    command = [sys.executable, "-P", process_trees.__file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as watchdog:
        machine = Machine(watchdog)
        clock = asyncio.create_task(machine.keep_time())
        try:
            yield machine
        finally:
            clock.cancel()
            machine.trees.kill_all()


class Process:
    """One command of a deployment, with all that it starts."""

    def __init__(self, machine: Machine, argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self._machine, mark = machine, secrets.token_hex(8)
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")  # noqa: SIM115
        machine.tell_watchdog(f"+{STARTING} {mark}")
        try:
            self._popen = subprocess.Popen(
                argv,
                cwd=folder,
                env={**env, MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=self._stdout,
                stderr=self._stderr,
                start_new_session=True,
            )
        except OSError as error:
            self._stdout.close()
            self._stderr.close()
            raise InputError(f"cannot run {argv[0]}: {error.strerror}") from None
        self._pid, self._killed = self._popen.pid, False
        machine.tell_watchdog(f"+{self._pid} {mark}")
        machine.trees.add(self._pid, mark)
        self.exit: asyncio.Future[int] = _exit_of(self._popen)

    def terminate(self) -> None:
        """Only the first process gets SIGTERM, as under Docker or Kubernetes."""
        self._popen.terminate()

    def send(self, number: signal.Signals) -> None:
        if not self._killed:
            self._machine.trees.send(self._pid, number)

    def kill(self) -> None:
        if not self._killed:
            self._killed = True
            self._machine.trees.kill(self._pid)
            self._machine.tell_watchdog(f"-{self._pid}")

    def close(self) -> None:
        self.kill()
        self._stdout.close()
        self._stderr.close()

    def wants_cpu(self) -> bool:
        """Whether any of its threads is running or ready to, or waits for the disk."""
        for member in self._machine.trees.members(self._pid):
            with suppress(psutil.Error):
                threads = [psutil.Process(each.id) for each in member.threads()] if psutil.LINUX else [member]
                if any(each.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for each in threads):
                    return True
        return False

    def memory(self) -> int:
        total = 0
        for member in self._machine.trees.members(self._pid):
            with suppress(psutil.Error):
                usage = member.memory_full_info()
                total += getattr(usage, "pss", usage.uss)
        return total

    def output(self) -> str:
        return _tail(self._stdout.fileno())

    def last_words(self) -> str:
        """The end of its stderr, or else of its stdout, as a sentence."""
        for name, file in (("stderr", self._stderr), ("output", self._stdout)):
            if tail := _tail(file.fileno()):
                return f"The end of its {name}:\n{tail}"
        return "It printed nothing."


def _exit_of(popen: subprocess.Popen[bytes]) -> asyncio.Future[int]:
    loop = asyncio.get_running_loop()
    exited: asyncio.Future[int] = loop.create_future()

    def wait() -> None:
        code = popen.wait()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lambda: exited.done() or exited.set_result(code))

    threading.Thread(target=wait, daemon=True).start()
    return exited


def _tail(descriptor: int) -> str:
    data = os.pread(descriptor, _TAIL_BYTES, max(0, os.fstat(descriptor).st_size - _TAIL_BYTES))
    return "\n".join(data.decode(errors="replace").strip().splitlines()[-_TAIL_LINES:])
