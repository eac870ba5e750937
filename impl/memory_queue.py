"""One in-memory queue: the order of its jobs. Each operation takes the same time however long the queue is."""

from bisect import insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator

from .clock import Timer
from .job import Job, Outcome, State


class MemoryJob(Job):
    """In memory the handle holds the job's state itself."""

    phase: State = "pending"
    timer: Timer | None = None
    batch: "Batch | None" = None
    outcome: Outcome | None = None


Bucket = OrderedDict[MemoryJob, None]


class MemoryQueue:
    """Pending jobs in order: lowest priority number first, then oldest. All other jobs are in `by_state`."""

    def __init__(self) -> None:
        self.length = 0
        self.keys = Counter[str]()
        self.is_fifo = True
        self.by_state = defaultdict[State, dict[MemoryJob, None]](dict)
        self._buckets: dict[int, Bucket] = {}
        self._priorities: list[int] = []

    def __iter__(self) -> Iterator[MemoryJob]:
        return (job for priority in self._priorities for job in self._buckets[priority])

    def push(self, job: MemoryJob) -> None:
        options = job.options
        bucket = self._buckets.get(options.priority)
        if bucket is None:
            bucket = self._buckets[options.priority] = Bucket()
            insort(self._priorities, options.priority)
            self.is_fifo &= options.priority == 0
        bucket[job] = None
        self.length += 1
        if options.key:
            self.keys[options.key] += 1

    def push_front(self, job: MemoryJob) -> None:
        self.push(job)
        self._buckets[job.options.priority].move_to_end(job, last=False)

    def remove(self, job: MemoryJob) -> None:
        bucket = self._buckets[job.options.priority]
        del bucket[job]
        if not bucket:
            self._drop_bucket(job.options.priority)
        self.length -= 1
        self._release(job.options.key)

    def pop(self, count: int) -> list[MemoryJob]:
        """Remove up to `count` jobs from the front."""
        jobs: list[MemoryJob] = []
        while count > 0 and self._priorities:
            bucket = self._buckets[self._priorities[0]]
            while count and bucket:
                jobs.append(bucket.popitem(False)[0])
                count -= 1
            if not bucket:
                self._drop_bucket(self._priorities[0])
        self.length -= len(jobs)
        for job in jobs if self.keys else ():
            self._release(job.options.key)
        return jobs

    def _drop_bucket(self, priority: int) -> None:
        """A dict never shrinks as it empties, so only dropping it frees what a long backlog took."""
        del self._buckets[priority]
        self._priorities.remove(priority)

    def _release(self, key: str | None) -> None:
        if key:
            self.keys[key] -= 1
            if not self.keys[key]:
                del self.keys[key]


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
