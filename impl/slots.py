"""Keeping a worker's slots filled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .attempt import Handler, attempt, with_timeout
from .batches import Batches
from .errors import StoreError
from .job import Job, Outcome, is_failure
from .memory_store import MemoryStore
from .sources import Sources, Strategy
from .store import RETRY_INTERVAL, Store
from .thread_pool import ThreadPool


@dataclass(frozen=True)
class Counters:
    """A worker's lifetime totals: jobs submitted to its sources by this process, and attempts ended."""

    submitted: int
    completed: int
    successful: int
    failed: int


class Slots:
    """Runs jobs, at most `limit` at a time, while it is open.

    All dealings with the store happen in a *turn*, which records every attempt that has ended and refills every free
    slot in one step. A turn queues up behind the jobs that the last one took, so short jobs share a turn,
    and with it one lock or one trip to Redis. No job is ever taken before there is a slot for it.
    """

    def __init__(
        self, handler: Handler, store: Store[Any], strategy: Strategy, prefetch: int, on_idle: Callable[[], None]
    ) -> None:
        self.limit = 1
        self.running: set[Job] = set()
        self.sources = Sources(store, strategy, self.wake)
        self._handler = handler
        self._store = store
        self._on_idle = on_idle
        self._batches: Batches | None = None
        if prefetch > 1:
            if not isinstance(store, MemoryStore):
                raise ValueError("prefetch needs a MemoryStore: on Redis a higher concurrency saves as many trips")
            self._batches = Batches(store, self.sources, prefetch)
        self._supply = self._batches or self.sources
        self._threads = ThreadPool()
        self._ended: list[tuple[Job, Outcome]] = []
        self._is_open = False
        self._is_dispatch_queued = False
        self._is_retrying = False
        self._submitted = 0
        self._completed = 0
        self._failed = 0

    def pending(self) -> int:
        return self._supply.pending()

    def counters(self) -> Counters:
        return Counters(self._submitted, self._completed, self._completed - self._failed, self._failed)

    def open(self) -> None:
        self._is_open = True
        self._threads.grow_to(1)
        self.wake()

    def close(self) -> None:
        """Take no more jobs. Those that run are still recorded."""
        self._is_open = False
        if self._batches:
            self._batches.park()

    def release_threads(self) -> None:
        """Give up the threads until the next `open`."""
        self._threads.release_threads()

    def abandon(self) -> None:
        """Forget the sources and the running jobs, whose outcomes are never recorded."""
        self._is_open = False
        self._store.abandon([*self.running])
        self.running.clear()
        self._ended = []
        for queue in [*self.sources.sort_keys]:
            self.sources.remove(queue)
        if self._batches:
            self._batches.requeue()

    def wake(self, submitted: int = 0) -> None:
        """There may be a job for a free slot."""
        self._submitted += submitted
        if not self._is_dispatch_queued and self._is_open and len(self.running) - len(self._ended) < self.limit:
            self._queue_dispatch()

    def try_again(self) -> None:
        """Take another turn shortly. Until one succeeds, ended jobs keep their slots and their outcomes."""
        if not self._is_retrying:
            self._is_retrying = True
            self._store.clock.call_later(RETRY_INTERVAL, self._retry)

    def _retry(self) -> None:
        self._is_retrying = False
        self._queue_dispatch()

    def _queue_dispatch(self) -> None:
        self._is_dispatch_queued = True
        self._threads.run(self._dispatch)

    def _dispatch(self) -> None:
        with self._store.lock:
            self._is_dispatch_queued = False  # Before reading `_ended`, so that an attempt that ends later asks again.
            ended = self._ended.copy()
            room = self.limit - len(self.running) + len(ended) if self._is_open else 0
            try:
                taken = self._supply.exchange(ended, room)
            except StoreError:
                self.try_again()
                return
            self._free(ended)
            if taken:
                self._fill(taken)
            elif not self.running:
                self._on_idle()

    def _free(self, ended: list[tuple[Job, Outcome]]) -> None:
        del self._ended[: len(ended)]
        self._completed += len(ended)
        for job, (_, error) in ended:
            self.running.remove(job)
            if error is not None:
                self._failed += is_failure(error)

    def _fill(self, taken: list[Job]) -> None:
        self.running.update(taken)
        self._threads.grow_to(len(self.running) + 1)  # One more, so that a turn never waits for a handler.
        for job in taken:
            timeout = job.options.timeout
            run = with_timeout(self._store.clock, timeout) if timeout else attempt
            self._threads.run(partial(self._run, run, job, self._ended))

    def _run(self, run: Callable[[Handler, Job], Outcome], job: Job, ended: list[tuple[Job, Outcome]]) -> None:
        """`ended` is bound when the job is taken: after `abandon` it is a list that nobody reads."""
        ended.append((job, run(self._handler, job)))
        if not self._is_dispatch_queued:
            self._queue_dispatch()
