"""Faults of a worker whose slots take batches."""

from queuespec.adapters.reference import Batched

from .planting import Fault, Store, Worker


class BatchRunsBackwards(Fault, Batched):
    breaks = "batch.in-turn"

    class store_class(Store):
        def reserve(self, queue, size):
            batch = super().reserve(queue, size)
            batch._jobs = dict.fromkeys(reversed(batch._jobs))
            return batch


class ParkedJobsRunLast(Fault, Batched):
    breaks = "batch.parked-first"

    class worker_class(Worker):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, **settings)
            batches = self._slots._batches
            take_parked = batches._take_parked
            batches._take_parked = lambda: None if self._slots.sources.pending() else take_parked()


class StopLosesTheRestOfABatch(Fault, Batched):
    breaks = "count.pending"

    class worker_class(Worker):
        def stop(self):
            with self._lock:
                self._slots._batches._assigned.clear()
                super().stop()
