"""Prefetch: a slot takes several jobs at once, and runs them in turn."""

from collections import deque
from collections.abc import Sequence

from .job import Job, Outcome
from .memory_queue import Batch
from .memory_store import MemoryStore
from .sources import Sources

MAX_BATCH = 32


class Batches:
    """Supplies the slots from batches, which it fills from their sources."""

    def __init__(self, store: MemoryStore, sources: Sources, size: int) -> None:
        self._store = store
        self._sources = sources
        self._size = size
        self._assigned: dict[Batch, Job] = {}
        """Each slot's batch, oldest first, and the job that is running in that slot."""
        self._parked = deque[Batch]()

    def pending(self) -> int:
        return sum(map(len, (*self._assigned, *self._parked))) + self._sources.pending()

    def exchange(self, ended: Sequence[tuple[Job, Outcome]], room: int) -> list[Job]:
        """As `Sources.exchange`, but a slot goes on with its batch even if a lowered limit leaves no room."""
        self._sources.exchange(ended, 0)
        jobs = self._continue_batches({job for job, _ in ended})
        while len(jobs) < room and (job := self._take_parked() or self._take_batch()):
            jobs.append(job)
        return jobs

    def park(self) -> None:
        """Take the batches from their slots. Their jobs run first when work goes on, one to a slot."""
        self._parked.extend(self._assigned)
        self._assigned.clear()

    def requeue(self) -> None:
        """Return every job to the front of its queue."""
        self.park()
        while self._parked:
            self._parked.pop().requeue()

    def _continue_batches(self, ended: set[Job]) -> list[Job]:
        jobs: list[Job] = []
        for batch in [batch for batch, job in self._assigned.items() if job in ended]:
            if batch:
                self._assigned[batch] = job = batch.take()
                jobs.append(job)
            else:
                del self._assigned[batch]
        return jobs

    def _take_parked(self) -> Job | None:
        while self._parked and not self._parked[0]:
            self._parked.popleft()
        return self._parked[0].take() if self._parked else None

    def _take_batch(self) -> Job | None:
        for job in self._sources.exchange((), 1):
            if len(self._sources.sort_keys) == 1:
                self._assigned[self._store.reserve(job.queue, self._size - 1)] = job
            return job
        return None
