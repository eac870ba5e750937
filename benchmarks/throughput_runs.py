"""The timed runs of `throughput`. Each returns jobs a second. A peer is imported only by its own runs."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from queuespec import impl

PATIENCE = 300


def nothing(payload: int) -> None:
    pass


def memory(jobs: int) -> float:
    began = perf_counter()
    worker = impl.Worker(nothing, concurrency=4)
    queue = worker.bind_queue()
    for n in range(jobs):
        queue.add(n)
    worker.wait(PATIENCE)
    assert worker.counters.successful == jobs
    return jobs / (perf_counter() - began)


def executor(jobs: int) -> float:
    began = perf_counter()
    with ThreadPoolExecutor(4) as pool:
        for n in range(jobs):
            pool.submit(nothing, n)
    return jobs / (perf_counter() - began)


def enqueue(url: str, jobs: int) -> float:
    return _rate_of_adding(_queue(url).add, jobs)


def enqueue_in_bulk(url: str, jobs: int) -> float:
    queue = _queue(url)
    return 1000 * _rate_of_adding(lambda _: queue.add_all(range(1000)), jobs // 1000)


def huey_enqueue(url: str, jobs: int) -> float:
    import huey

    return _rate_of_adding(huey.RedisHuey(_new_name(), url=url).task()(nothing), jobs)


def huey_enqueue_in_bulk(url: str, jobs: int) -> float:
    """Huey has no bulk enqueue. This is the fastest equivalent: its own messages, 1,000 to one LPUSH."""
    import huey

    queue = huey.RedisHuey(_new_name(), url=url)
    task, storage = queue.task()(nothing), queue.storage

    def add_1000(_: int) -> None:
        storage.conn.lpush(storage.queue_key, *(queue.serialize_task(task.s(n)) for n in range(1000)))

    rate = 1000 * _rate_of_adding(add_1000, jobs // 1000)
    assert queue.pending_count() == jobs and queue.dequeue().args == (0,)
    return rate


def drain(url: str, jobs: int, slots: int) -> float:
    queue = _queue(url)
    queue.add_all(range(jobs))
    began = perf_counter()
    worker = impl.Worker(nothing, slots, store=queue.store)
    worker.bind_queue()
    worker.wait(PATIENCE)
    assert worker.counters.successful == jobs
    return jobs / (perf_counter() - began)


def huey_drain(url: str, jobs: int, threads: int) -> float:
    import huey

    queue = huey.RedisHuey(_new_name(), url=url)
    handler, done = _counting(jobs)
    _rate_of_adding(queue.task()(handler), jobs)
    consumer = queue.create_consumer(workers=threads, periodic=False)
    rate = _rate_until(done, consumer.start, jobs)
    consumer.stop()
    return rate


def dramatiq_drain(url: str, jobs: int, threads: int) -> float:
    import dramatiq
    from dramatiq.brokers.redis import RedisBroker

    broker = RedisBroker(url=url, namespace=_new_name())
    handler, done = _counting(jobs)
    _rate_of_adding(dramatiq.actor(handler, broker=broker).send, jobs)
    worker = dramatiq.Worker(broker, worker_threads=threads, worker_timeout=100)
    rate = _rate_until(done, worker.start, jobs)
    worker.stop()
    return rate


def _new_name() -> str:
    return os.urandom(6).hex()


def _queue(url: str) -> impl.Queue:
    return impl.Queue(impl.RedisStore(url, prefix=_new_name()))


def _rate_of_adding(add: Callable[[int], object], jobs: int) -> float:
    began = perf_counter()
    for n in range(jobs):
        add(n)
    return jobs / (perf_counter() - began)


def _counting(jobs: int) -> tuple[Callable[[int], None], threading.Event]:
    """The peers have no wait that is free of polling, so their last handler says when they are done."""
    count, done = itertools.count(1), threading.Event()

    def handler(payload: int) -> None:
        if next(count) == jobs:
            done.set()

    return handler, done


def _rate_until(done: threading.Event, start: Callable[[], object], jobs: int) -> float:
    began = perf_counter()
    start()
    assert done.wait(PATIENCE)
    return jobs / (perf_counter() - began)
