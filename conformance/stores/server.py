"""Running a server on a free loopback port, so that it ends even if this process is killed outright."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError

# When the shell's stdin closes, it signals the server ($1) and removes the server's folder ($2).
_SUPERVISOR = """
signal=$1 folder=$2; shift 2
exec 3<&0
"$@" 3<&- & server=$!
{ read -r _ <&3; true >"$folder/stopped"; kill -"$signal" $server; } & reader=$!
wait $server
if [ -e "$folder/stopped" ]; then rm -rf "$folder"; else kill $reader; fi
"""
_ATTEMPTS = 3
"""Another program may take a free port before the server does."""


@contextmanager
def server_folder(program: str) -> Generator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"queuespec-{program}-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def serving(
    command: Callable[[int], Sequence[str | Path]], folder: Path, *, ready: str, stop_signal: str, **options: Any
) -> Generator[int]:
    """Run `command(port)` until the block ends. Yields the port, once the server has printed `ready`."""
    log = folder / "log"
    for _ in range(_ATTEMPTS):
        port = _free_port()
        with (
            log.open("wb") as output,
            subprocess.Popen(
                ["/bin/sh", "-c", _SUPERVISOR, "sh", stop_signal, folder, *command(port)],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,  # Ctrl-C must not end it before its clients have closed.
                **options,
            ) as server,
        ):
            while server.poll() is None:
                if ready in log.read_text(errors="replace").lower():
                    yield port
                    return
                time.sleep(0.004)
    said = "\n".join(log.read_text(errors="replace").splitlines()[-5:])
    raise InputError(f"{Path(command(0)[0]).name} did not start. It said:\n{said}")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
