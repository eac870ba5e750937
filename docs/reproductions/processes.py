"""What the scripts here share: a Redis of their own, worker processes, and waiting. None of them uses queuespec."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from redis import ConnectionError, Redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


PORT = int(os.environ.setdefault("REPRODUCTION_PORT", str(free_port())))
URL = f"redis://127.0.0.1:{PORT}/0"
store = Redis.from_url(URL)


@contextmanager
def running(*argv, **env):
    """A process that is killed, with its children, when the block ends."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, cwd=Path(__file__).parent, env=os.environ | env, start_new_session=True, **quiet) as it:
        try:
            yield it
        finally:
            with suppress(ProcessLookupError):
                os.killpg(it.pid, signal.SIGKILL)


def python(*arguments, **env):
    return running(sys.executable, "-m", *arguments, **env)


@contextmanager
def redis_server():
    """Yields a function that waits for the server to end, and a second later starts it again with its saved data."""

    def start():
        options = ("--bind", "127.0.0.1", "--port", str(PORT), "--dir", folder, "--save", "")
        process = stack.enter_context(running("redis-server", *options))
        assert within(10, store.ping)
        return process

    def restart_when_it_ends():
        server.wait(60)
        time.sleep(1)
        start()

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        server = start()
        yield restart_when_it_ends


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if condition():
                return True
        time.sleep(0.02)
    return False


def freeze_while_it_waits(worker, command):
    """Stop the worker inside a blocking pop. Redis then hands it the next job, and a kill comes before it reacts."""

    def waits():
        return any(each["cmd"] == command and "b" in each["flags"] for each in store.client_list())

    while True:
        assert within(60, waits)
        os.killpg(worker.pid, signal.SIGSTOP)
        if waits():
            return
        os.killpg(worker.pid, signal.SIGCONT)


def ran(job):
    return bool(store.sismember("ran", job))
