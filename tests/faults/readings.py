"""Counts that go wrong while the jobs go right."""

from .planting import Fault


class _Miscounting(Fault):
    """Adds `error` to one field of `observe`."""

    field, error = "", 0

    def observe(self, worker=0):
        seen = super().observe(worker)
        return {**seen, self.field: seen[self.field] + self.error}


class SecondCancelIsCountedToo(_Miscounting):
    breaks, field = "count.pending", "pending"

    def cancel(self, job):
        record = self.jobs[job]
        self.error -= record.state == "deleted" and record.outcome is None
        super().cancel(job)


class ProcessingIsCappedByTheLimit(_Miscounting):
    breaks, field = "count.processing", "processing"

    @property
    def error(self):
        return min(0, self.worker.concurrency - self.worker.processing)


class RunNowCountsAsASubmission(_Miscounting):
    breaks, field = "count.lifetime", "submitted"

    def run_now(self, job):
        super().run_now(job)
        self.error += 1


class RestartZeroesTheFailures(Fault):
    breaks = "count.lifetime"

    def restart(self, worker=0):
        super().restart(worker)
        self.workers[worker]._slots._failed = 0


class LengthCountsScheduledJobs(Fault):
    breaks = "count.queue-length"

    def observe(self, worker=0):
        lengths = {name: queue.length + len(queue.jobs("scheduled")) for name, queue in self.queues.items()}
        return {**super().observe(worker), "lengths": lengths}


class RetriedJobStillReadsAsRetry(Fault):
    breaks = "job.state"

    def observe(self, worker=0):
        seen = super().observe(worker)
        stale = {name: "retry" for name, job in self.jobs.items() if job.retried and seen["jobs"][name] == "active"}
        return {**seen, "jobs": seen["jobs"] | stale}
