"""No-op jobs a second, against ThreadPoolExecutor in memory and against Huey and Dramatiq on Redis.

Each figure is the best of a few runs, taken in turn with its peers', each in a new process. Prefetch is off. Memory
is timed from the first add to the last finish. Draining is timed from the worker's start, over jobs added before; the
peer is whichever of Huey and Dramatiq is fastest with 1 or 4 threads (more only slow them). Redis is private, on
loopback, and saves nothing. In bulk, both sides send 1,000 jobs in each request. Needs the `bench` extra.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from queuespec.conformance.stores import private_redis

from . import throughput_runs as runs
from .figures import Figure, show

IN_MEMORY = 200_000
ON_REDIS = 4_000


def measure() -> Iterator[Figure]:
    best = _best({"ours": partial(runs.memory, IN_MEMORY), "ThreadPoolExecutor": partial(runs.executor, IN_MEMORY)})
    yield _figure("memory, 4 threads, add to finish", best.pop("ours"), best)
    with private_redis() as url:
        yield from _draining(url)
        yield from _enqueueing(url)


def _draining(url: str) -> Iterator[Figure]:
    ours = {f"{slots} slots": partial(runs.drain, url, 4 * ON_REDIS, slots) for slots in (4, 16)}
    peers = {
        f"{name} (threads: {threads})": partial(drain, url, ON_REDIS, threads)
        for name, drain in (("Huey", runs.huey_drain), ("Dramatiq", runs.dramatiq_drain))
        for threads in (1, 4)
    }
    best = _best(ours | peers, tries=2)
    for slots in ours:
        yield _figure(f"Redis, one process draining, {slots}", best[slots], {name: best[name] for name in peers})


def _enqueueing(url: str) -> Iterator[Figure]:
    for way, ours, huey, jobs in (
        ("one by one", runs.enqueue, runs.huey_enqueue, ON_REDIS),
        ("1,000 at a time", runs.enqueue_in_bulk, runs.huey_enqueue_in_bulk, 10 * ON_REDIS),
    ):
        best = _best({"ours": partial(ours, url, jobs), "Huey": partial(huey, url, jobs)})
        yield _figure(f"Redis, enqueue {way}", best.pop("ours"), best)


def _best(contenders: dict[str, Callable[[], float]], tries: int = 5) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        rounds = [{name: fresh.submit(run).result() for name, run in contenders.items()} for _ in range(tries)]
    return {name: max(rates[name] for rates in rounds) for name in contenders}


def _figure(what: str, ours: float, peers: dict[str, float]) -> Figure:
    fastest = max(peers, key=peers.__getitem__)
    return Figure(what, ours, "jobs/s", fastest, peers[fastest], higher_is_better=True)


if __name__ == "__main__":
    show(measure())
