"""Real races. Each lets go of the lock between a check and an act, and nothing here sleeps or widens that window."""

import random

from queuespec import impl
from queuespec.conformance.kit import Refused
from queuespec.impl.waits import Wait

from .planting import Fault, Store, Worker


class WaitMissesItsWakeUp(Fault):
    breaks = "wait.returns-when-drained"

    class worker_class(Worker):
        def _until(self, condition, timeout):
            with self._lock:
                if not self._slots.running and condition():
                    return
            wait = Wait()
            with self._lock:
                self._waiters[wait] = condition
            self.store.block(wait, timeout)


class JobWaitMissesItsWakeUp(Fault):
    breaks = "wait_job.returns-when-closed"

    class store_class(Store):
        def wait_for_outcome(self, job, timeout):
            if job.state in ("completed", "archived", "deleted"):
                return job.outcome
            wait = Wait()
            with self.lock:
                self._job_waits.setdefault(job.id, []).append(wait)
            return self.block(wait, timeout)


class PauseChecksThenActs(Fault):
    """A stop that comes in between is undone."""

    breaks = "status.follows-work"

    class worker_class(Worker):
        def pause(self):
            self._check("pause")
            with self._lock:
                self._enter("pause")


class DispatcherChecksForAPauseThenTakes(Fault):
    breaks = "dispatch.not-while-halted"

    class worker_class(Worker):
        def __init__(self, *arguments, **settings):
            super().__init__(*arguments, **settings)
            slots, turn = self._slots, self._slots._dispatch

            def turn_on_a_stale_flag():
                was_open = slots._is_open
                with self._lock:
                    is_open = slots._is_open
                    slots._is_open = was_open or is_open
                    turn()
                    slots._is_open = is_open

            slots._dispatch = turn_on_a_stale_flag


class AddsDispatchOneJobTwice(Fault):
    """Each add looks at the head of the line and starts it, to save a trip to the dispatcher."""

    breaks = "dispatch.once"
    reset_fields = ()

    def add(self, job):
        slots = self.worker._slots
        with self.store.lock:
            is_open, slots._is_open = slots._is_open, False
            try:
                super().add(job)
            finally:
                slots._is_open = is_open
            if not is_open or len(slots.running) >= slots.limit:
                return
            head = self._queue(None).jobs("pending")[0]
        with self.store.lock:
            if head.phase == "pending":
                self.store._leave(head)
            head.phase = "active"
            slots._fill([head])


class TwoStartsBothSucceed(Fault):
    breaks = "start.by-status"

    class worker_class(Worker):
        def start(self):
            self._check("start")
            with self._lock:
                self.context = impl.Context()
                self._enter("work")
                self._stop_if_cancelled()


class CancelChecksThenActs(Fault):
    """It reports success for a job that has started meanwhile."""

    breaks = "cancel.too-late"

    def cancel(self, job):
        record = self.jobs[job]
        if record.state != "pending":
            return super().cancel(job)
        with self.store.lock:
            self.store.move(record, ("pending",), "deleted")
        return None


class CapacityIsCheckedOutsideTheLock(Fault):
    breaks = "add.refused-when-full"

    def add(self, job):
        queue = self._queue(None)
        if queue.capacity and queue.length >= queue.capacity:
            raise Refused
        try:
            self.jobs[job] = impl.Queue(self.store, queue.name).add(job)
        except impl.Refused:
            raise Refused from None


class DropsOneWakeUpInTen(Fault):
    """No race, but as fickle as one. It has no `breaks`, which keeps it out of `RACES`."""

    dice = random.Random(0)

    def wait_job(self, job):
        if self.jobs[job].state == "active" and self.dice.random() < 0.1:
            self.store.block(Wait(), None)
        return super().wait_job(job)
