"""The default store: jobs in this process's memory."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .clock import Clock
from .errors import Refused, StoreError
from .job import CLOSED, LEASE_LOST, WHEN_DUE, Outcome, State
from .memory_queue import Batch, MemoryJob, MemoryQueue
from .options import Options, check_seconds
from .store import Store


class MemoryStore(Store[MemoryJob]):
    """`lease` is how long the jobs of a worker stay active after its `crash`."""

    def __init__(self, *, clock: Clock | None = None, lease: float = 30) -> None:
        check_seconds("lease", lease)
        super().__init__(clock, lease)
        self._first_own_id = 0
        """Jobs with lower IDs belong to the process that this one was forked from."""
        self._ids = itertools.count(1)
        self._queues = defaultdict[str, MemoryQueue](MemoryQueue)
        self._subscribers = defaultdict[str, dict[str, None]](dict)
        self._closed_queues: set[str] = set()

    def now(self) -> float:
        return self.clock.now()

    def add(
        self, queue: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None
    ) -> list[MemoryJob]:
        stored = self._queues[queue]
        if queue in self._closed_queues:
            raise Refused("add", "closed")
        if capacity and stored.length + len(payloads) > capacity:
            raise Refused("add", "full")
        if options.key and options.key in stored.keys:
            raise Refused("add", "duplicate")
        jobs: list[MemoryJob] = []
        for payload in payloads:
            job = MemoryJob(self, next(self._ids), queue, payload, options)
            if delay:
                self._enter(job, "scheduled", delay)
            else:
                stored.push(job)
            jobs.append(job)
        self._notify_watchers(queue, len(jobs))
        return jobs

    def publish(
        self, topic: str, payload: Any, options: Options, delay: float, capacity: int | None
    ) -> list[MemoryJob]:
        queues = [*self._subscribers[topic]]
        if topic in self._closed_queues:
            raise Refused("publish", "closed")
        if not queues:
            raise Refused("publish", "no_subscriber")
        if capacity and max(self.lengths(queues)) >= capacity:
            raise Refused("publish", "full")
        return [job for queue in queues for job in self.add(queue, [payload], options, delay, None)]

    def close_queue(self, name: str) -> None:
        self._closed_queues.add(name)
        self._notify_producers()

    def exchange(
        self, ended: Sequence[tuple[MemoryJob, Outcome]], wanted: Sequence[tuple[str, int]]
    ) -> list[MemoryJob]:
        for job, outcome in ended:
            if job.phase != "active":
                continue  # An exchange that failed halfway has recorded it.
            if outcome[1] is None and not job.options.retention and job.id not in self._job_waits:
                job.phase, job.outcome = "deleted", outcome  # The usual case, which needs none of the work below.
                continue
            self._record(job, outcome)
        taken: list[MemoryJob] = []
        for queue, count in wanted:
            taken += self._queues[queue].pop(count)
        for job in taken:
            job.phase = "active"
        if self._room_waits and taken:
            self._notify_producers()
        return taken

    def reserve(self, queue: str, size: int) -> Batch:
        """Reserve jobs for one slot. With priorities the batch is empty, as a later job may have to run first."""
        stored = self._queues[queue]
        return Batch(stored, size if stored.is_fifo else 0)

    def abandon(self, jobs: Sequence[MemoryJob]) -> None:
        for job in jobs:
            self._set_timer(job, self.lease)

    def subscribe(self, topic: str, queue: str, is_durable: bool) -> None:
        self._subscribers[topic][queue] = None

    def unsubscribe(self, topic: str, queue: str) -> None:
        self._subscribers[topic].pop(queue, None)
        for job in self._waiting(queue):
            if job.batch is None:
                self._move(job, "deleted")
        if not any(self._queues[queue].by_state.values()):
            del self._queues[queue]

    def leave_jobs_to_parent(self) -> None:
        self._queues.clear()
        self._first_own_id = next(self._ids)

    def lengths(self, queues: Sequence[str]) -> list[int]:
        return [self._queues[queue].length for queue in queues]

    def jobs(self, queue: str, state: State) -> list[MemoryJob]:
        stored = self._queues[queue]
        return [*stored.by_state[state], *(stored if state == "pending" else ())]

    def state(self, job: MemoryJob) -> State:
        return job.phase

    def move(self, job: MemoryJob, allowed: Sequence[State], target: State) -> State:
        self._refuse_if_inherited(job)
        state = job.phase
        if state == "active" and state in allowed:
            job.is_cancelled = True
            job.attempt_context().cancel()
        elif state in allowed:
            self._move(job, target)
        return state

    def purge(self, queue: str, only_pending: bool = False) -> None:
        for job in self.jobs(queue, "pending") if only_pending else self._waiting(queue):
            self._move(job, "deleted")

    def _record(self, job: MemoryJob, outcome: Outcome) -> None:
        state, delay = job.next_state(outcome[1])
        if state in CLOSED:
            job.outcome = outcome
        elif job.is_cancelled:
            state = "deleted"
        elif state == "retry":
            job.retried += 1
        else:
            job.recovered += 1
        job.is_cancelled = False
        job.end_attempt()
        self._enter(job, state, delay)

    def _watch_job(self, job: MemoryJob) -> None:
        if job.phase in CLOSED:
            self._notify_waiters(job.id, job.outcome)
        else:
            self._refuse_if_inherited(job)

    def _is_inherited(self, job: MemoryJob) -> bool:
        return int(job.id) < self._first_own_id

    def _refuse_if_inherited(self, job: MemoryJob) -> None:
        if self._is_inherited(job):
            raise StoreError(f"job {job.id} is in the memory of the parent process: to share jobs, use a RedisStore")

    def _waiting(self, queue: str) -> list[MemoryJob]:
        return [job for state in ("pending", "scheduled", "retry") for job in self.jobs(queue, state)]

    def _move(self, job: MemoryJob, target: State) -> None:
        self._leave(job)
        self._enter(job, target, 0)

    def _leave(self, job: MemoryJob) -> None:
        stored = self._queues[job.queue]
        if job.phase != "pending":
            del stored.by_state[job.phase][job]
            if not stored.by_state[job.phase]:
                del stored.by_state[job.phase]
        else:
            if job.batch is None:
                stored.remove(job)
            else:
                job.batch.drop(job)
            self._notify_producers()
            self._notify_watchers(job.queue)
        if job.timer:
            self.clock.cancel(job.timer)
            job.timer = None

    def _enter(self, job: MemoryJob, state: State, delay: float) -> None:
        job.phase = state
        if state == "pending":
            job.outcome = None
            self._queues[job.queue].push(job)
            self._notify_watchers(job.queue)
        elif state != "deleted":
            if state in WHEN_DUE:
                self._set_timer(job, delay)  # First, because it can fail.
            self._queues[job.queue].by_state[state][job] = None
        if job.id in self._job_waits:
            self._watch_job(job)

    def _set_timer(self, job: MemoryJob, delay: float) -> None:
        job.timer = self.clock.call_later(delay, self._on_timer, job)

    def _on_timer(self, job: MemoryJob) -> None:
        with self.lock:
            if job.timer is None or self.clock.is_set(job.timer) or self._is_inherited(job):
                return  # A call moved the job while its timer was firing, or the process has forked.
            job.timer = None
            if job.phase == "active":
                self.exchange([(job, LEASE_LOST)], ())
            else:
                self._move(job, WHEN_DUE[job.phase])
