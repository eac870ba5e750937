"""Sixty blind faults that may be studied. Each name says what goes wrong."""

from queuespec.conformance.kit import Refused

from ..job_queue import HOUR, WAITING, JobQueue
from ..witnesses import fault, faults_in


@fault("add a; wait; wait_until_idle; ok a")
class DrainWakesOnlyOneWaiter(JobQueue):
    def wake(self, cause):
        ready = [waiter for waiter in self.waiters if self.holds(waiter)]
        skipped = [waiter for waiter in ready if waiter.kind in ("wait", "idle")][1:]
        for waiter in ready:
            if waiter not in skipped:
                self.release(waiter)


@fault("add a key=k; error a; add b key=k")
class DuplicateRevivesArchivedHolder(JobQueue):
    def add(self, job):
        holder = self.keys.get(job.key)
        if holder and holder.state == "archived" and not self.closed:
            self.run_now(holder)
        super().add(job)


@fault("reset 1 capacity=1; add a; add b delay=1; add c; advance 1; ok a; add d")
class OverflowIsNotCountedButIsFreed(JobQueue):
    def take_room(self, job, cause):
        self.room_used += not self.is_full(job)

    def free_room(self, job, cause):
        self.room_used = max(0, self.room_used - 1)


@fault("add a; add b delay=1; advance 1; cancel b; ok a")
class CancelLooksForDueJobAmongTheScheduled(JobQueue):
    def cancel(self, job):
        if not (job.state == "pending" and job.delay and not job.attempts):
            super().cancel(job)


@fault("add a timeout=1; add b; pause; advance 1")
class TimeoutRefillsSlotDespitePause(JobQueue):
    def dispatch(self, cause):
        if (cause, self.mode) == ("timeout", "paused") and self.line and self.slots_used < self.limit:
            self.move(self.line[0], "active", "take")
        super().dispatch(cause)


@fault("add a; add b; archive b; run_now b; ok a")
class ArchiveMarkSwallowsRequeuedJob(JobQueue):
    def archive(self, job):
        if job.state == "pending":
            job.marked = True
        super().archive(job)

    def move(self, job, state, cause):
        super().move(job, "archived" if cause == "take" and vars(job).pop("marked", False) else state, cause)


@fault("reset 2; add a; add b; tune 1")
class ProcessingIsCappedByShrunkLimit(JobQueue):
    def observe(self):
        return super().observe() | {"processing": min(len(self.running), self.limit)}


@fault("add a; add b; stop; add c; ok a; start")
class JobsAddedWhileStoppedGoFirst(JobQueue):
    def place(self, job, cause):
        job.buffered = cause == "add" and self.mode == "stopped"
        return super().place(job, cause)

    def start(self):
        if self.status == "stopped":
            self.line.sort(key=lambda job: (job.priority, not job.buffered))
        super().start()


@fault("restart; add a; stop_and_wait; ok a")
class EndOfStopIsAnnouncedOnlyOnce(JobQueue):
    announced = False

    def wake(self, cause):
        for waiter in [waiter for waiter in self.waiters if self.holds(waiter)]:
            if not (self.announced and waiter.kind == "stopped"):
                self.release(waiter)
        self.announced |= self.status == "stopped"


@fault("add a max_retry=1; error a; restart; advance 1; error a")
class RestartForgetsRetryCounts(JobQueue):
    def start(self):
        super().start()
        for job in self.jobs.values():
            job.retried = 0


@fault("add a delay=1; add b delay=2; purge")
class PurgeSkipsTimerAfterEachOneItRemoves(JobQueue):
    def is_purged(self, job):
        timed = [timer.job for timer in self.timers if timer.kind == "due"]
        return super().is_purged(job) and job not in timed[1::2]


@fault("reset 1 capacity=1; add a max_retry=1; error a; add b")
class BackOffReservesRoom(JobQueue):
    def is_full(self, job):
        reserved = sum(other.state == "retry" for other in self.jobs.values())
        return self.capacity is not None and self.room_used + reserved >= self.capacity


