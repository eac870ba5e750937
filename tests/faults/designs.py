"""Faults in final stops, cancelled handlers, blocking adds, crash limits, absolute times and growing back-offs."""

import math

from queuespec.adapters.reference import Pool

from .planting import Fault, Store, Worker


class PoolFault(Fault, Pool):
    pass


class DroppingPool(PoolFault):
    """Sound: the other kind of final stop."""

    on_stop = "drop"
    choices = {**Pool.choices, "backlog_at_stop": "dropped"}  # noqa: RUF012
    cancel_context = None


class DrainSkipsAPausedBacklog(PoolFault):
    breaks = "stop.drains-backlog"

    class worker_class(Worker):
        def _enter(self, mode):
            super()._enter(mode)
            if mode == "drain" and self.was_paused:
                self._slots.close()
            self.was_paused = mode == "pause"


class DropSparesTheNextJob(DroppingPool):
    breaks = "stop.drops-backlog"

    class store_class(Store):
        def purge(self, queue, only_pending=False):
            if not only_pending:
                super().purge(queue)
            for job in self.jobs(queue, "pending")[1:]:
                job.cancel()


class TakingAJobWakesNoProducer(PoolFault):
    breaks = "add.blocks-when-full"

    class store_class(Store):
        def exchange(self, ended, wanted):
            blocked, self._room_waits = self._room_waits, set()
            try:
                return super().exchange(ended, wanted)
            finally:
                self._room_waits = blocked


class AddsAreAcceptedUntilTheDrainEnds(PoolFault):
    breaks = "add.refused-after-stop"

    def open_store(self):
        store = super().open_store()
        store.is_stopped = lambda queue: self.worker.status == "stopped"
        return store


class CancelledJobIsRetried(PoolFault):
    breaks = "cancel.stops-running-job"
    wait_job = None

    class store_class(Store):
        def _record(self, job, outcome):
            job.is_cancelled = False
            super()._record(job, outcome)


class CancelTellsNoHandler(PoolFault):
    breaks = "handler.told-to-stop"

    class store_class(Store):
        def move(self, job, allowed, target):
            job.end_attempt()
            return super().move(job, allowed, target)


class CancelTellsEveryHandler(PoolFault):
    breaks = "handler.told-to-stop"

    def cancel(self, job):
        super().cancel(job)
        with self.store.lock:
            for running in self.worker._slots.running:
                running.attempt_context().cancel()


class RecoveriesAreNotCounted(PoolFault):
    breaks = "crash.recoveries-bounded"

    class store_class(Store):
        def _record(self, job, outcome):
            job.recovered = 0
            super()._record(job, outcome)


class AbsoluteStartDropsItsFraction(Fault):
    breaks = "delay.not-early"

    def add(self, job, delay=0, absolute=False):
        now = self.clock.now()
        super().add(job, delay=max(0, math.floor(now + delay) - now) if absolute else delay, absolute=absolute)


class BackOffDoesNotGrow(PoolFault):
    breaks = "retry.backs-off"

    class store_class(Store):
        def _set_timer(self, job, delay):
            super()._set_timer(job, 15 if job.phase == "retry" else delay)


class JitterExceedsItsBound(PoolFault):
    breaks = "retry.runs-again"

    class store_class(Store):
        def _set_timer(self, job, delay):
            super()._set_timer(job, delay + 60 if job.phase == "retry" else delay)
