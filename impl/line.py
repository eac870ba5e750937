"""One in-memory queue: who stands where. Every step here takes the same time however long the line is."""

from bisect import insort
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator

from .clock import Timer
from .job import Job, Outcome, State


class Record(Job):
    """In memory, the handle on a job is the job."""

    phase: State = "pending"
    timer: Timer | None = None
    batch: "Batch | None" = None
    outcome: Outcome | None = None


Lane = OrderedDict[Record, None]


class Line:
    """Pending jobs in order: lowest priority number first, then first come. The queue's other jobs stand `aside`."""

    def __init__(self) -> None:
        self.length = 0
        self.keys = Counter[str]()
        self.is_plain = True
        self.aside = defaultdict[State, dict[Record, None]](dict)
        self._lanes: dict[int, Lane] = {}
        self._priorities: list[int] = []

    def __iter__(self) -> Iterator[Record]:
        return (job for priority in self._priorities for job in self._lanes[priority])

    def join(self, job: Record) -> None:
        options = job.options
        if options.priority not in self._lanes:
            self._lanes[options.priority] = Lane()
            insort(self._priorities, options.priority)
            self.is_plain &= options.priority == 0
        self._lanes[options.priority][job] = None
        self.length += 1
        if options.key:
            self.keys[options.key] += 1

    def rejoin_at_front(self, job: Record) -> None:
        self.join(job)
        self._lanes[job.options.priority].move_to_end(job, last=False)

    def leave(self, job: Record) -> None:
        lane = self._lanes[job.options.priority]
        del lane[job]
        if not lane:
            self._close_lane(job.options.priority)
        self.length -= 1
        self._release(job.options.key)

    def pop(self, count: int) -> list[Record]:
        """Remove up to `count` jobs from the front."""
        jobs: list[Record] = []
        while self._priorities and len(jobs) < count:
            lane = self._lanes[self._priorities[0]]
            jobs.append(lane.popitem(False)[0])
            if not lane:
                self._close_lane(self._priorities[0])
        self.length -= len(jobs)
        for job in jobs if self.keys else ():
            self._release(job.options.key)
        return jobs

    def _close_lane(self, priority: int) -> None:
        """A dict never shrinks as it empties, so only dropping it frees what a long backlog took."""
        del self._lanes[priority]
        self._priorities.remove(priority)

    def _release(self, key: str | None) -> None:
        if key:
            self.keys[key] -= 1
            if not self.keys[key]:
                del self.keys[key]


class Batch:
    """Jobs that have left the line for one slot. They are still pending, so they can still be cancelled."""

    def __init__(self, line: Line, size: int) -> None:
        self._line = line
        self._jobs = dict.fromkeys(line.pop(size))
        line.aside["pending"].update(self._jobs)
        for job in self._jobs:
            job.batch = self

    def __len__(self) -> int:
        return len(self._jobs)

    def take(self) -> Record:
        job = next(iter(self._jobs))
        self.drop(job)
        job.phase = "active"
        return job

    def drop(self, job: Record) -> None:
        del self._jobs[job], self._line.aside["pending"][job]
        job.batch = None

    def give_back(self) -> None:
        for job in reversed([*self._jobs]):
            self.drop(job)
            self._line.rejoin_at_front(job)
