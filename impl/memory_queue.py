"""One in-memory queue: the order of its jobs. On average, a longer queue makes no operation slower."""

from bisect import insort
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any

from .clock import Timer
from .job import Job, Outcome, State


class MemoryJob(Job):
    """In memory the handle holds the job's state itself."""

    phase: State = "pending"
    timer: Timer | None = None
    batch: Batch | None = None
    outcome: Outcome | None = None
    is_cancelled = False
    """Whether it was cancelled during its running attempt."""


class MemoryQueue:
    """Pending jobs in order: lowest priority number first, then oldest. All other jobs are in `by_state`."""

    def __init__(self) -> None:
        self.length = 0
        self.keys = Counter[str]()
        self.is_fifo = True
        self.by_state = defaultdict[State, dict[MemoryJob, None]](dict)
        self._buckets: dict[int, deque[MemoryJob]] = {}
        self._priorities: list[int] = []
        self._stale = Counter[MemoryJob]()
        """A removed job stays in its bucket until it is reached or compacted. This counts such entries for each job."""
        self._removals = 0

    def __iter__(self) -> Iterator[MemoryJob]:
        self._compact()
        return (job for priority in self._priorities for job in self._buckets[priority])

    def push(self, job: MemoryJob) -> None:
        options = job.options
        bucket = self._buckets.get(options.priority)
        if bucket is None:
            bucket = self._buckets[options.priority] = deque()
            insort(self._priorities, options.priority)
            self.is_fifo &= options.priority == 0
        bucket.append(job)
        self.length += 1
        if options.key:
            self.keys[options.key] += 1

    def push_front(self, job: MemoryJob) -> None:
        if job in self._stale:
            self._compact()  # A job's stale entries must come before its live one.
        self.push(job)
        self._buckets[job.options.priority].rotate()

    def remove(self, job: MemoryJob) -> None:
        self._stale[job] += 1
        self._removals += 1
        self.length -= 1
        self._release(job.options.key)
        if self._removals > self.length:
            self._compact()

    def pop(self, count: int) -> list[MemoryJob]:
        """Remove up to `count` jobs from the front."""
        jobs: list[MemoryJob] = []
        while count > 0 and self._priorities:
            bucket = self._buckets[self._priorities[0]]
            while count and bucket:
                job = bucket.popleft()
                if not (self._stale and self._skip_if_stale(job)):
                    jobs.append(job)
                    count -= 1
            if not bucket:
                del self._buckets[self._priorities.pop(0)]
        self.length -= len(jobs)
        for job in jobs if self.keys else ():
            self._release(job.options.key)
        if self._removals > self.length:
            self._compact()
        return jobs

    def _skip_if_stale(self, job: MemoryJob) -> bool:
        if is_stale := job in self._stale:
            _count_down(self._stale, job)
        return is_stale

    def _compact(self) -> None:
        for priority in self._priorities if self._removals else ():
            self._buckets[priority] = deque(job for job in self._buckets[priority] if not self._skip_if_stale(job))
        self._stale.clear()
        self._removals = 0

    def _release(self, key: str | None) -> None:
        if key:
            _count_down(self.keys, key)


def _count_down(counts: Counter[Any], key: object) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]


class Batch:
    """Jobs that have left the queue for one slot. They are still pending, so they can still be cancelled."""

    def __init__(self, queue: MemoryQueue, size: int) -> None:
        self._queue = queue
        self._jobs = dict.fromkeys(queue.pop(size))
        queue.by_state["pending"].update(self._jobs)
        for job in self._jobs:
            job.batch = self

    def __len__(self) -> int:
        return len(self._jobs)

    def take(self) -> MemoryJob:
        job = next(iter(self._jobs))
        self.drop(job)
        job.phase = "active"
        return job

    def drop(self, job: MemoryJob) -> None:
        del self._jobs[job], self._queue.by_state["pending"][job]
        job.batch = None

    def requeue(self) -> None:
        for job in reversed([*self._jobs]):
            self.drop(job)
            self._queue.push_front(job)
