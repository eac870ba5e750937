"""Where jobs live: the interface that hides memory and Redis from a worker."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

from .clock import Clock
from .errors import StoreError
from .job import Job, JobId, Outcome, State
from .lifecycle import fork_safe, on_fork
from .options import Options
from .waits import Wait

RETRY_INTERVAL = 0.25
"""How many seconds pass between tries while a store cannot be reached."""


Watcher = Callable[[int], None]
"""Told that a queue's pending jobs may have changed, and how many jobs this process has just submitted to it."""


class Store[J: Job](ABC):
    """Named queues of jobs, with the timers that move them. Each method is one atomic step.

    The store's one `lock` guards it and every worker on it. Callers of these methods hold it, which is why a worker
    can never take a job after its `pause` has returned.
    """

    is_shared = False
    """Whether other processes can reach the jobs, which then outlive this one."""

    def __init__(self, clock: Clock | None, lease: float = 30) -> None:
        self.lock = fork_safe(threading.RLock())
        self.lease = lease
        self.clock = clock or Clock()
        self._watchers: dict[str, list[Watcher]] = {}
        self._job_waits: dict[JobId, list[Wait]] = {}
        self._blocked: set[Wait] = set()
        self._room_waits: set[Wait] = set()
        self.retired: set[Watcher] = set()
        """The watchers whose workers have stopped for good."""
        self.is_dispatching = False
        """A hint, read without the lock: a worker holds the lock or is waiting for it."""
        self.is_closed = False
        on_fork(self, type(self)._after_fork)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store, once its workers are stopped. A call that is still blocked raises `StoreError`."""
        with self.lock:
            self.is_closed = True
            for wait in self._blocked:
                wait.end(error=StoreError("the store is closed"))

    def release(self) -> None:  # noqa: B027 (a store that is not shared holds nothing)
        """Hand back what this process holds in a shared store, as it is about to close the store or exit."""

    def block(self, wait: Wait, timeout: float | None) -> Any:
        """Sleep until the wait ends. Like `close` and `wait_for_outcome`, this is called without the lock."""
        with self.lock:
            self._blocked.add(wait)
            if self.is_closed:
                wait.end(error=StoreError("the store is closed"))
        try:
            return wait.block(timeout)
        finally:
            with self.lock:
                self._blocked.remove(wait)
                self._room_waits.discard(wait)

    def wait_for_outcome(self, job: J, timeout: float | None) -> Outcome | None:
        """Block until the job is closed. Return its last outcome, or None if it was cancelled or the like."""
        wait = Wait()
        try:
            with self.lock:
                self._job_waits.setdefault(job.id, []).append(wait)
                self._watch_job(job)
            return self.block(wait, timeout)
        finally:
            with self.lock:
                self._job_waits[job.id].remove(wait)
                if not self._job_waits[job.id]:
                    del self._job_waits[job.id]

    # Producers

    def wait_for_room(self) -> Wait:
        """A wait that ends when a refused add is worth trying again, unless another process is the cause."""
        self._room_waits.add(wait := Wait())
        return wait

    def is_stopped(self, queue: str) -> bool:
        """Whether the queue has workers on this store, and all of them have stopped for good."""
        return queue in self._watchers and self.retired.issuperset(self._watchers[queue])

    @abstractmethod
    def now(self) -> float:
        """The time by which delays are measured."""

    @abstractmethod
    def add(self, queue: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None) -> list[J]:
        """Add all of the jobs, or none: refused if the queue is `closed`, `full` or holds a `duplicate` key."""

    @abstractmethod
    def publish(self, topic: str, payload: Any, options: Options, delay: float, capacity: int | None) -> list[J]:
        """Add a job to every subscribed queue, or to none: refused if `closed`, `full` or with `no_subscriber`."""

    @abstractmethod
    def close_queue(self, name: str) -> None:
        """Make a queue or a topic refuse further jobs."""

    # Workers

    @abstractmethod
    def exchange(self, ended: Sequence[tuple[J, Outcome]], wanted: Sequence[tuple[str, int]]) -> list[J]:
        """Send each ended job to its `next_state`, then take up to so many jobs from the front of each wanted queue."""

    @abstractmethod
    def abandon(self, jobs: Sequence[J]) -> None:
        """Stop renewing the leases of these active jobs, so that each fails with `LeaseExpired`."""

    @abstractmethod
    def subscribe(self, topic: str, queue: str, is_durable: bool) -> None:
        """A subscription that is not durable ends when this store is closed or its process dies."""

    @abstractmethod
    def unsubscribe(self, topic: str, queue: str) -> None:
        """Leave the topic, and delete the queue's jobs that no worker has taken."""

    def watch(self, queue: str, watcher: Watcher) -> None:
        self._watchers.setdefault(queue, []).append(watcher)

    def unwatch(self, queue: str, watcher: Watcher) -> None:
        self._watchers[queue].remove(watcher)
        if not self._watchers[queue]:
            del self._watchers[queue]

    def retire(self, watcher: Watcher) -> None:
        self.retired.add(watcher)
        self._notify_producers()

    def is_served_only_by(self, queue: str, watcher: Watcher) -> bool:
        return not self.is_shared and self._watchers.get(queue) == [watcher]

    @abstractmethod
    def leave_jobs_to_parent(self) -> None:
        """In a forked child: the parent has started a worker, and the jobs that it holds must not also run here."""

    # Anyone

    @abstractmethod
    def lengths(self, queues: Sequence[str]) -> list[int]:
        """How many pending jobs each queue holds."""

    @abstractmethod
    def jobs(self, queue: str, state: State) -> list[J]: ...

    @abstractmethod
    def state(self, job: J) -> State: ...

    @abstractmethod
    def move(self, job: J, allowed: Sequence[State], target: State) -> State:
        """Move the job if its state is one of those allowed. Either way, return the state that it was in.

        An active job stays where it is: its attempt's context is cancelled, and it is deleted if it would run again.
        """

    @abstractmethod
    def purge(self, queue: str, only_pending: bool = False) -> None:
        """Delete the queue's pending jobs and, by default, its scheduled and retrying ones."""

    @abstractmethod
    def _watch_job(self, job: J) -> None:
        """Arrange for `_notify_waiters` to be called when the job closes, or call it now if it has."""

    def _after_fork(self) -> None:
        self._job_waits.clear()
        self._blocked.clear()
        self._room_waits.clear()
        self.is_dispatching = False

    def _notify_producers(self) -> None:
        while self._room_waits:
            self._room_waits.pop().end()

    def _notify_waiters(self, job_id: JobId, outcome: Outcome | None, error: Exception | None = None) -> None:
        for wait in self._job_waits.get(job_id, ()):
            wait.end(outcome, error)

    def _notify_watchers(self, queue: str, submitted: int = 0) -> None:
        for watcher in self._watchers.get(queue, ()):
            watcher(submitted)
