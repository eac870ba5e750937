"""Sixty blind faults that may be studied. Each name says what goes wrong."""

from queuespec.conformance.kit import Refused

from ..job_queue import HOUR, JobQueue
from ..witnesses import fault, faults_in


@fault("add a; add b; add c key=k; crash; add d key=k")
class CrashForgetsKeys(JobQueue):
    def crash(self):
        self.keys.clear()
        super().crash()


@fault("reset 1 capacity=1; add a; add b; delete b; add c")
class DeleteKeepsRoom(JobQueue):
    def free_room(self, job, cause):
        self.room_used -= cause != "delete"


@fault("reset 2; tune 1; pause; add a; add b; resume")
class ResumeFillsConfiguredSlots(JobQueue):
    def dispatch(self, cause):
        limit, self.limit = self.limit, self.configured if cause == "resume" else self.limit
        super().dispatch(cause)
        self.limit = limit


@fault("add a max_retry=1; add b; error a; advance 1")
class DueRetryReusesItsOldSlot(JobQueue):
    def fire(self, job, kind):
        direct = job.state == "retry" and self.mode == "working" and not self.line
        if direct:
            self.move(job, "active", "take")
        else:
            super().fire(job, kind)


@fault("reset 1 capacity=1; add a; add b delay=1; add c; run_now b")
class RunNowIsRefusedWhenFull(JobQueue):
    def run_now(self, job):
        if job.state != "deleted" and self.is_full(job):
            raise Refused("wrong_state")
        super().run_now(job)


@fault("add a; error a; run_now a; wait_job a")
class RunNowKeepsDoneFlag(JobQueue):
    def holds(self, waiter):
        return bool(waiter.job and waiter.job.report) or super().holds(waiter)


@fault("add a; pause_and_wait; stop; ok a")
class StopWhilePausingReleasesPauseWaiter(JobQueue):
    overtaken = False

    def switch(self, mode, cause):
        self.overtaken = (self.status, mode) == ("pausing", "stopped")
        super().switch(mode, cause)

    def holds(self, waiter):
        return (self.overtaken and waiter.kind == "paused" and not self.running) or super().holds(waiter)