@fault("add a; pause; ok a; resume; add b")
class ResumeRestoresSlotCountSavedByPause(JobQueue):
    saved = 0

    def pause(self):
        super().pause()
        self.saved = self.slots_used

    def resume(self):
        if self.status == "paused":
            self.slots_used = self.saved
        super().resume()


@fault("add a max_retry=1; error a; crash")
class CrashCutsBackOffsShort(JobQueue):
    def crash(self):
        for job in [job for job in self.jobs.values() if job.state == "retry"]:
            self.move(job, "pending", "crash")
        super().crash()


@fault("add a; add b timeout=1; crash; advance 1")
class ReloadAfterCrashDropsTimeoutOfWaitingJobs(JobQueue):
    def crash(self):
        for job in self.jobs.values():
            if job.state in WAITING:
                job.timeout = 0
        super().crash()


@fault("add a priority=1; add b priority=1; add c priority=2; purge")
class PurgeEmptiesOnlyTheFirstPriority(JobQueue):
    def is_purged(self, job):
        return super().is_purged(job) and (job not in self.line or job.priority == self.line[0].priority)


@fault("add a; skip_retry a; add b max_retry=1; error b")
class SkipRetryFlagSticksUntilASuccess(JobQueue):
    skipping = False

    def state_after(self, job, outcome):
        self.skipping = outcome == "skip_retry" or (self.skipping and outcome != "ok")
        state = super().state_after(job, outcome)
        return "archived" if state == "retry" and self.skipping else state


@fault("add a timeout=1; archive a; advance 1")
class RefusedArchiveDisarmsTimeout(JobQueue):
    def archive(self, job):
        self.disarm(job, "archive")
        super().archive(job)


@fault("add a timeout=2 max_retry=1; advance 1; error a; advance 1; advance 1")
class RetryGetsOnlyWhatWasLeftOfTimeout(JobQueue):
    def conclude(self, job, outcome, value=""):
        if job.timer and job.timer.due > self.now and self.state_after(job, outcome) == "retry":
            job.timeout = job.timer.due - self.now
        super().conclude(job, outcome, value)


@fault("add a; add b; wait_until_idle; close_queue")
class CloseReleasesIdleWaiters(JobQueue):
    def close_queue(self):
        super().close_queue()
        for waiter in [waiter for waiter in self.waiters if waiter.kind == "idle"]:
            self.release(waiter)


@fault("tune 3; tune 2; add a; add b; add c")
class SecondTuneMeasuresChangeFromConfiguredLimit(JobQueue):
    def tune(self, concurrency):
        self.require("idle", "running")
        if concurrency == self.limit:
            raise Refused("same_concurrency")
        self.limit = max(1, self.limit + concurrency - self.configured)
        self.react("tune")


@fault("add a key=k; ok a; pause; add b key=k; delete a")
class DeleteOfDeletedJobRemovesSuccessor(JobQueue):
    def delete(self, job):
        super().delete(self.keys.get(job.key, job))


@fault("reset 2 capacity=1; add a; add b; tune 1; add c")
class JobsOverShrunkLimitTakeRoom(JobQueue):
    def is_full(self, job):
        excess = max(0, self.slots_used - self.limit)
        return self.capacity is not None and self.room_used + excess >= self.capacity


@fault("add a; wait; tune 2; ok a")
class TuneLeavesWaitersOnTheOldPool(JobQueue):
    def tune(self, concurrency):
        super().tune(concurrency)
        self.waiters = [waiter for waiter in self.waiters if waiter.kind != "wait"]


@fault("add a; wait; add b; ok a")
class WaitOverlooksJobsAddedLater(JobQueue):
    def enlist(self, waiter):
        waiter.watched = [*self.running, *self.line]
        super().enlist(waiter)

    def holds(self, waiter):
        busy = any(job.state in ("active", "pending") for job in waiter.watched)
        return (waiter.kind == "wait" and not busy) or super().holds(waiter)


