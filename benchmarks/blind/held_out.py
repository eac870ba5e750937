"""Sixty blind faults that only measure the checker. Do not read them, or study which are missed."""

from .job_queue import HOUR, STATUSES, WAITING, JobQueue
from .witnesses import fault, faults_in


@fault("add a; add b; purge; add c; crash")
class CrashReplaysPurgeOverLaterJobs(JobQueue):
    journalled = False

    def purge(self):
        self.journalled |= bool(self.line)
        super().purge()

    def crash(self):
        for job in list(self.line) if self.journalled else []:
            self.move(job, "deleted", "crash")
        self.journalled = False
        super().crash()


@fault("reset 2; add a; crash; advance 1; add b; add c")
class NewWorkerGetsOneSlotForEachLostLease(JobQueue):
    def crash(self):
        configured, self.configured = self.configured, len(self.running) or self.configured
        super().crash()
        self.configured = configured


@fault("add a key=k; ok a; add b; add c key=k; crash")
class ReloadDropsJobWhoseKeyHasATombstone(JobQueue):
    def crash(self):
        buried = {job.key for job in self.jobs.values() if job.key and job.state == "deleted"}
        for job in self.jobs.values():
            if job.state in WAITING and job.key in buried:
                self.move(job, "deleted", "crash")
        super().crash()


@fault("add a; add b; close_queue; crash")
class ClosedQueueRefusesItsOwnReload(JobQueue):
    def crash(self):
        for job in list(self.line) if self.closed else []:
            self.move(job, "deleted", "crash")
        super().crash()


@fault("add a; stop; crash; advance 1; add b")
class NewWorkerFinishesTheStopOfTheOldOne(JobQueue):
    def crash(self):
        self.inherited = self.status == "stopping"
        super().crash()

    def switch(self, mode, cause):
        super().switch("stopped" if cause == "crash" and self.inherited else mode, cause)


@fault("add a max_retry=1; skip_retry a; crash")
class ReloadRetriesEveryFailureWithBudgetLeft(JobQueue):
    def crash(self):
        for job in self.jobs.values():
            if job.state == "archived" and "failure" in job.report and job.retried < job.max_retry:
                job.retried += 1
                self.move(job, "retry", "crash")
        super().crash()


@fault("add a delay=1; add b delay=2; cancel a; add c delay=1; cancel c; advance 2")
class TimerHandleIsTheNumberOfTimers(JobQueue):
    def arm(self, job, kind, seconds):
        super().arm(job, kind, seconds)
        job.timer.handle = len(self.timers)

    def disarm(self, job, cause):
        if job.timer in self.timers:
            self.timers = [timer for timer in self.timers if timer.handle != job.timer.handle]


@fault("add a delay=1; add b delay=1; advance 1; ok a")
class TickPromotesOnlyOneJobForEachSlot(JobQueue):
    def due_timers(self):
        due = super().due_timers()
        left = [timer for timer in due if timer.kind == "due"][self.limit :]
        return [timer for timer in due if timer not in left]


@fault("add a delay=1; add b delay=2; add c delay=3; delete a; advance 2")
class RemovedFirstTimerIsReplacedWithoutSifting(JobQueue):
    root = None

    def disarm(self, job, cause):
        heap = sorted((timer for timer in self.timers if timer.kind == "due"), key=lambda timer: timer.due)
        if heap and heap[0] is job.timer:
            self.root = heap[-1]
        super().disarm(job, cause)

    def due_timers(self):
        hidden = self.root in self.timers and self.root.due > self.now
        return [timer for timer in super().due_timers() if not (hidden and timer.kind == "due")]


@fault("add a delay=1; add b delay=2; advance 1; ok a; advance 1")
class SweepPopsOneTimerTooMany(JobQueue):
    def advance(self, seconds):
        timed = sorted((timer for timer in self.timers if timer.kind == "due"), key=lambda timer: timer.due)
        later = [timer for timer in timed if timer.due > self.now + seconds]
        if 0 < len(later) < len(timed):
            self.timers.remove(later[0])
        super().advance(seconds)


