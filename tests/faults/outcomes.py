"""Faults in what becomes of a job after an attempt."""

from queuespec import impl

from .planting import Fault, Store, forgetting, lose


class _Misreading(Store):
    """Records each attempt with the outcome that `misread` gives."""

    def exchange(self, ended, wanted):
        return super().exchange([(job, self.misread(job, *outcome)) for job, outcome in ended], wanted)


class SuccessAfterARetryIsRetried(Fault):
    breaks = "success.ends-job"

    class store_class(_Misreading):
        def misread(self, job, result, error):
            stale = not error and job.retried and not job.options.retention
            return result, RuntimeError("the last attempt's error") if stale else error


class RetryForgetsTheRetention(Fault):
    breaks = "retention.keeps-job"
    store_class = forgetting("retry", retention=0)


class RetryRejoinsTheFirstQueue(Fault):
    breaks = "count.queue-length"

    class store_class(Store):
        def _enter(self, job, state, delay):
            if state == "retry" and job.queue == "q2" and job.options.retention:
                job.queue = "q1"
            super()._enter(job, state, delay)


class BackOffIsTheJobsOwnDelay(Fault):
    breaks = "retry.runs-again"

    class store_class(Store):
        def _enter(self, job, state, delay):
            if state == "scheduled":
                lose(job, retry_delay=delay)
            super()._enter(job, state, delay)


class SecondRetryHasNoBackOff(Fault):
    breaks = "retry.backs-off"

    class store_class(Store):
        def _enter(self, job, state, delay):
            super()._enter(job, "pending" if state == "retry" and job.retried > 1 else state, delay)


class OneRetryTooMany(Fault):
    breaks = "retry.within-budget"

    class store_class(Store):
        def add(self, *arguments):
            [job] = super().add(*arguments)
            job.retried = -1 if job.options.max_retry else 0
            return [job]


class RetriesAreCappedAtThree(Fault):
    breaks = "retry.backs-off"

    class store_class(Store):
        def add(self, *arguments):
            [job] = super().add(*arguments)
            lose(job, max_retry=min(job.options.max_retry, 3))
            return [job]


class DelayForgetsTheRetries(Fault):
    breaks = "retry.backs-off"
    store_class = forgetting("scheduled", max_retry=0)


class RetriesAreCountedForTheWholeQueue(Fault):
    breaks = "retry.backs-off"

    class store_class(_Misreading):
        last = None

        def misread(self, job, result, error):
            if error and self.last and self.last.phase == "retry":
                job.retried = max(job.retried, self.last.retried)
            self.last = job
            return result, error


class PanicIsNeverRetried(Fault):
    breaks = "panic.is-failure"
    wait_job = None

    class store_class(_Misreading):
        def misread(self, job, result, error):
            return result, impl.SkipRetry(str(error)) if isinstance(error, SystemExit) else error


class SkipRetryCountsOnlyOnTheFirstAttempt(Fault):
    breaks = "skip_retry.ends-job"
    wait_job = None

    class store_class(_Misreading):
        def misread(self, job, result, error):
            return result, RuntimeError(str(error)) if isinstance(error, impl.SkipRetry) and job.retried else error


class RevokedJobIsRetained(Fault):
    breaks = "revoke.deletes-job"

    class store_class(_Misreading):
        def misread(self, job, result, error):
            return result, None if isinstance(error, impl.Revoke) else error


class FailureIsThatOfTheFirstAttempt(Fault):
    breaks = "wait_job.reports-result"

    class store_class(_Misreading):
        def misread(self, job, result, error):
            return result, vars(job).setdefault("first_error", error) if type(error) is RuntimeError else error


class ResultCanBeReadOnlyOnce(Fault):
    breaks = "wait_job.reports-result"

    def wait_job(self, job):
        answer = super().wait_job(job)
        self.jobs[job].outcome = None
        return answer
