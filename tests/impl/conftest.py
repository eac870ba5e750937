import os
import queue
import shutil
import threading
from collections import defaultdict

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
