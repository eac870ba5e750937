"""Faults in accepting jobs, and in the order that they keep."""

from queuespec.conformance.kit import Refused

from .planting import Fault, Store, forgetting, lose


class StoppedWorkerRefusesJobs(Fault):
    breaks = "add.accepted"

    def _queue(self, name):
        if self.worker.status == "stopped":
            raise Refused
        return super()._queue(name)


class CapacityIsOneTooLarge(Fault):
    breaks = "add.refused-when-full"

    class store_class(Store):
        def add(self, queue, payloads, options, delay, capacity):
            return super().add(queue, payloads, options, delay, capacity and capacity + 1)


class ClosedQueueTakesDelayedJobs(Fault):
    breaks = "add.refused-when-closed"

    class store_class(Store):
        def add(self, queue, payloads, options, delay, capacity):
            shut, self._closed_queues = self._closed_queues, set() if delay else self._closed_queues
            try:
                return super().add(queue, payloads, options, delay, capacity)
            finally:
                self._closed_queues = shut


class RetryForgetsTheKey(Fault):
    breaks = "add.refused-when-duplicate"
    store_class = forgetting("retry", key=None)


class CancelKeepsTheKey(Fault):
    breaks = "add.accepted"

    class store_class(Store):
        def move(self, job, allowed, target):
            state = super().move(job, allowed, target)
            if (state, target) == ("pending", "deleted") and job.options.key:
                self._queues[job.queue].keys[job.options.key] += 1
            return state


class _Reordering(Store):
    def to_front(self, job):
        line = self._queues[job.queue]
        line.remove(job)
        line.push_front(job)


class CancelSwapsInTheLastJob(Fault):
    breaks = "order.fifo"

    class store_class(_Reordering):
        def move(self, job, allowed, target):
            line = [*self._queues[job.queue]]
            state = super().move(job, allowed, target)
            if job in line[:-1] and state in allowed:
                for each in reversed([*line[: line.index(job)], line[-1]]):
                    self.to_front(each)
            return state


class GrowingAWrappedRingReordersIt(Fault):
    """A ring of 16 is copied from its first cell, and not from its head."""

    breaks = "order.fifo"

    class store_class(_Reordering):
        head = 0

        def exchange(self, ended, wanted):
            taken = super().exchange(ended, wanted)
            self.head = (self.head + len(taken)) % 16
            return taken

        def add(self, queue, *rest):
            line = [*self._queues[queue]]
            for job in reversed(line[16 - self.head :]) if len(line) == 16 else ():
                self.to_front(job)
            return super().add(queue, *rest)


class EqualPrioritiesAreLastInFirstOut(Fault):
    breaks = "order.fifo"

    class store_class(_Reordering):
        def add(self, *arguments):
            [job] = super().add(*arguments)
            if job.options.priority and job.phase == "pending":
                self.to_front(job)
            return [job]


class RetryForgetsThePriority(Fault):
    breaks = "order.priority"

    class store_class(Store):
        def _enter(self, job, state, delay):
            if state == "retry" and job.options.priority:
                lose(job, priority=5)
            super()._enter(job, state, delay)


class RetryGoesToTheFirstQueue(Fault):
    breaks = "purge.deletes-waiting-jobs"

    class store_class(Store):
        def _enter(self, job, state, delay):
            if state == "retry":
                job.queue = next(iter(self._watchers))
            super()._enter(job, state, delay)


class PauseStartsTheRoundOver(Fault):
    breaks = "order.strategy"

    def pause(self, worker=0):
        super().pause(worker)
        self.workers[worker]._slots.sources._last = (-1, False, 0)


class BufferOf128DropsTheOverflow(Fault):
    breaks = "count.pending"

    class store_class(Store):
        def add(self, queue, *rest):
            [job] = super().add(queue, *rest)
            if self._queues[queue].length > 128:
                self._queues[queue].remove(job)
            return [job]