@fault("add a priority=1; add b priority=2; add c priority=1; ok a; add d priority=1; ok c")
class JobPassedOverGainsPriority(JobQueue):
    def launch(self, job):
        arrivals = list(self.jobs.values())
        for other in self.line:
            if other.priority > job.priority and arrivals.index(other) < arrivals.index(job):
                other.priority -= 1
        self.line.sort(key=lambda other: (other.priority, arrivals.index(other) if other.priority else 0))
        super().launch(job)


@fault("add a priority=1; add b priority=1; add c priority=2 delay=1; advance 1; error a")
class SlotFreedByFailureGoesToJobThatFellDue(JobQueue):
    def dispatch(self, cause):
        forwarded = [job for job in self.line if job.delay and not job.attempts]
        if forwarded and cause in ("error", "panic") and self.mode == "working" and self.slots_used < self.limit:
            self.move(forwarded[0], "active", "take")
        super().dispatch(cause)


@fault("reset 1 auto_run=0; add a delay=1; advance 1")
class DueJobStartsWorkerThatWasNeverStarted(JobQueue):
    def dispatch(self, cause):
        if (cause, self.mode) == ("due", "initiated"):
            self.mode = "working"
        super().dispatch(cause)


@fault("reset 1 auto_run=0; stop; start; add a")
class RefusedStopCancelsTheFirstRun(JobQueue):
    cancelled = False

    def stop(self):
        self.cancelled = self.mode == "initiated"
        super().stop()

    def switch(self, mode, cause):
        self.cancelled &= cause == "start"
        super().switch(mode, cause)

    def dispatch(self, cause):
        if not self.cancelled:
            super().dispatch(cause)


@fault("reset 1 auto_run=0; add a priority=2; add b priority=1; start")
class FirstStartHandsOutBufferBeforeSortingIt(JobQueue):
    def start(self):
        if self.mode == "initiated":
            for job in [job for job in self.jobs.values() if job.state == "pending"][: self.limit]:
                self.move(job, "active", "take")
        super().start()


@fault("reset 2; stop; add a; start; add b")
class StartSpawnsOnlyAsManySlotsAsTheBacklog(JobQueue):
    spawned = 0

    def dispatch(self, cause):
        if cause in ("start", "tune", "crash"):
            self.spawned = len(self.line) if cause == "start" else 0
        limit, self.limit = self.limit, min(self.limit, self.spawned or self.limit)
        super().dispatch(cause)
        self.limit = limit


@fault("add a timeout=1; add b; advance 1; stop_and_wait; ok a")
class AbandonedHandlerSignsOffForTheStop(JobQueue):
    def returned_late(self, job, outcome, value):
        if self.mode == "stopped" and len(self.running) == 1:
            for waiter in [waiter for waiter in self.waiters if waiter.kind == "stopped"]:
                self.release(waiter)


@fault("add a timeout=1; advance 1; delete a; error a")
class LateFailureWritesDeletedJobBack(JobQueue):
    def returned_late(self, job, outcome, value):
        if job.state == "deleted" and outcome not in ("ok", "revoke"):
            self.move(job, "archived", outcome)


@fault("add a timeout=1; add b retention=1; advance 1; ok b")
class JobStartedByWatchdogGetsTheExpiredContext(JobQueue):
    def dispatch(self, cause):
        before = list(self.running)
        super().dispatch(cause)
        for job in self.running:
            if job not in before:
                job.expired = cause == "timeout"

    def conclude(self, job, outcome, value=""):
        super().conclude(job, "timeout" if outcome == "ok" and job.expired else outcome, value)


@fault("reset 2; add a timeout=1; add b; advance 1")
class JobWithoutTimeoutSwitchesWatchdogOff(JobQueue):
    watching = False

    def launch(self, job):
        self.watching = bool(job.timeout)
        super().launch(job)

    def due_timers(self):
        return [timer for timer in super().due_timers() if self.watching or timer.kind != "timeout"]


