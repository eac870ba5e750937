"""Faults in delays, back-offs, retention, timeouts and leases."""

from .planting import Fault, Store, forgetting


class _Mistimed(Store):
    """Sets each timer for the delay that `mistime` gives."""

    def _set_timer(self, job, delay):
        super()._set_timer(job, self.mistime(job, delay))


class DelayIsAMinuteShort(Fault):
    breaks = "delay.not-early"

    class store_class(_Mistimed):
        def mistime(self, job, delay):
            return delay * 59 / 60 if job.phase == "scheduled" else delay


class EarlierJobWaitsForALaterTimer(Fault):
    """The one timer is not wound again when a job comes that is due sooner."""

    breaks = "delay.runs-when-due"

    class store_class(_Mistimed):
        latest = 0

        def mistime(self, job, delay):
            if job.phase != "scheduled":
                return delay
            self.latest = max(self.latest, self.now() + delay)
            return self.latest - self.now()


class StopDropsTheBackOffTimers(Fault):
    breaks = "retry.runs-again"

    def stop(self, worker=0):
        super().stop(worker)
        for job in self.jobs.values():
            if job.phase == "retry":
                self.clock.cancel(job.timer)


class RetentionIsRenewedByEachRead(Fault):
    breaks = "retention.expires"

    def wait_job(self, job):
        with self.store.lock:
            if (record := self.jobs[job]).phase == "completed":
                self.clock.cancel(record.timer)
                self.store._set_timer(record, record.options.retention)
        return super().wait_job(job)


class RetentionRunsFromTheAdd(Fault):
    breaks = "retention.keeps-job"

    class store_class(_Mistimed):
        def add(self, *arguments):
            [job] = super().add(*arguments)
            job.added = self.now()
            return [job]

        def mistime(self, job, delay):
            return max(1, job.added + delay - self.now()) if job.phase == "completed" else delay


class RetryForgetsTheTimeout(Fault):
    breaks = "timeout.is-failure"
    store_class = forgetting("retry", timeout=None)


class RunNowLeavesTheOldTimer(Fault):
    """It rings later, and ends the job's back-off."""

    breaks = "retry.backs-off"

    class store_class(Store):
        def _set_timer(self, job, delay):
            super()._set_timer(job, delay)
            if job.phase == "scheduled":
                self.clock.call_later(delay, self._ring_anyway, job)

        def _ring_anyway(self, job):
            with self.lock:
                self.move(job, ("retry",), "pending")


class DueJobIsDroppedWhenTheQueueIsFull(Fault):
    breaks = "delay.runs-when-due"

    def reset(self, concurrency, auto_run=True, capacity=None):
        super().reset(concurrency, auto_run, capacity)
        self.store.capacity = capacity

    class store_class(Store):
        def _on_timer(self, job):
            if job.phase != "scheduled" or self.lengths([job.queue]) != [self.capacity]:
                super()._on_timer(job)


class CrashLosesTheScheduledJobs(Fault):
    breaks = "crash.loses-nothing"

    def crash(self):
        for job in self.jobs.values():
            if job.phase == "scheduled":
                job.cancel()
        super().crash()


class LeaseIsTwiceAsLong(Fault):
    breaks = "crash.recovers-job"

    class store_class(_Mistimed):
        def mistime(self, job, delay):
            return 2 * delay if job.phase == "active" else delay


class OnlyOneCrashedJobIsRecovered(Fault):
    breaks = "crash.recovers-job"

    class store_class(Store):
        def abandon(self, jobs):
            super().abandon(sorted(jobs, key=lambda job: job.id)[:1])
