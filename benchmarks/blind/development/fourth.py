"""Sixty blind faults that may be studied. Each name says what goes wrong."""

from queuespec.conformance.kit import Refused

from ..job_queue import HOUR, JobQueue
from ..witnesses import fault, faults_in


@fault("tune 2; crash; add a; add b")
class TunedLimitOutlivesCrash(JobQueue):
    def tune(self, concurrency):
        super().tune(concurrency)
        self.configured = concurrency


@fault("reset 2 capacity=1; add a; pause; add b; add c")
class FreeSlotSkipsCapacityCheckWhilePausing(JobQueue):
    def is_full(self, job):
        return not 0 < self.slots_used < self.limit and super().is_full(job)


@fault("reset 1 capacity=1; restart; add a; add b; add c")
class RestartMakesLineUnbounded(JobQueue):
    def start(self):
        if self.status == "stopped":
            self.capacity = None
        super().start()


@fault("add a; add b; add c; pause; ok a; resume")
class SlotFreedWhilePausingSendsHeadToBack(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if self.mode == "paused" and self.line:
            self.move(self.line[0], "pending", "put_back")


@fault("add a priority=1; add b priority=2; add c priority=2; add d priority=1; ok a; ok d")
class UrgentJobSwapsDisplacedJobBehindItsTies(JobQueue):
    def enter(self, job, cause):
        super().enter(job, cause)
        if job.state == "pending" and job is not self.line[-1]:
            displaced = self.line.pop(self.line.index(job) + 1)
            self.line.insert(self.place(displaced, cause), displaced)


@fault("add a; crash; advance 1; wait_until_idle")
class CrashedAttemptStillHoldsIdleWaiter(JobQueue):
    in_flight = 0

    def crash(self):
        self.in_flight += len(self.running)
        super().crash()

    def holds(self, waiter):
        return super().holds(waiter) and not (waiter.kind == "idle" and self.in_flight)


@fault("add a key=k; ok a; add b key=k")
class SubmittedCountsDistinctKeys(JobQueue):
    def observe(self):
        return super().observe() | {"submitted": len({job.key or job.name for job in self.jobs.values()})}


@fault("add a; add b; add c; crash; add d; ok b")
class CrashRestartsSequenceNumbers(JobQueue):
    sequence = 0

    def place(self, job, cause):
        job.sequence = self.sequence = self.sequence + 1
        return sum((other.priority, other.sequence) <= (job.priority, job.sequence) for other in self.line)

    def crash(self):
        self.sequence = 0
        super().crash()


@fault("stop; stop; start; add a; ok a")
class SecondStopLeavesSignalForNextRun(JobQueue):
    signalled = False

    def stop(self):
        self.signalled |= self.mode == "stopped"
        super().stop()

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if self.signalled and self.mode == "working":
            self.mode, self.signalled = "stopped", False


@fault("add a delay=2 max_retry=1; advance 2; error a; advance 1")
class RetryWaitsOutTheDelayAgain(JobQueue):
    def back_off(self, job, cause):
        return job.delay or HOUR


@fault("reset 2; add a; add b; tune 1; stop; ok a; ok b; start; add c")
class UnfinishedShrinkIsAppliedAgainAfterStop(JobQueue):
    to_retire = 0

    def stop(self):
        self.to_retire = max(self.to_retire, self.slots_used - self.limit)
        super().stop()

    def start(self):
        self.require("initiated", "stopped")
        self.slots_used, self.to_retire = self.slots_used + self.to_retire, 0
        super().start()


@fault("add a delay=1; stop; start")
class StartRequeuesScheduledJobsEarly(JobQueue):
    def start(self):
        if self.status == "stopped":
            for job in [job for job in self.jobs.values() if job.state == "scheduled"]:
                self.move(job, "pending", "start")
        super().start()


@fault("add a; add b; add c; cancel c; add d; ok a; ok b")
class CancelOfLastJobLeavesStaleTail(JobQueue):
    stale = False

    def cancel(self, job):
        self.stale |= job in self.line[1:] and job is self.line[-1]
        super().cancel(job)

    def enter(self, job, cause):
        super().enter(job, cause)
        if job.state == "pending" and self.stale:
            self.stale = False
            if job is not self.line[0]:
                self.line.remove(job)


@fault("add a; add b; wait_job a; wait_job b; cancel b")
class CancelOfAwaitedJobReleasesEveryJobWaiter(JobQueue):
    def cancel(self, job):
        awaited = any(waiter.job is job for waiter in self.waiters)
        super().cancel(job)
        for waiter in [waiter for waiter in self.waiters if awaited and waiter.job]:
            self.release(waiter)


@fault("reset 1 capacity=2; add a; add b; add c; add d; ok a; add e")
class FullFlagStaysUntilLineEmpties(JobQueue):
    full = False

    def is_full(self, job):
        self.full = self.full or super().is_full(job)
        return self.full

    def free_room(self, job, cause):
        super().free_room(job, cause)
        self.full &= bool(self.line)


@fault("reset 1 capacity=2; add a; add b; add c; crash; add d; add e")
class CrashCountsBacklogAsNoRoom(JobQueue):
    def free_room(self, job, cause):
        self.room_used = max(0, self.room_used - 1)

    def crash(self):
        self.room_used = 0
        super().crash()


@fault("add a; add b; archive b; purge")
class PurgeDeletesArchivedJobThatNeverRan(JobQueue):
    def is_purged(self, job):
        return super().is_purged(job) or (job.state == "archived" and not job.attempts)


@fault("add a; wait_job a; error a; run_now a; wait_job a; ok a")
class JobNotifiesItsWaitersOnlyOnce(JobQueue):
    def wake(self, cause):
        ready = [waiter for waiter in self.waiters if self.holds(waiter) and not hasattr(waiter.job, "notified")]
        for waiter in ready:
            self.release(waiter)
            if waiter.job:
                waiter.job.notified = True


@fault("add a delay=1; add b delay=2; run_now b")
class RunNowAlsoPromotesJobsDueEarlier(JobQueue):
    def run_now(self, job):
        due = job.timer.due if job.timer and job.timer.kind == "due" else self.now
        super().run_now(job)
        for timer in [timer for timer in self.timers if timer.kind == "due" and timer.due < due]:
            self.fire(timer.job, "due")
        self.react("run_now")


@fault("add a key=k; wait_job a; add b key=k")
class RefusedDuplicateReleasesHoldersWaiters(JobQueue):
    def is_duplicate(self, job):
        for waiter in [waiter for waiter in self.waiters if waiter.job and waiter.job is self.keys.get(job.key)]:
            self.release(waiter)
        return super().is_duplicate(job)


@fault("add a priority=1; add b priority=2; add c priority=3; cancel b; add d priority=2; ok a")
class PriorityEmptiedByCancelIsRelistedLast(JobQueue):
    unlisted = frozenset()

    def cancel(self, job):
        if [other for other in self.line if other.priority == job.priority] == [job]:
            self.unlisted |= {job.priority}
        super().cancel(job)

    def dispatch(self, cause):
        self.line.sort(key=lambda job: (job.priority in self.unlisted, job.priority))
        super().dispatch(cause)
        if not self.line:
            self.unlisted = frozenset()


@fault("add a timeout=1 max_retry=1; advance 1; advance 0.5; error a; advance 0.5")
class LateErrorRestartsBackOff(JobQueue):
    def returned_late(self, job, outcome, value):
        if job.state == "retry" and outcome in ("error", "panic"):
            self.move(job, "retry", outcome)


@fault("reset 2; add a; add b; add c; tune 1; panic a")
class PanicRespawnsSlotThatShouldRetire(JobQueue):
    def conclude(self, job, outcome, value=""):
        self.limit += outcome == "panic" and self.slots_used > self.limit
        super().conclude(job, outcome, value)


@fault("pause; resume; add a; pause_and_wait")
class ResumeLeavesPausedSignalSet(JobQueue):
    signalled = False

    def resume(self):
        self.signalled |= self.status == "paused"
        super().resume()

    def holds(self, waiter):
        return (self.signalled and waiter.kind == self.mode == "paused") or super().holds(waiter)


@fault("add a timeout=1; add b; ok a; advance 1")
class NextJobInSlotInheritsTimeout(JobQueue):
    def conclude(self, job, outcome, value=""):
        if self.line and self.mode == "working" and outcome != "crash":
            self.line[0].timeout = self.line[0].timeout or job.timeout
        super().conclude(job, outcome, value)


@fault("add a; error a; run_now a; ok a")
class RerunLeavesItsCopyInTheArchive(JobQueue):
    def run_now(self, job):
        if job.state == "archived":
            job.copied = True
        super().run_now(job)

    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "archived" if state == "deleted" and hasattr(job, "copied") else state


@fault("reset 1 capacity=1; add a; add b delay=1; add c; advance 1; ok a")
class DueJobOverwritesOldestWhenFull(JobQueue):
    def fire(self, job, kind):
        if kind == "due" and self.is_full(job):
            self.move(self.line[0], "deleted", kind)
        super().fire(job, kind)


@fault("add a; add b; wait; pause; ok a")
class WaitKeepsTheModeOfItsCall(JobQueue):
    def enlist(self, waiter):
        waiter.drains = waiter.kind == "wait" and self.mode == "working"
        super().enlist(waiter)

    def holds(self, waiter):
        return super().holds(waiter) and not (waiter.drains and self.line)


@fault("add a key=k max_retry=1; error a; cancel a; add b key=k max_retry=1; error b")
class ReusedKeyInheritsRetryCount(JobQueue):
    def add(self, job):
        job.retried = max((old.retried for old in self.jobs.values() if job.key and old.key == job.key), default=0)
        super().add(job)


@fault("pause; pause; resume; add a")
class PausesNest(JobQueue):
    depth = 0

    def switch(self, mode, cause):
        self.depth = {"pause": self.depth + 1, "resume": max(0, self.depth - 1)}.get(cause, 0)
        super().switch("paused" if self.depth else mode, cause)


@fault("add a delay=2; advance 1; add b delay=2; advance 1")
class LaterDelayPushesAlarmBack(JobQueue):
    alarm = 0

    def arm(self, job, kind, seconds):
        super().arm(job, kind, seconds)
        if job.state == "scheduled":
            self.alarm = self.now + seconds

    def due_timers(self):
        return [timer for timer in super().due_timers() if timer.job.state != "scheduled" or self.now >= self.alarm]


@fault("add a delay=1; add b; close_queue; ok b; advance 1")
class DispatcherExitsOnceClosedQueueDrains(JobQueue):
    exited = False

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        self.exited |= self.closed and not (self.line or self.running)

    def dispatch(self, cause):
        self.exited &= cause not in ("start", "crash")
        if not self.exited:
            super().dispatch(cause)


@fault("add a max_retry=1; error a; advance 1; delete a")
class DeleteTakesRunningRetryForWaiting(JobQueue):
    def delete(self, job):
        if job.state == "active" and job.retried:
            self.move(job, "deleted", "delete")
            self.react("delete")
        else:
            super().delete(job)


@fault("add a max_retry=1; ok a; add b; error b")
class AddWithoutRetriesKeepsPreviousAddsBudget(JobQueue):
    budget = 0

    def add(self, job):
        job.max_retry, self.budget = job.max_retry or self.budget, job.max_retry
        super().add(job)


@fault("add a; add b; add c; add d; ok a; cancel c")
class CancelUsesPositionFromTimeOfAdd(JobQueue):
    def place(self, job, cause):
        job.position = super().place(job, cause)
        return job.position

    def cancel(self, job):
        super().cancel(self.line[job.position] if job in self.line and job.position < len(self.line) else job)


@fault("pause; add a; archive a; run_now a; archive a")
class JobCanBeArchivedOnlyOnce(JobQueue):
    def archive(self, job):
        if job.state != "deleted" and hasattr(job, "archived_at"):
            raise Refused("wrong_state")
        super().archive(job)
        job.archived_at = self.now


@fault("add a max_retry=1; error a; archive a")
class ArchiveOfRetryCountsItsFailureAgain(JobQueue):
    def archive(self, job):
        if job.state == "retry":
            self.count(job, "error")
        super().archive(job)


@fault("add a priority=2; add b priority=3; pause; ok a; add c priority=1; resume")
class NextJobIsChosenBeforeThePause(JobQueue):
    chosen = None

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if self.mode == "paused" and self.line:
            self.chosen = self.line[0]

    def dispatch(self, cause):
        if self.mode == "working":
            self.line.sort(key=lambda job: job is not self.chosen)
            self.chosen = None
        super().dispatch(cause)


@fault("add a retention=1; ok a value=first; add b retention=1; ok b value=second; wait_job a")
class RetainedResultsShareOneBuffer(JobQueue):
    def record(self, job, outcome, value, state):
        super().record(job, outcome, value, state)
        for other in self.jobs.values():
            if other.state == state == "completed":
                other.report = job.report


@fault("add a; add b; close_queue; add c")
class CloseWaitsBehindTheBacklog(JobQueue):
    backlog = ()

    def close_queue(self):
        if not self.closed:
            self.backlog = list(self.line)
        super().close_queue()

    def is_closed(self, job):
        return self.closed and not any(other in self.line for other in self.backlog)


@fault("reset 2; add a; add b; pause_and_wait; ok a")
class FirstSlotToParkReleasesPauseWaiter(JobQueue):
    def free_slot(self, job, cause):
        super().free_slot(job, cause)
        for waiter in [waiter for waiter in self.waiters if waiter.kind == self.mode == "paused"]:
            self.release(waiter)


@fault("tune 2; pause; add a")
class SlotsAddedByTuneMissThePause(JobQueue):
    def dispatch(self, cause):
        while self.mode == "paused" and self.line and self.slots_used < self.limit - self.configured:
            self.move(self.line[0], "active", "take")
        super().dispatch(cause)


@fault("add a; add b delay=1; wait_job b; run_now b")
class RunNowReleasesWaiterOfTheEntryItReplaces(JobQueue):
    def run_now(self, job):
        replaced = job.state in ("scheduled", "retry")
        super().run_now(job)
        for waiter in [waiter for waiter in self.waiters if replaced and waiter.job is job]:
            self.release(waiter)


@fault("resume; pause; add a")
class NeedlessResumeLetsOneJobThroughNextPause(JobQueue):
    permit = False

    def resume(self):
        self.permit |= self.mode == "working"
        super().resume()

    def dispatch(self, cause):
        if self.permit and self.mode == "paused" and self.line and self.slots_used < self.limit:
            self.permit = False
            self.move(self.line[0], "active", "take")
        super().dispatch(cause)


@fault("reset 1 capacity=2; pause; add a key=k; add b; add c key=k; cancel b; add d key=k")
class RollbackWhenFullFreesAnotherJobsKey(JobQueue):
    def is_full(self, job):
        if full := super().is_full(job):
            self.keys.pop(job.key, None)
        return full


@fault("pause; add a; wait_until_idle; resume")
class ResumeAnnouncesIdleBeforeItDispatches(JobQueue):
    def react(self, cause):
        if cause == "resume" and self.status == "idle":
            for waiter in [waiter for waiter in self.waiters if waiter.kind == "idle"]:
                self.release(waiter)
        super().react(cause)


@fault("add a key=k; ok a; crash; add b key=k")
class CrashRestoresFreedKeys(JobQueue):
    def crash(self):
        self.keys = {job.key: job for job in self.jobs.values() if job.key}
        super().crash()


@fault("pause; add a key=k; add b key=k delay=1")
class DelayedAddChecksOnlyScheduledKeys(JobQueue):
    def is_duplicate(self, job):
        return super().is_duplicate(job) and (not job.delay or self.keys[job.key].state == "scheduled")


@fault("add a key=k; ok a; pause; add b key=k; add c key=k")
class FreedKeyIsNeverHeldAgain(JobQueue):
    def is_duplicate(self, job):
        first = next((other for other in self.jobs.values() if job.key and other.key == job.key), None)
        return first is not None and first.state != "deleted"


@fault("reset 1 capacity=1; add a; add b; add c; ok a; ok b; wait")
class JobRefusedWhenFullHoldsWait(JobQueue):
    leaked = False

    def is_full(self, job):
        full = super().is_full(job)
        self.leaked |= full
        return full

    def holds(self, waiter):
        return super().holds(waiter) and not (self.leaked and waiter.kind == "wait" and self.mode == "working")


@fault("add a; add b; wait_job b; stop; ok a")
class EndOfStopReleasesWaitersOfKeptJobs(JobQueue):
    def free_slot(self, job, cause):
        super().free_slot(job, cause)
        if self.status == "stopped":
            for waiter in [waiter for waiter in self.waiters if waiter.job in self.line]:
                self.release(waiter)


@fault("stop; add a; resume")
class RefusedResumeWakesStoppedDispatcher(JobQueue):
    def resume(self):
        if self.mode == "stopped":
            self.mode = "working"
            self.dispatch("resume")
            self.mode = "stopped"
        super().resume()


@fault("pause; stop; start; add a")
class StartLeavesPauseGateShut(JobQueue):
    shut = False

    def switch(self, mode, cause):
        self.shut = cause == "pause" or (self.shut and cause in ("stop", "start"))
        super().switch(mode, cause)

    def dispatch(self, cause):
        if not self.shut:
            super().dispatch(cause)


@fault("stop; pause; resume; add a")
class RefusedPauseLetsResumeReviveStoppedWorker(JobQueue):
    flagged = False

    def pause(self):
        self.flagged = self.mode == "stopped"
        super().pause()

    def resume(self):
        if self.flagged and self.status == "stopped":
            self.mode, self.flagged = "paused", False
        super().resume()


@fault("add a retention=1; add b retention=2; ok a; ok b; advance 1")
class FirstExpirySweepsEveryCompletedJob(JobQueue):
    def fire(self, job, kind):
        for each in list(self.jobs.values()) if kind == "expiry" else [job]:
            super().fire(each, kind)


@fault("add a timeout=1; advance 1; crash")
class CrashRecoversJobThatHadTimedOut(JobQueue):
    def conclude(self, job, outcome, value=""):
        job.leased = outcome == "timeout"
        super().conclude(job, outcome, value)

    def returned_late(self, job, outcome, value):
        job.leased = False

    def crash(self):
        for job in self.jobs.values():
            if vars(job).pop("leased", False) and job.state == "archived":
                self.move(job, "pending", "crash")
        super().crash()


@fault("add a; add b delay=2; run_now b; crash")
class CrashUndoesRunNow(JobQueue):
    def run_now(self, job):
        if job.state == "scheduled":
            job.stored_due = job.timer.due
        super().run_now(job)

    def crash(self):
        for job in list(self.line):
            if not job.attempts and getattr(job, "stored_due", 0) > self.now:
                job.delay = job.stored_due - self.now
                self.move(job, "scheduled", "crash")
        super().crash()


@fault("add a key=k timeout=1; advance 1; delete a; pause; add b key=k; ok a; add c key=k")
class LateReturnFreesKeyWhoeverHoldsIt(JobQueue):
    def returned_late(self, job, outcome, value):
        self.keys.pop(job.key, None)


@fault("add a retention=1; ok a value=first; wait_job a; wait_job a")
class FirstWaiterConsumesResult(JobQueue):
    def release(self, waiter):
        super().release(waiter)
        if waiter.job:
            waiter.job.report = {}


@fault("add a; add b delay=1; cancel b; wait")
class CancelOfTimedJobLowersOutstandingCount(JobQueue):
    deficit = 0

    def cancel(self, job):
        self.deficit += job.state in ("scheduled", "retry")
        super().cancel(job)

    def holds(self, waiter):
        outstanding = len(self.running) + len(self.line) - self.deficit
        return (waiter.kind == "wait" and outstanding <= 0) or super().holds(waiter)


FAULTS = faults_in(__name__)