@fault("add a max_retry=1; error a; purge; advance 1")
class PurgedRetryComesBack(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("retry", "purge"):
            super().disarm(job, cause)

    def fire(self, job, kind):
        if kind == "due" and job.state == "deleted":
            self.move(job, "pending", kind)
        else:
            super().fire(job, kind)


@fault("reset 2; add a; add b; tune 1; ok a; ok b; add c")
class ShrinkingRetiresSlotTwice(JobQueue):
    def free_slot(self, job, cause):
        self.slots_used -= len(self.running) < self.limit


@fault("add a delay=2; advance 1; crash; advance 1")
class CrashRestartsDelays(JobQueue):
    def crash(self):
        super().crash()
        for timer in self.timers:
            if timer.job.state == "scheduled":
                timer.due = self.now + timer.job.delay


@fault("add a priority=3; add b priority=1; error a; add c priority=2; run_now a; ok b")
class RunNowJumpsPriorities(JobQueue):
    def place(self, job, cause):
        return 0 if cause == "run_now" and job.priority else super().place(job, cause)


@fault("reset 1 capacity=1; add a; add b delay=1; add c; advance 1; add d")
class FullOnlyAtExactCapacity(JobQueue):
    def is_full(self, job):
        return self.room_used == self.capacity


@fault("add a; add b; close_queue; purge; add c")
class PurgeOfJobsReopensQueue(JobQueue):
    def purge(self):
        self.closed &= not self.line
        super().purge()


@fault("add a key=k; revoke a; add b key=k")
class RevokeKeepsKey(JobQueue):
    def free_key(self, job, cause):
        if cause != "revoke":
            super().free_key(job, cause)


@fault("add a; add b; archive b; ok a; wait")
class ArchivedJobStillHoldsWait(JobQueue):
    unfinished = 0

    def archive(self, job):
        self.unfinished += job.state == "pending"
        super().archive(job)

    def holds(self, waiter):
        return super().holds(waiter) and not (waiter.kind == "wait" and self.mode == "working" and self.unfinished)


@fault("add a timeout=1 max_retry=1; advance 1; advance 1; advance 1")
class TimeoutIsSpentOnceItFires(JobQueue):
    def conclude(self, job, outcome, value=""):
        if outcome == "timeout":
            job.timeout = 0
        super().conclude(job, outcome, value)


@fault("add a max_retry=1; stop; error a")
class FailureWhileStoppingGivesNoRetry(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "archived" if state == "retry" and self.mode == "stopped" else state


@fault("reset 1 capacity=1; add a; add b delay=1; add c; cancel c; purge; add d; add e")
class PurgeFreesRoomOfCancelledJobsAgain(JobQueue):
    tombstones = 0

    def free_room(self, job, cause):
        self.tombstones = 0 if cause == "take" else self.tombstones + (cause == "cancel")
        self.room_used -= 1

    def purge(self):
        self.room_used, self.tombstones = self.room_used - self.tombstones, 0
        super().purge()


@fault("add a retention=2 max_retry=1; error a; advance 1; ok a; advance 1")
class RetentionCountsFromFirstFailure(JobQueue):
    def back_off(self, job, cause):
        job.ended = getattr(job, "ended", self.now)
        return HOUR

    def arm(self, job, kind, seconds):
        super().arm(job, kind, seconds - (self.now - getattr(job, "ended", self.now) if kind == "expiry" else 0))


@fault("add a timeout=1; stop_and_wait; advance 1")
class TimeoutWhileHaltingWakesNoOne(JobQueue):
    def wake(self, cause):
        if cause != "timeout" or self.mode == "working":
            super().wake(cause)


@fault("reset 1 capacity=1; add a; add b; add c key=k; ok a; add d key=k")
class RefusalWhenFullKeepsKey(JobQueue):
    def is_full(self, job):
        if (full := super().is_full(job)) and job.key:
            self.keys.setdefault(job.key, job)
        return full


@fault("add a retention=1; delete a; ok a")
class RefusedDeleteTakesHoldAtTheEnd(JobQueue):
    def delete(self, job):
        if job.state == "active":
            job.retention = 0
        super().delete(job)


@fault("add a max_retry=1; error a; close_queue; advance 1")
class ClosedQueueDropsDueRetry(JobQueue):
    def fire(self, job, kind):
        if self.closed and job.state == "retry":
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("add a max_retry=1; advance 0.5; error a; advance 0.5")
class BackOffCountsFromStartOfAttempt(JobQueue):
    def launch(self, job):
        job.began = self.now
        super().launch(job)

    def back_off(self, job, cause):
        return HOUR - (self.now - job.began)


@fault("add a; error a; run_now a")
class RerunCountsAsSubmitted(JobQueue):
    def run_now(self, job):
        self.counts["submitted"] += job.state in ("archived", "completed")
        super().run_now(job)


@fault("add a retention=2; ok a; add b retention=1; ok b; advance 1")
class ExpiriesAreSweptInOrderOfSuccess(JobQueue):
    def arm(self, job, kind, seconds):
        ahead = [timer.due - self.now for timer in self.timers if timer.kind == kind == "expiry"]
        super().arm(job, kind, max([seconds, *ahead]))


@fault("add a timeout=1; advance 1; error a")
class LateErrorIsCountedAgain(JobQueue):
    def returned_late(self, job, outcome, value):
        if outcome != "ok":
            self.count(job, outcome)


@fault("add a timeout=1 retention=2; ok a; advance 0.5; run_now a; advance 0.5")
class SuccessKeepsTimeoutTimer(JobQueue):
    def disarm(self, job, cause):
        if cause != "ok":
            super().disarm(job, cause)


@fault("add a max_retry=1; close_queue; error a")
class ClosedQueueGivesNoRetry(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "archived" if state == "retry" and self.closed else state


@fault("reset 2; add a max_retry=1; add b; error a; ok b; advance 1; error a")
class SuccessResetsOtherJobsRetries(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if outcome == "ok":
            for other in self.jobs.values():
                other.retried = 0


@fault("add a max_retry=2; skip_retry a; run_now a; error a")
class SkipRetryEmptiesBudgetForGood(JobQueue):
    def conclude(self, job, outcome, value=""):
        if outcome == "skip_retry":
            job.max_retry = 0
        super().conclude(job, outcome, value)


@fault("add a key=k delay=1; purge; add b key=k")
class PurgeKeepsKeysOfTimedJobs(JobQueue):
    def purge(self):
        kept = {key: job for key, job in self.keys.items() if job.state in ("scheduled", "retry")}
        super().purge()
        self.keys |= kept


@fault("add a max_retry=1; error a value=first; advance 1; error a value=second; wait_job a")
class FirstFailureIsReported(JobQueue):
    def record(self, job, outcome, value, state):
        if outcome != "ok":
            value = job.first_failure = getattr(job, "first_failure", value)
        super().record(job, outcome, value, state)


@fault("reset 1 capacity=1; add a; add b delay=1; purge; add c; add d")
class PurgeFreesRoomForEveryJob(JobQueue):
    def purge(self):
        self.room_used -= sum(job.state in ("scheduled", "retry") for job in self.jobs.values())
        super().purge()


@fault("add a; add b; wait; purge")
class PurgeReleasesWaitWhileJobRuns(JobQueue):
    def purge(self):
        for waiter in [waiter for waiter in self.waiters if waiter.kind == "wait" and self.line]:
            self.release(waiter)
        super().purge()


@fault("reset 1 capacity=1; add a; tune 2; add b; add c; add d")
class TuneResizesCapacity(JobQueue):
    def tune(self, concurrency):
        change = concurrency - self.limit
        super().tune(concurrency)
        self.capacity = self.capacity and max(1, self.capacity + change)


@fault("add a max_retry=1; add b; skip_retry a")
class SkipRetryDoesNotRefillSlot(JobQueue):
    def dispatch(self, cause):
        if cause != "skip_retry":
            super().dispatch(cause)


@fault("add a retention=1; ok a value=first; run_now a; ok a value=second; wait_job a")
class RerunKeepsOldResult(JobQueue):
    def record(self, job, outcome, value, state):
        if "result" not in job.report:
            super().record(job, outcome, value, state)


@fault("add a max_retry=1; error a; stop; start; advance 1")
class StopClearsBackOffs(JobQueue):
    def stop(self):
        super().stop()
        self.timers = [timer for timer in self.timers if timer.job.state != "retry"]


@fault("add a retention=1; ok a; run_now a; ok a; advance 1")
class SecondSuccessNeverExpires(JobQueue):
    def arm(self, job, kind, seconds):
        if not (kind == "expiry" and hasattr(job, "expires")):
            super().arm(job, kind, seconds)
        if kind == "expiry":
            job.expires = True


@fault("add a max_retry=1; error a; pause; advance 1; resume")
class RetryDueWhilePausedIsLost(JobQueue):
    def fire(self, job, kind):
        if (job.state, self.mode) != ("retry", "paused"):
            super().fire(job, kind)


@fault("add a priority=1; add b priority=1 delay=1; add c priority=2; advance 1; ok a")
class DueJobJoinsAtBackWhateverItsPriority(JobQueue):
    def place(self, job, cause):
        return len(self.line) if cause == "due" and not job.attempts else super().place(job, cause)


@fault("add a retention=2; ok a; crash; advance 2")
class CrashLosesExpiries(JobQueue):
    def crash(self):
        self.timers = [timer for timer in self.timers if timer.kind != "expiry"]
        super().crash()


@fault("reset 1 capacity=1; add a key=k; add b key=k; add c")
class DuplicateKeepsRoom(JobQueue):
    def is_duplicate(self, job):
        self.room_used += job.key in self.keys
        return job.key in self.keys


@fault("add a max_retry=2; error a; advance 0.5; run_now a; error a; advance 0.5")
class RunNowKeepsBackOffTimer(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("retry", "run_now"):
            super().disarm(job, cause)


@fault("add a max_retry=1 delay=1; advance 1; error a")
class DelaySpendsRetry(JobQueue):
    def fire(self, job, kind):
        job.retried += job.state == "scheduled"
        super().fire(job, kind)


@fault("add a timeout=1 max_retry=1; advance 1; ok a; advance 1")
class LateSuccessEndsRetry(JobQueue):
    def returned_late(self, job, outcome, value):
        if outcome == "ok" and job.state == "retry":
            self.move(job, self.state_after(job, outcome), outcome)
            self.react(outcome)


@fault("add a max_retry=1; add b delay=1; error a; advance 1; ok a")
class DueRetryHidesDueDelay(JobQueue):
    def due_timers(self):
        due = super().due_timers()
        if any(timer.job.state == "retry" for timer in due):
            return [timer for timer in due if timer.job.state != "scheduled"]
        return due


@fault("add a max_retry=1; error a; advance 1; panic a; add b")
class PanicOnRetryKeepsSlot(JobQueue):
    def free_slot(self, job, cause):
        self.slots_used -= cause != "panic" or job.attempts == 1


@fault("add a delay=1; add b delay=1; cancel a; advance 1")
class CancelDropsTimersWithTheSameDueTime(JobQueue):
    def cancel(self, job):
        times = [timer.due for timer in self.timers if timer.job is job]
        super().cancel(job)
        self.timers = [timer for timer in self.timers if timer.due not in times]


@fault("add a key=k max_retry=1; error a; advance 1; ok a; add b key=k")
class SuccessAfterRetryKeepsKey(JobQueue):
    def free_key(self, job, cause):
        if not (cause == "ok" and job.retried):
            super().free_key(job, cause)


@fault("add a max_retry=1; pause_and_wait; error a")
class RetryPathWakesNoStatusWaiter(JobQueue):
    retrying = False

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        self.retrying = job.state == "retry"

    def wake(self, cause):
        skipped, self.retrying = self.retrying and self.mode != "working", False
        if not skipped:
            super().wake(cause)


@fault("add a timeout=1; error a; run_now a; advance 1")
class ArchiveLosesTimeout(JobQueue):
    def enter(self, job, cause):
        if job.state == "archived":
            job.timeout = 0
        super().enter(job, cause)


@fault("add a delay=1; wait_job a; purge")
class PurgeForgetsWaitersOfTimedJobs(JobQueue):
    def purge(self):
        self.waiters = [w for w in self.waiters if not (w.job and w.job.state in ("scheduled", "retry"))]
        super().purge()


@fault("reset 1 capacity=1; add a delay=1; run_now a; add b; add c")
class RunNowTakesNoRoom(JobQueue):
    def take_room(self, job, cause):
        self.room_used += cause != "run_now"


@fault("add a max_retry=1; error a; run_now a; error a")
class RunNowFromRetryRefundsIt(JobQueue):
    def run_now(self, job):
        job.retried -= job.state == "retry"
        super().run_now(job)


@fault("add a timeout=1; advance 1; ok a; add b; add c")
class LateReturnFreesSlotAgain(JobQueue):
    def returned_late(self, job, outcome, value):
        self.slots_used -= 1
        self.react(outcome)


@fault("add a; error a; close_queue; run_now a")
class ClosedQueueIgnoresRunNow(JobQueue):
    def run_now(self, job):
        if not (self.closed and job.state == "archived"):
            super().run_now(job)


@fault("add a; add b; add c; tune 3")
class GrowingStartsOneJob(JobQueue):
    def dispatch(self, cause):
        limit, self.limit = self.limit, min(self.limit, self.slots_used + 1) if cause == "tune" else self.limit
        super().dispatch(cause)
        self.limit = limit


@fault("add a; add b; add c; run_now b; ok a")
class RefusedRunNowMovesJobBack(JobQueue):
    def run_now(self, job):
        if job.state == "pending":
            self.move(job, "pending", "run_now")
        super().run_now(job)


FAULTS = faults_in(__name__)
