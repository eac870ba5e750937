"""Sixty blind faults that may be studied. Each name says what goes wrong."""

from queuespec.conformance.kit import Refused

from ..job_queue import HOUR, JobQueue
from ..witnesses import fault, faults_in


@fault("add a; add b timeout=2; advance 1; ok a; advance 1")
class FirstTimeoutCountsFromAdd(JobQueue):
    def add(self, job):
        job.added = self.now
        super().add(job)

    def arm(self, job, kind, seconds):
        first = kind == "timeout" and job.attempts == 1 and not job.delay
        super().arm(job, kind, seconds - (self.now - job.added if first else 0))


@fault("tune 2; stop; start; add a; add b")
class StartForgetsTunedLimit(JobQueue):
    def start(self):
        self.require("initiated", "stopped")
        self.limit = self.configured
        super().start()


@fault("add a retention=1; error a; advance 1")
class RetentionAlsoExpiresFailures(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if job.state == "archived" and job.retention:
            self.arm(job, "expiry", job.retention)

    def fire(self, job, kind):
        if kind == "expiry" and job.state == "archived":
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("add a priority=2; add b priority=2; add c key=k priority=3; add d key=k priority=1; ok a")
class DuplicateUpdatesPriority(JobQueue):
    def is_duplicate(self, job):
        if holder := self.keys.get(job.key):
            holder.priority = job.priority
            self.line.sort(key=lambda each: each.priority)
        return bool(holder)


@fault("add a delay=2; pause; advance 1; resume; advance 1")
class PauseShiftsTimers(JobQueue):
    def advance(self, seconds):
        for timer in self.timers:
            if self.mode == "paused" and timer.due > self.now + seconds:
                timer.due += seconds
        super().advance(seconds)


@fault("add a key=k; error a; delete a; add b key=k")
class DeleteFromArchiveKeepsKey(JobQueue):
    def delete(self, job):
        archived = job.state == "archived"
        super().delete(job)
        if archived and job.key:
            self.keys[job.key] = job


@fault("add a priority=1; add b priority=3; add c priority=2; crash")
class CrashReloadsLineInOrderOfArrival(JobQueue):
    def crash(self):
        self.line = [job for job in self.jobs.values() if job.state == "pending"]
        super().crash()


@fault("add a timeout=1; add b; purge; advance 1")
class PurgeClearsTimeouts(JobQueue):
    def purge(self):
        self.timers = [timer for timer in self.timers if timer.kind != "timeout"]
        super().purge()


@fault("add a retention=1; ok a; purge; advance 1")
class PurgeClearsExpiries(JobQueue):
    def purge(self):
        self.timers = [timer for timer in self.timers if timer.kind != "expiry"]
        super().purge()


@fault("pause; add a key=k; cancel a; add b key=k; cancel a; add c key=k")
class CancelOfDeletedJobFreesSuccessorsKey(JobQueue):
    def cancel(self, job):
        if job.state == "deleted":
            self.keys.pop(job.key, None)
        super().cancel(job)


@fault("add a max_retry=1; error a; archive a; advance 1")
class ArchivedRetryStillFallsDue(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("retry", "archive"):
            super().disarm(job, cause)

    def fire(self, job, kind):
        if kind == "due" and job.state == "archived":
            self.move(job, "pending", kind)
        else:
            super().fire(job, kind)


@fault("reset 1 capacity=1; add a max_retry=1; add b; error a; add c; advance 1; ok b; ok c")
class DueRetryIsDroppedWhenFull(JobQueue):
    def fire(self, job, kind):
        if job.state == "retry" and self.is_full(job):
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("add a max_retry=1; cancel a; error a")
class RefusedCancelStopsRetry(JobQueue):
    def cancel(self, job):
        if job.state == "active":
            job.max_retry = 0
        super().cancel(job)


@fault("add a max_retry=1; purge; error a; advance 1")
class PurgeDropsLaterRetryOfRunningJob(JobQueue):
    def purge(self):
        for job in self.running:
            job.purged = True
        super().purge()

    def fire(self, job, kind):
        stale = job.state == "retry" and hasattr(job, "purged")
        if stale:
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("add a max_retry=1 retention=1; ok a; run_now a; error a")
class SuccessSpendsRetry(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        job.retried += outcome == "ok"


@fault("add a retention=1; ok a; archive a; advance 1")
class ArchivedSuccessStillExpires(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("completed", "archive"):
            super().disarm(job, cause)

    def fire(self, job, kind):
        if kind == "expiry" and job.state == "archived":
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("add a; error a; stop; run_now a")
class RunNowFromArchiveIgnoresStop(JobQueue):
    def run_now(self, job):
        direct = job.state == "archived" and self.status == "stopped"
        super().run_now(job)
        if direct:
            self.move(job, "active", "take")


@fault("add a max_retry=1; error a; advance 1; revoke a")
class RevokeOnLastRetryArchives(JobQueue):
    def state_after(self, job, outcome):
        spent = outcome == "revoke" and 0 < job.max_retry <= job.retried
        return "archived" if spent else super().state_after(job, outcome)


@fault("add a; add b; add c; add d; cancel b; ok a")
class CancelFillsGapWithLastJob(JobQueue):
    def cancel(self, job):
        gap = self.line.index(job) if job in self.line else len(self.line)
        super().cancel(job)
        if gap < len(self.line):
            self.line.insert(gap, self.line.pop())


@fault("reset 2; add a timeout=1; add b timeout=1; advance 1")
class OneTimeoutForEachTick(JobQueue):
    def due_timers(self):
        due = super().due_timers()
        skipped = [timer for timer in due if timer.kind == "timeout"][1:]
        return [timer for timer in due if timer not in skipped]


@fault("add a key=k; add b key=k max_retry=1; error a")
class DuplicateOverwritesOptions(JobQueue):
    def is_duplicate(self, job):
        if holder := self.keys.get(job.key):
            holder.max_retry, holder.retention = job.max_retry, job.retention
        return bool(holder)


@fault("add a timeout=1; stop; advance 1; start; add b")
class TimeoutWhileHaltedKeepsSlot(JobQueue):
    def free_slot(self, job, cause):
        self.slots_used -= cause != "timeout" or self.mode == "working"


@fault("wait_until_paused; stop; start; pause")
class StartForgetsWaiters(JobQueue):
    def start(self):
        if self.status == "stopped":
            self.waiters = [waiter for waiter in self.waiters if waiter.kind != "paused"]
        super().start()


@fault("add a delay=2; archive a; run_now a")
class UnarchivedJobWaitsOutItsDelay(JobQueue):
    def run_now(self, job):
        if job.state == "archived" and job.delay and not job.attempts:
            self.move(job, "scheduled", "run_now")
        else:
            super().run_now(job)


@fault("add a max_retry=1 timeout=1; advance 1; advance 1; error a")
class TimeoutSpendsNoRetry(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        job.retried -= outcome == "timeout" and job.state == "retry"


@fault("add a timeout=1; stop; advance 1")
class TimeoutsWaitWhileStopping(JobQueue):
    def due_timers(self):
        return [timer for timer in super().due_timers() if timer.kind != "timeout" or self.mode != "stopped"]


@fault("add a; add b; pause; resume; ok a")
class RefusedResumeTakesHoldLater(JobQueue):
    resume_asked = False

    def resume(self):
        self.resume_asked = self.status == "pausing"
        super().resume()

    def react(self, cause):
        if self.resume_asked and self.status == "paused":
            self.mode, self.resume_asked = "working", False
        super().react(cause)


@fault("reset 1 capacity=1; add a max_retry=1; error a; advance 1; add b")
class RetryTakesRoomTwice(JobQueue):
    def take_room(self, job, cause):
        self.room_used += 2 if cause == "due" and job.retried else 1


@fault("reset 2; add a timeout=1; add b timeout=2; ok b; advance 1")
class FinishClearsOtherJobsTimeout(JobQueue):
    def conclude(self, job, outcome, value=""):
        if job.timeout:
            self.timers = [timer for timer in self.timers if timer.kind != "timeout"]
        super().conclude(job, outcome, value)


@fault("add a; error a; run_now a; wait")
class RerunJobDoesNotHoldWait(JobQueue):
    def holds(self, waiter):
        fresh = [job for job in (*self.running, *self.line) if not job.report]
        return (waiter.kind == "wait" and not fresh) or super().holds(waiter)


@fault("close_queue; stop; start; add a")
class StartAfterStopReopensQueue(JobQueue):
    def start(self):
        self.closed &= self.status != "stopped"
        super().start()


@fault("add a; stop; start; ok a; start; add b; add c")
class RefusedStartResetsSlots(JobQueue):
    def start(self):
        if self.status == "stopping":
            self.slots_used = 0
        super().start()


@fault("add a retention=1; ok a; add b; run_now a; advance 1")
class ExpiryDeletesRequeuedJob(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("completed", "run_now"):
            super().disarm(job, cause)

    def fire(self, job, kind):
        if kind == "expiry" and job.state == "pending":
            self.move(job, "deleted", kind)
        else:
            super().fire(job, kind)


@fault("pause; add a; close_queue; resume")
class ResumeSkipsClosedQueue(JobQueue):
    def dispatch(self, cause):
        if not (self.closed and cause == "resume"):
            super().dispatch(cause)


@fault("add a key=k; add b key=k; purge; add c key=k")
class PurgeClearsEveryKey(JobQueue):
    def purge(self):
        super().purge()
        self.keys.clear()


@fault("pause; add a key=k; add b key=k; add c key=k")
class RefusedDuplicateFreesKey(JobQueue):
    def is_duplicate(self, job):
        return self.keys.pop(job.key, None) is not None


@fault("add a max_retry=1 timeout=1; wait_job a; advance 1")
class TimeoutReleasesWaiterDespiteRetry(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        for waiter in [waiter for waiter in self.waiters if waiter.job is job and outcome == "timeout"]:
            self.release(waiter)


@fault("add a max_retry=1; error a; advance 1; ok a")
class SuccessTakesBackEarlierFailures(JobQueue):
    def count(self, job, outcome):
        super().count(job, outcome)
        self.counts["failed"] -= min(job.retried, self.counts["failed"]) if outcome == "ok" else 0


@fault("add a priority=3 max_retry=1; add b priority=1; error a; add c priority=2; advance 1; ok b")
class RetryLosesPriority(JobQueue):
    def back_off(self, job, cause):
        job.priority = 0
        return HOUR


@fault("reset 1 capacity=1; add a; add b; archive b; add c")
class ArchiveKeepsRoom(JobQueue):
    def free_room(self, job, cause):
        self.room_used -= cause != "archive"


@fault("add a delay=1 key=k; cancel a; add b delay=2 key=k; advance 1")
class CancelledTimerFindsJobByKey(JobQueue):
    def disarm(self, job, cause):
        if cause != "cancel":
            super().disarm(job, cause)

    def fire(self, job, kind):
        super().fire(self.keys.get(job.key, job), kind)


@fault("add a priority=1; add b priority=3; add c priority=2; add d priority=1; archive d; ok a")
class ArchiveRebuildsLineInOrderOfArrival(JobQueue):
    def archive(self, job):
        super().archive(job)
        if job.priority:
            self.line = [other for other in self.jobs.values() if other.state == "pending"]


@fault("add a delay=1 max_retry=1; advance 0.5; run_now a; error a; advance 0.5")
class RunNowKeepsDelayTimer(JobQueue):
    def disarm(self, job, cause):
        if (job.state, cause) != ("scheduled", "run_now"):
            super().disarm(job, cause)


@fault("add a max_retry=1; error a; pause; advance 1; cancel a; resume")
class CancelTakesRequeuedRetryForRunning(JobQueue):
    def cancel(self, job):
        if job.state == "pending" and job.attempts:
            raise Refused("job_active")
        super().cancel(job)


@fault("reset 2; add a; add b; tune 1; tune 2; add c")
class GrowingForgetsSlotsStillToRetire(JobQueue):
    def tune(self, concurrency):
        excess = max(0, self.slots_used - self.limit)
        super().tune(concurrency)
        self.slots_used -= excess


@fault("add a max_retry=1; wait_job a; error a; archive a")
class ArchiveWakesNoOne(JobQueue):
    def wake(self, cause):
        if cause != "archive":
            super().wake(cause)


@fault("add a timeout=1; add b timeout=2; advance 1; ok a; advance 2")
class LateReturnClearsNextJobsTimeout(JobQueue):
    def returned_late(self, job, outcome, value):
        self.timers = [timer for timer in self.timers if timer.kind != "timeout"]


@fault("add a retention=1; ok a; advance 0.5; run_now a; ok a; advance 0.5")
class RerunKeepsExpiryTimer(JobQueue):
    def disarm(self, job, cause):
        if job.state != "completed":
            super().disarm(job, cause)


@fault("add a key=k max_retry=1; error a; pause; advance 1; add b key=k")
class RetryLosesKey(JobQueue):
    def fire(self, job, kind):
        if job.state == "retry":
            self.free_key(job, kind)
        super().fire(job, kind)


@fault("add a max_retry=2; panic a; advance 1; error a")
class PanicSpendsTwoRetries(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        job.retried += outcome == "panic"


@fault("add a max_retry=1 retention=1; error a; advance 1; ok a")
class RetryLosesRetention(JobQueue):
    def back_off(self, job, cause):
        job.retention = 0
        return HOUR


@fault("reset 1 capacity=1; add a; add b delay=1; add c; cancel b; add d")
class CancelOfTimedJobFreesRoom(JobQueue):
    def cancel(self, job):
        self.room_used -= job.state in ("scheduled", "retry")
        super().cancel(job)


@fault("add a key=k; add b key=k; cancel a; add c key=k")
class RefusedCancelFreesKey(JobQueue):
    def cancel(self, job):
        self.free_key(job, "cancel")
        super().cancel(job)


@fault("add a key=k retention=1; ok a; advance 1; add b key=k")
class ExpiryKeepsKey(JobQueue):
    def free_key(self, job, cause):
        if cause != "expiry":
            super().free_key(job, cause)


@fault("add a max_retry=1; wait_job a; error a; advance 1; ok a")
class RetryForgetsJobsWaiters(JobQueue):
    def launch(self, job):
        if job.retried:
            self.waiters = [waiter for waiter in self.waiters if waiter.job is not job]
        super().launch(job)


@fault("add a; wait_job a; wait_job a; ok a")
class SecondWaiterOfJobReplacesFirst(JobQueue):
    def enlist(self, waiter):
        self.waiters = [other for other in self.waiters if not (other.job and other.job is waiter.job)]
        super().enlist(waiter)


@fault("add a max_retry=2; error a; advance 1; crash; advance 2")
class CrashLosesRunningRetry(JobQueue):
    def state_after(self, job, outcome):
        lost = outcome == "crash" and 0 < job.retried < job.max_retry
        return "deleted" if lost else super().state_after(job, outcome)


@fault("pause; tune 2; resume; add a; add b")
class RefusedTuneTakesHold(JobQueue):
    def tune(self, concurrency):
        if self.mode != "working":
            self.limit = concurrency
        super().tune(concurrency)


@fault("add a delay=2; add b max_retry=1; error b; advance 1")
class BackOffDoesNotBringAlarmForward(JobQueue):
    def back_off(self, job, cause):
        alarm = min((timer.due - self.now for timer in self.timers if timer.kind == "due"), default=0)
        return max(HOUR, alarm)


@fault("reset 2; add a delay=1; add b delay=2; run_now a; advance 2")
class RunNowOfFirstTimerLosesAlarm(JobQueue):
    asleep = False

    def run_now(self, job):
        self.asleep |= bool(self.timers) and min(self.timers, key=lambda timer: timer.due).job is job
        super().run_now(job)

    def arm(self, job, kind, seconds):
        self.asleep = False
        super().arm(job, kind, seconds)

    def due_timers(self):
        return [] if self.asleep else super().due_timers()


FAULTS = faults_in(__name__)
