"""The default store: jobs in this process's memory."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .clock import Clock
from .errors import LeaseExpired, Refused
from .job import CLOSED, WHEN_DUE, Outcome, State
from .line import Batch, Line, Record
from .options import Options, check_seconds
from .store import Store


class MemoryStore(Store[Record]):
    """`lease` is how long the jobs of a worker stay active after its `crash`."""

    def __init__(self, *, clock: Clock | None = None, lease: float = 30) -> None:
        super().__init__(clock)
        check_seconds("lease", lease)
        self._lease = lease
        self._ids = itertools.count(1)
        self._lines = defaultdict[str, Line](Line)
        self._subscribers = defaultdict[str, dict[str, None]](dict)
        self._shut: set[str] = set()

    def now(self) -> float:
        return self.clock.now()

    def add(
        self, queue: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None
    ) -> list[Record]:
        line = self._lines[queue]
        if queue in self._shut:
            raise Refused("add", "closed")
        if capacity and line.length + len(payloads) > capacity:
            raise Refused("add", "full")
        if options.key and options.key in line.keys:
            raise Refused("add", "duplicate")
        jobs: list[Record] = []
        for payload in payloads:
            job = Record(self, next(self._ids), queue, payload, options)
            if delay:
                self._enter(job, "scheduled", delay)
            else:
                line.join(job)
            jobs.append(job)
        self._tell_watchers(queue, len(jobs))
        return jobs

    def publish(self, topic: str, payload: Any, options: Options, delay: float, capacity: int | None) -> list[Record]:
        queues = [*self._subscribers[topic]]
        if topic in self._shut:
            raise Refused("publish", "closed")
        if not queues:
            raise Refused("publish", "no_subscriber")
        if capacity and max(self.lengths(queues)) >= capacity:
            raise Refused("publish", "full")
        return [job for queue in queues for job in self.add(queue, [payload], options, delay, None)]

    def shut(self, name: str) -> None:
        self._shut.add(name)

    def exchange(self, ended: Sequence[tuple[Record, Outcome]], wanted: Sequence[tuple[str, int]]) -> list[Record]:
        for job, outcome in ended:
            state, delay = job.fate(outcome[1])
            if state == "retry":
                job.retried += 1
            else:
                job.outcome = outcome
            self._enter(job, state, delay)
        taken: list[Record] = []
        for queue, count in wanted:
            taken += self._lines[queue].pop(count)
        for job in taken:
            job.phase = "active"
        return taken

    def reserve(self, queue: str, size: int) -> Batch:
        """Set jobs apart for one slot. A queue whose jobs have priorities gives none: a later job may have to pass."""
        line = self._lines[queue]
        return Batch(line, size if line.is_plain else 0)

    def abandon(self, jobs: Sequence[Record]) -> None:
        for job in jobs:
            self._set_timer(job, self._lease)

    def subscribe(self, topic: str, queue: str) -> None:
        self._subscribers[topic][queue] = None

    def unsubscribe(self, topic: str, queue: str) -> None:
        self._subscribers[topic].pop(queue, None)
        for job in self._waiting(queue):
            if job.batch is None:
                self._move(job, "deleted")
        if not any(self._lines[queue].aside.values()):
            del self._lines[queue]

    def lengths(self, queues: Sequence[str]) -> list[int]:
        return [self._lines[queue].length for queue in queues]

    def jobs(self, queue: str, state: State) -> list[Record]:
        line = self._lines[queue]
        return [*line.aside[state], *(line if state == "pending" else ())]

    def state(self, job: Record) -> State:
        return job.phase

    def move(self, job: Record, allowed: Sequence[State], target: State) -> State:
        state = job.phase
        if state in allowed:
            self._move(job, target)
        return state

    def purge(self, queue: str) -> None:
        for job in self._waiting(queue):
            self._move(job, "deleted")

    def _follow(self, job: Record) -> None:
        if job.phase in CLOSED:
            self._announce(job.id, job.outcome)

    def _waiting(self, queue: str) -> list[Record]:
        return [job for state in ("pending", "scheduled", "retry") for job in self.jobs(queue, state)]

    def _move(self, job: Record, target: State) -> None:
        self._leave(job)
        self._enter(job, target, 0)

    def _leave(self, job: Record) -> None:
        line = self._lines[job.queue]
        if job.phase != "pending":
            del line.aside[job.phase][job]
            if not line.aside[job.phase]:
                del line.aside[job.phase]
        else:
            if job.batch is None:
                line.leave(job)
            else:
                job.batch.drop(job)
            self._tell_watchers(job.queue)
        if job.timer:
            self.clock.cancel(job.timer)
            job.timer = None

    def _enter(self, job: Record, state: State, delay: float) -> None:
        job.phase = state
        if state == "pending":
            job.outcome = None
            self._lines[job.queue].join(job)
            self._tell_watchers(job.queue)
        elif state != "deleted":
            self._lines[job.queue].aside[state][job] = None
            if state in WHEN_DUE:
                self._set_timer(job, delay)
        if job.id in self._job_waits:
            self._follow(job)

    def _set_timer(self, job: Record, delay: float) -> None:
        job.timer = self.clock.call_later(delay, self._fall_due, job)

    def _fall_due(self, job: Record) -> None:
        with self.lock:
            if job.timer is None or self.clock.is_set(job.timer):
                return  # A call moved the job while its timer was ringing.
            job.timer = None
            if job.phase == "active":
                self.exchange([(job, (None, LeaseExpired("its worker died")))], ())
            else:
                self._move(job, WHEN_DUE[job.phase])
