"""Keeping a worker's slots filled."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .attempt import Attempt, Handler, attempt, with_timeout
from .batches import Batches
from .clock import Timer
from .deadlocks import calling_handler
from .errors import QueueError, StoreError
from .job import CLOSED, Job, Outcome, describe, is_failure
from .memory_store import MemoryStore
from .options import MAX_SECONDS
from .sources import Sources, Strategy
from .store import RETRY_INTERVAL, Store
from .thread_pool import ThreadPool

UNEXPECTED_ERROR_PATIENCE = 1
"""For how many seconds a dispatch is tried again after an error other than an outage."""

log = logging.getLogger(__package__)


@dataclass(frozen=True)
class Counters:
    """A worker's lifetime totals: jobs submitted to its sources by this process, and attempts ended."""

    submitted: int
    completed: int
    successful: int
    failed: int


class Slots:
    """Runs jobs, at most `limit` at a time, while it is open.

    It uses the store only in a *dispatch*, which records every attempt that has ended and refills every free slot in
    one step. A dispatch is queued behind the jobs that the last one took, so short jobs share a dispatch, and with it
    one lock or one round trip to Redis. No job is ever taken before there is a slot for it.

    `on_idle` is called when a dispatch leaves no job running, and `on_error` when dispatches keep failing unexpectedly.
    """

    def __init__(
        self,
        handler: Handler,
        store: Store[Any],
        strategy: Strategy,
        prefetch: int,
        on_idle: Callable[[], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.limit = 1
        self.store: Store[Any] = store
        self.sources = Sources(store, strategy, self.wake)
        self.is_stopping = False
        self._handler = handler
        self._prefetch = prefetch
        self._on_idle = on_idle
        self._on_error = on_error
        self._submitted = 0
        self._completed = 0
        self._failed = 0
        self.reset()

    def reset(self) -> None:
        """Be closed, with no thread and no job. A forked child calls this to forget those of its parent."""
        self.running: set[Job] = set()
        self.blocked: dict[Job, Job] = {}
        """Running jobs whose handlers are waiting for another job, and that job."""
        self._batches: Batches | None = None
        if self._prefetch > 1:
            if not isinstance(self.store, MemoryStore):
                raise ValueError("prefetch needs a MemoryStore: on Redis, a higher concurrency saves as many requests")
            self._batches = Batches(self.store, self.sources, self._prefetch)
        self._supply = self._batches or self.sources
        self._threads = ThreadPool()
        self._clock_keeper: Timer | None = None
        self._ended: list[tuple[Job, Outcome]] = []
        self._starting = deque[tuple[Attempt, Job, list[tuple[Job, Outcome]]]]()
        self._is_open = False
        self._is_dispatch_queued = False
        self._is_retrying = False
        self._is_short_of_threads = False
        self._failing_since: float | None = None

    def pending(self) -> int:
        return self._supply.pending()

    def counters(self) -> Counters:
        return Counters(self._submitted, self._completed, self._completed - self._failed, self._failed)

    def serves(self, job: Job) -> bool:
        return job._store is self.store and job.queue in self.sources.sort_keys  # pyright: ignore[reportPrivateUsage]

    def is_deadlocked(self) -> bool:
        """Whether every slot is waiting for a job that only these slots can end."""
        return len(self.blocked) >= max(self.limit, len(self.running)) and all(
            self.store.is_served_only_by(job.queue, self.wake) and job.state not in CLOSED
            for job in self.blocked.values()
        )

    def open(self) -> None:
        """Raises `RuntimeError` if the threads that it cannot work without do not start: its own, and the clock's."""
        self._threads.grow_to(1)
        if self._clock_keeper is None:  # With a timer set, the clock keeps its thread, so later timers cannot fail.
            self._clock_keeper = self.store.clock.call_later(MAX_SECONDS, lambda: None)
        self._is_open = True
        self.wake()

    def close(self) -> None:
        """Take no more jobs. Those that run are still recorded."""
        self._is_open = False
        if self._batches:
            self._batches.park()

    def release_threads(self) -> bool:
        """Give up the threads until the next `open`. Return whether there were any."""
        had_threads = self._threads.size > 0
        self._threads.release_threads()
        if self._clock_keeper is not None:
            self.store.clock.cancel(self._clock_keeper)
            self._clock_keeper = None
        return had_threads

    def abandon(self) -> None:
        """Forget the sources and the running jobs, whose outcomes are never recorded."""
        self._is_open = False
        self.store.abandon([*self.running])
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
        """Dispatch again shortly. Until that succeeds, ended jobs keep their slots and their outcomes."""
        if not self._is_retrying and not self.store.is_closed:
            self._is_retrying = True
            self.store.clock.call_later(RETRY_INTERVAL, self._retry)

    def _retry(self) -> None:
        with self.store.lock:
            self._is_retrying = False
            if self._threads.size:
                self._queue_dispatch()
                self._grow_pool()

    def _queue_dispatch(self) -> None:
        self._is_dispatch_queued = True
        self._threads.run(self._dispatch)

    def _dispatch(self) -> None:
        self.store.is_dispatching = True
        with self.store.lock:
            self._is_dispatch_queued = False  # Before reading `_ended`, so that a later attempt queues another.
            ended = self._ended.copy()
            room = self.limit - len(self.running) + len(ended) if self._is_open else 0
            try:
                taken = self._supply.exchange(ended, room)
            except Exception as error:
                self._recover(ended, error)
            else:
                self._failing_since = None
                self._free(ended)
                if taken:
                    self._fill(taken)
                elif not self.running:
                    self._on_idle()
        self.store.is_dispatching = False

    def _recover(self, ended: list[tuple[Job, Outcome]], error: Exception) -> None:
        """A dispatch failed. An outage is waited out, except that a stopping worker waits for one lease at most."""
        now, is_outage = self.store.clock.now(), isinstance(error, StoreError)
        if self._failing_since is None:
            self._failing_since = now
            if not is_outage:
                log.error("the worker could not record or take jobs, and will try again", exc_info=error)
        seconds = now - self._failing_since
        if not is_outage and seconds >= UNEXPECTED_ERROR_PATIENCE:
            failure = QueueError(f"the worker cannot record or take jobs: {describe(error)}")
            failure.__cause__ = error
            self._on_error(failure)
            self._discard(ended, error)
        elif self.store.is_closed or (self.is_stopping and seconds >= self.store.lease):
            self._discard(ended, error)
        self.try_again()

    def _discard(self, ended: list[tuple[Job, Outcome]], error: Exception) -> None:
        """Give up on recording these outcomes. The store fails each attempt when its lease expires."""
        for job, _ in ended:
            log.error("job %s ended, but will count as failed, as its outcome cannot be recorded: %s", job.id, error)
        self.store.abandon([job for job, _ in ended])
        self._free([(job, (None, error)) for job, _ in ended])
        if ended:
            self._on_idle()

    def _free(self, ended: list[tuple[Job, Outcome]]) -> None:
        del self._ended[: len(ended)]
        self._completed += len(ended)
        for job, outcome in ended:
            self.running.remove(job)
            if outcome[1] is not None:
                self._failed += is_failure(outcome[1])

    def _fill(self, taken: list[Job]) -> None:
        self.running.update(taken)
        if self._threads.size <= len(self.running):
            self._grow_pool()
        run_next, submit = self._run_next, self._threads.run
        for job in taken:
            timeout = job.options.timeout
            run = with_timeout(self.store.clock, timeout) if timeout else attempt
            self._starting.append((run, job, self._ended))
            submit(run_next)

    def _grow_pool(self) -> None:
        """One thread for each job, and one more, so that a dispatch never waits for a handler."""
        try:
            self._threads.grow_to(len(self.running) + 1)
            self._is_short_of_threads = False
        except (RuntimeError, MemoryError) as error:
            if not self._is_short_of_threads:
                log.warning("the worker cannot start a thread, so fewer jobs run at once: %s", error)
            self._is_short_of_threads = True
            self.try_again()

    def _run_next(self) -> None:
        """`ended` is bound when the job is taken: after `abandon` it is a list that nobody reads."""
        run, job, ended = self._starting.popleft()
        token = calling_handler.set((self, job))
        try:
            outcome = run(self._handler, job)
        except BaseException as error:  # `attempt` catches the handler's errors, so this one came from logging.
            outcome = None, error
        calling_handler.reset(token)
        ended.append((job, outcome))
        if not self._is_dispatch_queued:
            self._queue_dispatch()
