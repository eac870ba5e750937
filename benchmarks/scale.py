"""The cost of a job among a million, against its cost among 100,000, and the memory that finished jobs keep.

Each run is a new process. It adds no-op jobs while no worker runs, pending or scheduled for random times, then moves
the clock past them all and drains them with four slots. A ratio near 1 means that the cost does not grow. In memory the
cost is CPU time; on Redis (private, saving nothing, adds of 1,000, 32 slots) it is wall time. What is kept is
Redis's `used_memory` once results have expired, and in memory what tracemalloc sees in a further run of 100,000.
"""

import gc
import multiprocessing
import random
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import redis

from queuespec.conformance.stores import private_redis
from queuespec.impl import ManualClock, MemoryStore, Queue, RedisStore, Store, Worker

from .figures import Figure, show
from .throughput_runs import nothing

FEW, MANY = 100_000, 1_000_000
DAY = 86_400


def measure() -> Iterator[Figure]:
    for state in ("pending", "scheduled"):
        scheduled = state == "scheduled"
        few, many = (_in_new_process(_in_memory, jobs, scheduled)[0] for jobs in (FEW, MANY))
        yield _growth(f"memory, each of a million {state} jobs", few, many)
        kept = _in_new_process(_kept_in_memory, FEW, scheduled)
        yield Figure(f"memory, kept after 100,000 {state} jobs have finished", kept, "bytes")
        (few, _), (many, kept) = (_in_new_process(_on_redis, jobs, scheduled) for jobs in (FEW, MANY))
        yield _growth(f"Redis, each of a million {state} jobs", few, many)
        yield Figure(f"Redis, kept after a million {state} jobs have finished", kept, "bytes")


def _growth(what: str, few: float, many: float) -> Figure:
    return Figure(what, many * 1e6, "µs", "among 100,000", few * 1e6)


def _kept_in_memory(jobs: int, scheduled: bool) -> int:
    tracemalloc.start()
    return _in_memory(jobs, scheduled)[1]


def _in_new_process[T](run: Callable[[int, bool], T], jobs: int, scheduled: bool) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, jobs, scheduled).result()


def _in_memory(jobs: int, scheduled: bool) -> tuple[float, int]:
    clock = ManualClock()
    queue = Queue(MemoryStore(clock=clock))
    began = time.process_time()
    for n in range(jobs):
        if scheduled:
            queue.add(n, delay=random.uniform(1, DAY))
        else:
            queue.add(n)
    _drain(queue.store, clock, jobs, slots=4)
    cost = (time.process_time() - began) / jobs
    gc.collect()
    return cost, tracemalloc.get_traced_memory()[0]


def _on_redis(jobs: int, scheduled: bool) -> tuple[float, int]:
    clock = ManualClock()
    with private_redis() as url, RedisStore(url, clock=clock, keep_results=0.001) as store:
        server = redis.Redis.from_url(url)
        used, began = server.info("memory")["used_memory"], time.perf_counter()
        for _ in range(jobs // 1000):
            Queue(store).add_all(range(1000), delay=random.uniform(1, DAY) if scheduled else 0)
        _drain(store, clock, jobs, slots=32)
        cost = (time.perf_counter() - began) / jobs
        time.sleep(2)  # Redis expires keys and shrinks its tables in the background.
        return cost, server.info("memory")["used_memory"] - used


def _drain(store: Store, clock: ManualClock, jobs: int, slots: int) -> None:
    worker = Worker(nothing, slots, store=store, auto_run=False)
    queue = worker.bind_queue()
    clock.advance(DAY)
    while queue.length < jobs:  # Redis fires a thousand timers at a time.
        time.sleep(0.05)
    worker.start()
    worker.wait_and_stop()
    assert worker.counters.successful == jobs


if __name__ == "__main__":
    show(measure())