@fault("add a max_retry=1; add b; error a; ok b")
class SuccessEndsOtherJobsBackOffs(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        for other in self.jobs.values():
            if outcome == "ok" and other.state == "retry":
                self.move(other, "pending", "due")


@fault("add a; error a; add b max_retry=1; error b; advance 1")
class BackOffIsNotResetWhenAJobGivesUp(JobQueue):
    given_up = 0

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        self.given_up = self.given_up + 1 if job.state == "archived" else 0

    def back_off(self, job, cause):
        return HOUR * (1 + self.given_up)


@fault("add a key=k max_retry=1; error a; run_now a")
class RetryRunEarlyIsItsOwnDuplicate(JobQueue):
    def run_now(self, job):
        if job.state == "retry" and self.is_duplicate(job):
            self._administer(job, "deleted", "run_now")
        else:
            super().run_now(job)


@fault("add a delay=1 max_retry=1; advance 1; error a")
class RetryOfDelayedJobIsListedAsScheduled(JobQueue):
    def observe(self):
        states = {name: "scheduled" if j.state == "retry" and j.delay else j.state for name, j in self.jobs.items()}
        return super().observe() | {"jobs": states}


@fault("add a; error a value=first; add b; panic b value=second; wait_job b")
class PanicReportsTheWorkersLastError(JobQueue):
    last_error = None

    def record(self, job, outcome, value, state):
        if outcome == "error":
            self.last_error = value
        stale = outcome == "panic" and self.last_error is not None
        super().record(job, outcome, self.last_error if stale else value, state)


@fault("add a; wait_job a; delete a")
class DeleteReleasesWaitersBeforeItChecksTheState(JobQueue):
    def delete(self, job):
        for waiter in [waiter for waiter in self.waiters if waiter.job is job]:
            self.release(waiter)
        super().delete(job)


@fault("add a; wait_until_stopped; pause; ok a")
class EndOfPauseSignalsTheEventOfAStop(JobQueue):
    def free_slot(self, job, cause):
        super().free_slot(job, cause)
        if self.status == "paused":
            for waiter in [waiter for waiter in self.waiters if waiter.kind == "stopped"]:
                self.release(waiter)


@fault("wait_until_stopped; pause; stop")
class StopOfPausedWorkerTakesShortCutPastWaiters(JobQueue):
    def stop(self):
        if self.status == "paused":
            self.mode = "stopped"
        else:
            super().stop()


@fault("add a delay=1; run_now a; ok a; wait")
class JobRunEarlyIsOutstandingTwice(JobQueue):
    surplus = 0

    def run_now(self, job):
        self.surplus += job.state == "scheduled"
        super().run_now(job)

    def crash(self):
        self.surplus = 0
        super().crash()

    def holds(self, waiter):
        return super().holds(waiter) and not (self.surplus and waiter.kind == "wait" and self.mode == "working")


@fault("add a; add b; add c; wait_job b; ok a")
class AttachingAWaiterReinsertsItsJob(JobQueue):
    def enlist(self, waiter):
        if waiter.job in self.line:
            self.move(waiter.job, "pending", "wait")
        super().enlist(waiter)


@fault("add a retention=1; wait_job a; ok a")
class ResultHandedToAWaiterIsNotRetained(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "deleted" if state == "completed" and any(waiter.job is job for waiter in self.waiters) else state


@fault("add a; add b; wait_job b; purge")
class WaiterPinsItsJobAgainstPurge(JobQueue):
    def is_purged(self, job):
        return super().is_purged(job) and not any(waiter.job is job for waiter in self.waiters)


@fault("add a; ok a; add b; wait")
class UnheardDrainSignalIsKeptForTheNextWait(JobQueue):
    token = False

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if not (self.running or self.line):
            self.token = not any(waiter.kind == "wait" for waiter in self.waiters)

    def enlist(self, waiter):
        super().enlist(waiter)
        if waiter.kind == "wait":
            if self.token and waiter in self.waiters:
                self.release(waiter)
            self.token = False


@fault("reset 2; add a; wait_until_idle; add b")
class IdleWaiterSwallowsTheWakeUpOfAnAdd(JobQueue):
    def dispatch(self, cause):
        if not (cause == "add" and any(waiter.kind == "idle" for waiter in self.waiters)):
            super().dispatch(cause)


@fault("add a; add b; add c key=k; ok a; add d key=k")
class JobWithoutKeyFreesTheNewestKey(JobQueue):
    def free_key(self, job, cause):
        if not job.key and self.keys and cause == "ok":
            self.keys.popitem()
        super().free_key(job, cause)


@fault("add a key=k; add b key=k; ok a; add c key=k")
class RefusedDuplicateBecomesOwnerOfTheKey(JobQueue):
    def is_duplicate(self, job):
        if duplicate := super().is_duplicate(job):
            self.keys[job.key] = job
        return duplicate


@fault("add a key=k max_retry=1; error a; advance 0.5; add b key=k; advance 0.5")
class RefusedDuplicateRestartsHoldersTimer(JobQueue):
    def is_duplicate(self, job):
        holder = self.keys.get(job.key)
        if holder and holder.state in ("scheduled", "retry"):
            self.move(holder, holder.state, "add")
        return bool(holder)


@fault("add a key=k delay=1; add b key=k; add c; ok c; add d key=k")
class DrainResetsKeyTableDespiteTimedJobs(JobQueue):
    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if job.state == "deleted" and not (self.running or self.line):
            self.keys.clear()


@fault("reset 1 capacity=1; add a; add b delay=1; add c; run_now b; ok a; add d")
class BufferGrownForOverflowBecomesTheCapacity(JobQueue):
    def take_room(self, job, cause):
        super().take_room(job, cause)
        self.capacity = self.capacity and max(self.capacity, self.room_used)


@fault("reset 2 capacity=2; pause; add a; add b; resume; add c; add d")
class RoundOfDispatchFreesRoomOnce(JobQueue):
    def dispatch(self, cause):
        used = self.room_used
        super().dispatch(cause)
        self.room_used = max(self.room_used, used - 1)


@fault("reset 1 capacity=1; add a max_retry=1; add b; error a")
class FailureGetsNoRetryWhileTheLineIsFull(JobQueue):
    def state_after(self, job, outcome):
        state = super().state_after(job, outcome)
        return "archived" if state == "retry" and self.is_full(job) else state


@fault("add a; add b; add c; ok a; add d; ok b")
class InboxIsPouredOntoOutboxThatStillHasJobs(JobQueue):
    def place(self, job, cause):
        job.poured = False
        return super().place(job, cause)

    def dispatch(self, cause):
        if self.mode == "working" and self.slots_used < self.limit:
            self.line.sort(key=lambda job: (job.priority, job.poured))
            for job in self.line:
                job.poured = True
        super().dispatch(cause)


@fault("add a; add b; add c; tune 2")
class NewSlotStealsFromTheBackOfTheLine(JobQueue):
    def dispatch(self, cause):
        while cause == "tune" and self.line and self.slots_used < self.limit:
            self.move(self.line[-1], "active", "take")
        super().dispatch(cause)


@fault("add a; add b; add c; add d delay=1; run_now d; ok a; ok d")
class RunNowSwapsPlacesWithTheHead(JobQueue):
    def run_now(self, job):
        super().run_now(job)
        if job in self.line and job.priority == self.line[0].priority:
            index = self.line.index(job)
            self.line[0], self.line[index] = job, self.line[0]


@fault("add a priority=1; add b priority=1; purge; add c priority=2; ok a")
class PurgeLeavesCursorOnAnEmptyPriority(JobQueue):
    cursor = None

    def purge(self):
        if self.line:
            self.cursor = self.line[0].priority
        super().purge()

    def dispatch(self, cause):
        if self.cursor is not None and (cause == "crash" or any(job.priority <= self.cursor for job in self.line)):
            self.cursor = None
        if self.cursor is None:
            super().dispatch(cause)


@fault("add a; tune 2; add b; add c")
class GrownPoolDoesNotCountJobsOfTheOldOne(JobQueue):
    old = ()

    def dispatch(self, cause):
        if cause == "tune":
            self.old = [(job, job.attempts) for job in self.running] if self.limit > self.slots_used else []
        uncounted = sum((job, job.attempts) in self.old for job in self.running)
        self.slots_used -= uncounted
        super().dispatch(cause)
        self.slots_used += uncounted


@fault("reset 3; add a; add b; add c; add d; tune 2; ok a; ok b")
class ShrinkWaitsForTheWholePoolToDrain(JobQueue):
    draining = False

    def dispatch(self, cause):
        self.draining = bool(self.running) and (self.draining or self.slots_used > self.limit)
        if not self.draining:
            super().dispatch(cause)


@fault("reset 2; add a; add b; tune 1; add c")
class AddTestsForExactlyTheLimit(JobQueue):
    def dispatch(self, cause):
        if cause == "add" and self.mode == "working" and self.line and self.slots_used != self.limit:
            self.move(self.line[0], "active", "take")
        super().dispatch(cause)


@fault("reset 2; add a; add b; tune 1; purge; ok a; add c")
class PurgeThrowsAwayTheOrdersToRetire(JobQueue):
    def purge(self):
        self.limit = max(self.limit, self.slots_used)
        super().purge()


@fault("reset 2; add a; add b; tune 1; ok b")
class RetiringSlotNeverFlushesItsCounts(JobQueue):
    def count(self, job, outcome):
        if self.slots_used <= self.limit:
            super().count(job, outcome)


@fault("add a; pause; revoke a")
class RevokeDoesNotCompleteAPause(JobQueue):
    stuck = False

    def free_slot(self, job, cause):
        super().free_slot(job, cause)
        self.stuck = (cause, self.mode) == ("revoke", "paused")

    def switch(self, mode, cause):
        self.stuck &= cause == "pause"
        super().switch(mode, cause)

    @property
    def status(self):
        return STATUSES[self.mode][self.stuck or bool(self.running)]


@fault("add a; add b; close_queue; stop; ok a")
class CloseUsesUpTheGuardOfTheNextStop(JobQueue):
    used = False

    def close_queue(self):
        self.used |= not self.closed and self.mode != "stopped"
        super().close_queue()

    def stop(self):
        if self.used and self.mode != "initiated":
            self.used = False
        else:
            super().stop()


@fault("add a; stop; stop")
class SecondStopGivesUpOnRunningJobs(JobQueue):
    def stop(self):
        for job in list(self.running) if self.mode == "stopped" else []:
            self.move(job, "pending", "stop")
        super().stop()


@fault("add a; add b max_retry=1; stop; ok a; start; error b")
class BacklogKeepsTheContextThatStopCancelled(JobQueue):
    def stop(self):
        super().stop()
        for job in self.line:
            job.cancelled = True

    def state_after(self, job, outcome):
        cancelled = vars(job).pop("cancelled", False)
        return super().state_after(job, "skip_retry" if cancelled and outcome == "error" else outcome)


@fault("reset 2; tune 1; stop_and_wait")
class StopWaiterExpectsSlotsThatTuneRetired(JobQueue):
    def holds(self, waiter):
        return super().holds(waiter) and not (waiter.kind == "stopped" and self.limit < self.configured)


@fault("add a; add b; purge; add c")
class PurgeOfBacklogZeroesTheSlotCount(JobQueue):
    def purge(self):
        if self.line:
            self.slots_used = 0
        super().purge()

    def free_slot(self, job, cause):
        self.slots_used = max(0, self.slots_used - 1)


@fault("add a max_retry=1; run_now a; error a")
class RefusedRunNowSkipsTheNextBackOff(JobQueue):
    def run_now(self, job):
        job.hurried = job.state == "active"
        super().run_now(job)

    def conclude(self, job, outcome, value=""):
        super().conclude(job, outcome, value)
        if vars(job).pop("hurried", False) and job.state == "retry":
            self.move(job, "pending", "run_now")


@fault("add a; error a; add b; add c; delete a; ok b")
class DeleteOfJobNotInLineSplicesOutTheLast(JobQueue):
    def delete(self, job):
        absent = job not in self.line
        super().delete(job)
        if absent and self.line:
            self.free_room(self.line.pop(), "delete")


@fault("add a max_retry=1; purge; error a; purge")
class PurgeIsSkippedIfNothingWasAddedSinceTheLast(JobQueue):
    purged_at = 0

    def purge(self):
        if self.purged_at != len(self.jobs):
            self.purged_at = len(self.jobs)
            super().purge()


@fault("add a; add b; cancel b; add c; cancel b")
class StaleHandleCancelsJobInTheRecycledRecord(JobQueue):
    spare = None

    def add(self, job):
        super().add(job)
        if self.spare:
            self.spare.tenant, self.spare = job, None

    def cancel(self, job):
        job = getattr(job, "tenant", job)
        super().cancel(job)
        self.spare = job


FAULTS = faults_in(__name__)
