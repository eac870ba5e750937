import contextlib
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from urllib.parse import urlsplit

import pytest

from queuespec import impl
from queuespec.conformance.stores import private_redis

PATIENCE = 60


class Gated:
    """A handler that says when it starts, and ends each attempt as the test tells it to."""

    def __init__(self):
        self._started = queue.Queue()
        self._gates = defaultdict(queue.Queue)
        self._lock = threading.Lock()

    def __call__(self, payload):
        self._started.put(payload)
        ending = self._gate(payload).get(timeout=PATIENCE)
        if isinstance(ending, BaseException):
            raise ending
        return ending

    def next_started(self):
        return self._started.get(timeout=PATIENCE)

    def finish(self, payload, ending=None):
        self._gate(payload).put(ending)

    def run(self, count):
        """Let so many jobs run one after another, and return their order."""
        order = []
        for _ in range(count):
            order.append(self.next_started())
            self.finish(order[-1])
        return order

    def release_all(self):
        for payload in [*self._gates]:
            self.finish(payload)

    def _gate(self, payload):
        with self._lock:
            return self._gates[payload]


@pytest.fixture
def gated():
    gated = Gated()
    yield gated
    gated.release_all()


@pytest.fixture(scope="session")
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")
    pytest.importorskip("redis", reason="pip install 'queuespec[redis]'")
    with private_redis() as url:
        yield url


class Cable:
    """A relay to the test's own Redis, which the test can unplug, or have it lose a reply or hold a request back."""

    def __init__(self, url):
        self._redis_port = urlsplit(url).port
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._redis_port}/", f":{self._socket.getsockname()[1]}/")
        self.is_plugged = True
        self.loses_reply_to = None
        self.holds_back = None
        self.release = threading.Event()
        self.released = threading.Event()
        self.turned_away = threading.Event()
        self._ends = []
        threading.Thread(target=self._accept, daemon=True).start()

    def unplug(self):
        self.is_plugged = False
        self._cut(*self._ends)

    def close(self):
        self._cut(self._socket, *self._ends)
        for end in (self._socket, *self._ends):
            end.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._socket.accept()
                far = socket.create_connection(("127.0.0.1", self._redis_port))
                self._ends += [near, far]
                doomed = threading.Event()
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._relay, args=(*ends, doomed), daemon=True).start()

    def _relay(self, source, sink, is_request, doomed):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not self.is_plugged:
                    self.turned_away.set()
                    break
                if is_request and self.holds_back and self.holds_back in data:
                    self.holds_back = None
                    self.release.wait(PATIENCE)
                    doomed.set()
                    sink.sendall(data)
                    self.released.wait(PATIENCE)
                    break
                if is_request and self.loses_reply_to and self.loses_reply_to in data:
                    self.loses_reply_to = None
                    doomed.set()
                elif not is_request and doomed.is_set():
                    self.released.set()
                    break
                sink.sendall(data)
        self._cut(source, sink)

    @staticmethod
    def _cut(*ends):
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def cable(redis_url):
    with contextlib.closing(Cable(redis_url)) as cable:
        yield cable


@pytest.fixture
def server(redis_url):
    import redis

    with redis.Redis.from_url(redis_url) as server:
        yield server


@pytest.fixture
def eventually():
    def wait_until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait_until


@pytest.fixture
def run_program():
    """Runs code in a process of its own, with `impl`, `os`, `sys`, `threading` and `time` imported."""

    def run(code, *arguments):
        argv = [sys.executable, "-uc", f"import os, sys, threading, time\nfrom queuespec import impl\n{code}"]
        done = subprocess.run([*argv, *arguments], capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def prefix():
    return os.urandom(6).hex()


@pytest.fixture
def on_redis(redis_url, prefix):
    """Opens stores on the same jobs, as separate processes would."""
    stores = []

    def open_store(url=redis_url, **settings):
        stores.append(impl.RedisStore(url, prefix=prefix, **settings))
        return stores[-1]

    yield open_store
    for store in stores:
        store.close()


@pytest.fixture
def clock():
    return impl.ManualClock(start=1_000_000)


@pytest.fixture(params=["memory", "redis"])
def store(request, clock):
    return (
        impl.MemoryStore(clock=clock) if request.param == "memory" else request.getfixturevalue("on_redis")(clock=clock)
    )


@pytest.fixture
def advance(store, clock):
    def advance_between_steps(seconds):
        with store.lock:
            clock.advance(seconds)

    return advance_between_steps


@pytest.fixture
def new_worker():
    workers = []

    def make(*arguments, **settings):
        workers.append(impl.Worker(*arguments, **settings))
        return workers[-1]

    yield make
    for worker in workers:
        worker.crash()
