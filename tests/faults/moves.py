"""Faults in cancel, purge, run_now, archive and delete."""

from queuespec.conformance.kit import Refused

from .planting import Fault, Store


class CancelMissesAScheduledJob(Fault):
    breaks = "cancel.deletes-waiting-job"

    def cancel(self, job):
        if self.jobs[job].state != "scheduled":
            super().cancel(job)


class CancelFindsOnlyTheEndsOfTheLine(Fault):
    breaks = "cancel.deletes-waiting-job"

    def cancel(self, job):
        record = self.jobs[job]
        if record not in self.queues[record.queue].jobs("pending")[1:-1]:
            super().cancel(job)


class CancelCallsAnArchivedJobActive(Fault):
    breaks = "cancel.too-late"

    def cancel(self, job):
        if self.jobs[job].state == "archived":
            raise Refused("job_active")
        super().cancel(job)


class PurgeSparesRetries(Fault):
    breaks = "purge.deletes-waiting-jobs"

    class store_class(Store):
        def _waiting(self, queue):
            return [job for job in super()._waiting(queue) if job.phase != "retry"]


class PurgeTakesOnePageOf32(Fault):
    breaks = "purge.deletes-waiting-jobs"

    class store_class(Store):
        def _waiting(self, queue):
            return super()._waiting(queue)[:32]


class PurgeSkipsEveryOtherTimer(Fault):
    """It deletes from the list that it is walking."""

    breaks = "purge.deletes-waiting-jobs"

    class store_class(Store):
        def _waiting(self, queue):
            skipped = self.jobs(queue, "scheduled")[1::2]
            return [job for job in super()._waiting(queue) if job not in skipped]


class PurgeOfOneQueueEmptiesAll(Fault):
    breaks = "job.state"

    def purge(self, queue=None):
        super().purge()


class RunNowRefusesAnArchivedJob(Fault):
    breaks = "run_now.by-state"

    def run_now(self, job):
        if self.jobs[job].state == "archived":
            raise Refused("wrong_state")
        super().run_now(job)


class RunNowGivesFreshRetries(Fault):
    breaks = "wait_job.returns-when-closed"

    def run_now(self, job):
        if self.jobs[job].state == "retry":
            self.jobs[job].retried = 0
        super().run_now(job)


class ArchivedJobStillExpires(Fault):
    breaks = "archive.by-state"

    class store_class(Store):
        def _enter(self, job, state, delay):
            super()._enter(job, state, delay)
            if state == "completed":
                self.clock.call_later(delay, self._expire_anyway, job)

        def _expire_anyway(self, job):
            with self.lock:
                self.move(job, ("archived",), "deleted")


class DeleteOfARunningJobSucceeds(Fault):
    breaks = "delete.by-state"

    def delete(self, job):
        if self.jobs[job].state != "active":
            super().delete(job)