@fault("reset 2; add a; add b; add c; tune 1; ok a; ok b")
class RetiringSlotTakesAJobWithIt(JobQueue):
    def conclude(self, job, outcome, value=""):
        retiring = self.slots_used > self.limit and self.mode == "working" and outcome != "crash"
        super().conclude(job, outcome, value)
        if retiring and self.line:
            self.move(self.line[0], "deleted", "take")


@fault("add a delay=1; advance 1; wait_until_idle")
class DueJobLeavesIdleFlagSet(JobQueue):
    idle = True

    def take_room(self, job, cause):
        self.idle &= cause == "due"
        super().take_room(job, cause)

    def wake(self, cause):
        self.idle |= not (self.running or self.line)
        super().wake(cause)

    def holds(self, waiter):
        return (waiter.kind == "idle" and self.idle and self.mode == "working") or super().holds(waiter)


@fault("tune 2; add a; wait")
class WaitCountsFreeSlotsAgainstConfiguredLimit(JobQueue):
    def holds(self, waiter):
        if waiter.kind == "wait" and self.mode == "working":
            return not self.line and self.limit - self.slots_used >= self.configured
        return super().holds(waiter)


@fault("add a retention=1; ok a; run_now a; error a")
class FailedRerunFallsBackToCompleted(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "completed" if state == "archived" and "result" in job.report else state


@fault("add a; error a; run_now a; error a")
class RerunStepsPastEqualityCheckOnRetries(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        if state == "archived" and outcome != "skip_retry":
            job.failures = getattr(job, "failures", job.retried) + 1
            return "archived" if job.failures == job.max_retry + 1 else "retry"
        return state


@fault("pause; add a; wait_until_idle; cancel a; resume")
class ResumeWithNothingToRunWakesNoOne(JobQueue):
    def wake(self, cause):
        if cause != "resume":
            super().wake(cause)


@fault("add a retention=1; stop; ok a; start")
class SuccessWhileStoppingIsRedeliveredOnStart(JobQueue):
    def conclude(self, job, outcome, value=""):
        job.unacknowledged = outcome == "ok" and self.mode == "stopped"
        super().conclude(job, outcome, value)

    def start(self):
        self.require("initiated", "stopped")
        for job in self.jobs.values():
            if job.state == "completed" and job.unacknowledged:
                self.move(job, "pending", "start")
        super().start()


@fault("add a; add b; cancel b; crash")
class CrashBringsBackCancelledJob(JobQueue):
    def cancel(self, job):
        if job.state == "pending":
            job.still_stored = True
        super().cancel(job)

    def crash(self):
        for job in self.jobs.values():
            if vars(job).pop("still_stored", False):
                self.move(job, "pending", "crash")
        super().crash()


@fault("add a; add b max_retry=1; crash; error b")
class CrashSpendsRetryOfJobsThatOnlyWaited(JobQueue):
    def crash(self):
        for job in self.line:
            job.retried += 1
        super().crash()


@fault("reset 2; add a; pause; add b; add c; ok a; resume")
class ResumeWakesOnlySlotsThatWereBusy(JobQueue):
    parked = 0

    def pause(self):
        if self.mode == "working":
            self.parked = len(self.running)
        super().pause()

    def dispatch(self, cause):
        limit = self.limit
        if cause == "resume" and self.parked:
            self.limit, self.parked = min(limit, self.parked), 0
        super().dispatch(cause)
        self.limit = limit


@fault("add a; add b; add c; add d; ok a; ok b; add e; ok c")
class SequenceNumberIsLengthOfLine(JobQueue):
    def place(self, job, cause):
        job.sequence = len(self.line)
        return sum((other.priority, other.sequence) <= (job.priority, job.sequence) for other in self.line)


@fault("add a max_retry=1; add b; error a; advance 1; add c; ok b")
class NewJobsOvertakeRequeuedRetry(JobQueue):
    def place(self, job, cause):
        return sum((other.priority, bool(other.retried)) <= (job.priority, bool(job.retried)) for other in self.line)


@fault("add a; stop_and_wait; stop")
class SecondStopReleasesStopWaiter(JobQueue):
    def stop(self):
        for waiter in [waiter for waiter in self.waiters if waiter.kind == self.mode == "stopped"]:
            self.release(waiter)
        super().stop()


@fault("add a max_retry=2; error a; advance 1; skip_retry a")
class RetryWrapperHidesSkipRetry(JobQueue):
    def state_after(self, job, outcome):
        return super().state_after(job, "error" if outcome == "skip_retry" and job.retried else outcome)


@fault("add a retention=1; ok a; delete a")
class DeleteOfCompletedJobLowersCounters(JobQueue):
    def delete(self, job):
        if job.state == "completed":
            self.counts.subtract(("completed", "successful"))
        super().delete(job)


@fault("add a; pause; stop; ok a")
class UnfinishedPauseOverwritesStop(JobQueue):
    pausing = False

    def switch(self, mode, cause):
        self.pausing = bool(self.running) and (cause == "pause" or (self.pausing and cause == "stop"))
        super().switch(mode, cause)

    def react(self, cause):
        if self.pausing and not self.running:
            self.mode, self.pausing = "paused", False
        super().react(cause)


@fault("add a timeout=2; advance 1; tune 2; advance 1")
class TuneRestartsTimeouts(JobQueue):
    def tune(self, concurrency):
        super().tune(concurrency)
        for timer in self.timers:
            if timer.kind == "timeout":
                timer.due = self.now + timer.job.timeout


@fault("pause; add a; crash")
class CrashLosesJobsAddedDuringPause(JobQueue):
    unflushed = ()

    def add(self, job):
        super().add(job)
        if self.mode == "paused":
            self.unflushed += (job,)

    def switch(self, mode, cause):
        for job in self.unflushed:
            if cause == "crash" and job.state in WAITING:
                self.move(job, "deleted", cause)
        self.unflushed = ()
        super().switch(mode, cause)


@fault("add a max_retry=1; wait_job a; skip_retry a")
class WaiterExpectsRetryAfterSkipRetry(JobQueue):
    def holds(self, waiter):
        job = waiter.job
        expected = job and job.state == "archived" and "failure" in job.report and job.retried < job.max_retry
        return super().holds(waiter) and not expected


@fault("add a key=k; ok a; add b key=k; wait_job b")
class ReusedKeyLooksFinishedToWaiter(JobQueue):
    def holds(self, waiter):
        key = waiter.job and waiter.job.key
        return any(key and old.key == key and old.report for old in self.jobs.values()) or super().holds(waiter)


@fault("add a timeout=1; advance 1; ok a value=late; wait_job a")
class LateResultOverwritesTimeoutFailure(JobQueue):
    def returned_late(self, job, outcome, value):
        self.record(job, outcome, value, job.state)


@fault("add a max_retry=1; panic a; advance 1; ok a")
class SuccessAfterPanicCountsAsFailed(JobQueue):
    def count(self, job, outcome):
        job.panicked = outcome == "panic" or getattr(job, "panicked", False)
        super().count(job, "panic" if job.panicked else outcome)


@fault("pause; add a key=k; cancel a; add b key=k; resume")
class CancelMarkOnKeySwallowsSuccessor(JobQueue):
    marked = frozenset()

    def cancel(self, job):
        if job.key and job.state == "pending":
            self.marked |= {job.key}
        super().cancel(job)

    def move(self, job, state, cause):
        if cause == "take" and job.key in self.marked:
            self.marked, state = self.marked - {job.key}, "deleted"
        super().move(job, state, cause)


@fault("pause; purge; add a; resume")
class PurgeDuringPauseIsRepeatedOnResume(JobQueue):
    asked = False

    def purge(self):
        self.asked = self.mode == "paused"
        super().purge()

    def resume(self):
        if self.asked and self.status == "paused":
            self.asked = False
            super().purge()
        super().resume()


@fault("add a timeout=1; advance 1; stop_and_wait")
class TimedOutHandlerHoldsStopWaiter(JobQueue):
    abandoned = 0

    def free_slot(self, job, cause):
        self.abandoned += cause == "timeout"
        super().free_slot(job, cause)

    def returned_late(self, job, outcome, value):
        self.abandoned = max(0, self.abandoned - 1)
        self.wake(outcome)

    def holds(self, waiter):
        return super().holds(waiter) and not (waiter.kind == "stopped" and self.abandoned)


@fault("add a; error a; pause; run_now a; purge")
class PurgeSparesPendingJobThatHasRunBefore(JobQueue):
    def is_purged(self, job):
        return super().is_purged(job) and not (job.state == "pending" and job.attempts)


@fault("add a; stop; ok a")
class OutcomeAfterStopIsNotCounted(JobQueue):
    def count(self, job, outcome):
        if self.mode != "stopped":
            super().count(job, outcome)


@fault("reset 1 capacity=1; add a; add b; archive b; delete b; add c; add d")
class ArchiveThenDeleteFreesRoomTwice(JobQueue):
    def archive(self, job):
        queued = job.state == "pending"
        super().archive(job)
        job.queued = queued

    def delete(self, job):
        self.room_used -= job.state == "archived" and getattr(job, "queued", False)
        super().delete(job)


@fault("add a retention=2; ok a; advance 1; wait_job a; advance 1")
class ReadingResultRenewsRetention(JobQueue):
    def enlist(self, waiter):
        if waiter.job and waiter.job.state == "completed":
            self.move(waiter.job, "completed", "read")
        super().enlist(waiter)


@fault("add a max_retry=2; error a; advance 1; error a; advance 0.5")
class SecondRetryKeepsFirstDueTime(JobQueue):
    def back_off(self, job, cause):
        job.retry_at = getattr(job, "retry_at", self.now + HOUR)
        return job.retry_at - self.now


@fault("add a timeout=1; add b; advance 1; ok a")
class LateReturnEndsTheSlotsNewJob(JobQueue):
    def launch(self, job):
        taken = {other.slot for other in self.running}
        job.slot = min(set(range(len(taken) + 1)) - taken)
        super().launch(job)

    def returned_late(self, job, outcome, value):
        for other in [other for other in self.running if other is not job and other.slot == job.slot]:
            self.conclude(other, outcome, value)
            self.react(outcome)


@fault("add a retention=1; ok a; advance 1; run_now a")
class RunNowRevivesExpiredJob(JobQueue):
    def fire(self, job, kind):
        job.expired = kind == "expiry"
        super().fire(job, kind)

    def run_now(self, job):
        if job.state == "deleted" and vars(job).pop("expired", False):
            job.state = "completed"
        super().run_now(job)


@fault("stop; advance 1; add a delay=2; start; advance 1")
class DelayAddedWhileStoppedUsesStaleClock(JobQueue):
    last_tick = 0

    def advance(self, seconds):
        super().advance(seconds)
        if self.mode != "stopped":
            self.last_tick = self.now

    def arm(self, job, kind, seconds):
        stale = job.state == "scheduled" and self.mode == "stopped"
        super().arm(job, kind, seconds - (self.now - self.last_tick if stale else 0))


@fault("reset 2; add a timeout=1; add b timeout=2; advance 1")
class TimeoutEndsEveryAttemptThatHasOne(JobQueue):
    def fire(self, job, kind):
        for each in [other for other in self.running if other.timeout] if kind == "timeout" else [job]:
            super().fire(each, kind)


@fault("crash; add a; crash; advance 1")
class OnlyFirstCrashRecoversJobs(JobQueue):
    recovered = False

    def crash(self):
        if self.recovered:
            for job in self.running:
                job.attempts += 1
                self.disarm(job, "crash")
            self.running, self.slots_used = [], 0
        self.recovered = True
        super().crash()


FAULTS = faults_in(__name__)
