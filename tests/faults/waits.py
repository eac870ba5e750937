"""Waits that sleep through their condition, or return without it."""

import threading

from .planting import Fault, Store, Worker


class _Forgetful(Worker):
    """A waiter that is already asleep is woken only if `wakes` says so."""

    def wakes(self, place_in_line) -> bool:
        raise NotImplementedError

    def _until(self, condition, timeout):
        with self._lock:
            at_once, place = not self._slots.running and condition(), len(self._waiters)
        super()._until(lambda: at_once or (condition() and self.wakes(place)), timeout)


class OnlyTheFirstWaiterIsWoken(Fault):
    breaks = "wait.returns-when-drained"

    class worker_class(_Forgetful):
        def wakes(self, place_in_line):
            return place_in_line == 0


class OnlyTwoWaitersOfAJobAreWoken(Fault):
    breaks = "wait_job.returns-when-closed"

    class store_class(Store):
        def _notify_waiters(self, job_id, outcome, error=None):
            waits = self._job_waits.get(job_id, [])
            was_closed = any(each._over.is_set() for each in waits)
            latecomer = waits[-1:] if was_closed else []
            for wait in waits[:2] + latecomer:
                wait.end(outcome, error)


class BecomingPausedWakesNobody(Fault):
    breaks = "wait_until_paused.returns-when-paused"

    class worker_class(_Forgetful):
        def wakes(self, place_in_line):
            return self._mode != "pause"


class StoppingAPausedWorkerWakesNobody(Fault):
    breaks = "wait_until_stopped.returns-when-stopped"

    class worker_class(Worker):
        def stop(self):
            with self._lock:
                waiters = self._waiters
                self._waiters = {} if self.status == "paused" else waiters
                super().stop()
                self._waiters = waiters


class ResumeAfterAPurgeWakesNobody(Fault):
    """A worker that was emptied while paused has no job whose end would wake its waiters."""

    breaks = "wait_until_idle.returns-when-idle"

    def purge(self, queue=None):
        if self.worker.status == "paused" and self.worker.pending:
            done = self.worker.counters.completed
            self.worker._waiters = {
                wait: lambda holds=holds: holds() and (self.worker.counters.completed > done or self._is_halted())
                for wait, holds in self.worker._waiters.items()
            }
        super().purge(queue)

    def _is_halted(self):
        return self.worker.status != "idle"


class AFailedLastJobWakesNobody(Fault):
    breaks = "wait.returns-when-drained"

    class store_class(Store):
        last_failed = False

        def exchange(self, ended, wanted):
            if ended:
                _, (_, error) = ended[-1]
                self.last_failed = error is not None
            return super().exchange(ended, wanted)

    class worker_class(_Forgetful):
        def wakes(self, place_in_line):
            return not self.store.last_failed


class HaltedWaitWantsAnEmptyQueue(Fault):
    breaks = "wait.returns-when-halted"

    class worker_class(Worker):
        def wait(self, timeout=None):
            self._until(self._is_drained, timeout)


class WaitJudgesByTheStatusAtItsCall(Fault):
    breaks = "wait.returns-when-halted"

    class worker_class(Worker):
        def wait(self, timeout=None):
            if self._mode == "work":
                self._until(self._is_drained, timeout)
            else:
                super().wait(timeout)


class WaitOverlooksAJobNotYetTaken(Fault):
    """It shows only to a caller who waits the moment that an add has returned."""

    breaks = "wait.not-early"

    class worker_class(Worker):
        def wait(self, timeout=None):
            self._until(lambda: not self._slots.running, timeout)


class PurgeWakesNoJobWaiter(Fault):
    breaks = "wait_job.returns-when-closed"

    class store_class(Store):
        def purge(self, queue):
            waits, self._job_waits = self._job_waits, {}
            super().purge(queue)
            self._job_waits = waits


class CancelInRetryWakesNoJobWaiter(Fault):
    breaks = "wait_job.returns-when-closed"

    class store_class(Store):
        def _move(self, job, target):
            waits = self._job_waits
            self._job_waits = {} if (job.phase, target) == ("retry", "deleted") else waits
            super()._move(job, target)
            self._job_waits = waits


class WaitIgnoresRunningJobs(Fault):
    breaks = "wait.not-early"

    class worker_class(Worker):
        def wait(self, timeout=None):
            if self.pending:
                super().wait(timeout)


class IdleWaitIgnoresAPausedBacklog(Fault):
    breaks = "wait_until_idle.not-early"

    class worker_class(Worker):
        def wait_until_idle(self, timeout=None):
            self._until(lambda: self._is_drained() if self._mode == "work" else self._has_backlog(), timeout)

        def _has_backlog(self):
            return self._mode == "pause" and self._slots.pending()


class StopEndsAWaitForPaused(Fault):
    breaks = "wait_until_paused.not-early"

    class worker_class(Worker):
        def wait_until_paused(self, timeout=None):
            self._until(lambda: self.status in ("paused", "stopped"), timeout)


class NeverStartedCountsAsStopped(Fault):
    breaks = "wait_until_stopped.not-early"

    class worker_class(Worker):
        def wait_until_stopped(self, timeout=None):
            self._until(lambda: self.status in ("initiated", "stopped"), timeout)


class JobWaitEndsWithTheFirstAttempt(Fault):
    breaks = "wait_job.not-early"

    class store_class(Store):
        def _watch_job(self, job):
            if job.phase == "retry":
                self._notify_waiters(job.id, None)
            else:
                super()._watch_job(job)


class AddBlocksWhenFull(Fault):
    breaks = "call.returns"
    blocking = ("add",)
    add_fields = ()

    def add(self, job):
        if self.queues[next(iter(self.queues))].length >= 8:
            threading.Event().wait(30)
        super().add(job)
