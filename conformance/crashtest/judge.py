"""Holding one trial to the rules. Most are about what must happen in time, so judging is mostly waiting."""

from collections.abc import Callable

from ...model.delivery import (
    BROKEN_WHEN,
    CANCEL_IS_FINAL,
    NOT_LOST,
    NOT_STRANDED,
    REPEATS_BOUNDED,
    SUCCESS_IS_FINAL,
    WAITING_STATES,
    WORKER_RECOVERS,
    JobRecord,
)
from ..wording import listed
from .cluster import Cluster
from .faults import Injector
from .outcome import EFFECTS, Effect, Outcome, Violation
from .timing import Timing
from .trial import DELAY, PROBE
from .workload import Workload

_PROMPT = 2.0
"""Seconds within which a worker that is connected takes a new job."""
_RESTARTS_THAT_EARN_TIME = 4
"""A worker that keeps exiting must not keep a trial waiting for ever."""


class Judge:
    def __init__(
        self,
        cluster: Cluster,
        workload: Workload,
        injector: Injector,
        timing: Timing,
        outcome: Outcome,
        on_suspicion: Callable[[], None],
        *,
        explains: bool,
    ) -> None:
        """Unless it `explains`, it calls every missing job lost, and does not try whether a restart helps."""
        self._explains = explains
        self._cluster, self._workload, self._injector = cluster, workload, injector
        self._timing, self._outcome = timing, outcome
        self._scenario = outcome.trial.scenario
        self._missing: dict[str, Effect] = {}
        self._probed = False
        self._on_suspicion = on_suspicion
        self.lost_in_transit = ""
        """A job that no worker has seen, and whose fetch a fault has cut short. Only the store can still have it."""

    def is_broken(self) -> bool:
        for name, job in self._workload.jobs.items():
            for rule, broken in BROKEN_WHEN.items():
                if not self._outcome.violation and broken(job):
                    self._outcome.violation = Violation(rule, *_WORDS[rule](name, job))
        return self._outcome.violation is not None

    async def await_jobs(self) -> bool:
        """Wait until every job that is owed has concluded. False if a rule is broken first."""
        timing = self._timing
        await self._cluster.until(lambda: self._injector.ended_at or not self._is_awaiting_fetch())
        if await self._has_vanished():
            return False
        if await self._jobs_conclude(timing.recovery + 0.5):
            return not self.is_broken()
        self._on_suspicion()
        patience = timing.recovery + timing.margin
        if self._was_cut_off:
            patience = max(patience, timing.reconnect) + 2 * self._injector.downtime
        if self._outcome.trial.faults:
            await self._cluster.until(
                lambda: timing.is_measured or self.is_broken() or not self._owed(), 3 * timing.longest_backoff
            )
        elif self._scenario.delayed or any(job.failures for job in self._workload.jobs.values()):
            patience = max(patience, timing.longest_backoff)
        if await self._jobs_conclude(patience, surely=True):
            return not self.is_broken()
        missing = {name: len(self._workload.jobs[name].attempts) for name in self._owed()}
        self._missing = {name: "strands" for name in missing if not self._may_have_ended(name)}
        if self._was_cut_off and not self._probed and await self._probe() > _PROMPT + timing.warm_up:
            if self.is_broken():
                return False
            self._missing = {}
            return await self.await_jobs()  # The worker had not connected again, so the wait did not count.
        await self._explain_missing(patience, missing)
        return False

    def _is_awaiting_fetch(self) -> bool:
        faults = self._outcome.trial.faults
        is_due = bool(faults) and faults[0].point.returns_job and not self._workload.attempts
        return is_due and not self._quiet_for(self._timing.brief_watch / 2)

    async def _has_vanished(self) -> bool:
        """A job of which no copy is left needs no long wait. A worker that starts still gets its chance to find one."""
        name, store = self.lost_in_transit, self._cluster.store
        self.lost_in_transit = ""
        if name not in self._owed() or await store.may_hold(name):
            return False
        self._outcome.is_certain = True
        self._on_suspicion()
        if not await self._unless(lambda: self._workload.attempts, self._timing.handler) or await store.may_hold(name):
            self._outcome.is_certain = False
            return False
        self._missing[name] = "loses"
        observed = f"{name} never ran, and the store no longer holds any copy of it"
        self._outcome.violation = Violation(NOT_LOST, f"{name} runs within {self._timing.recovery:g} s", observed)
        return True

    async def watch(self, fault_is_due: Callable[[], bool]) -> None:
        """The jobs have concluded. See that workers still take jobs, and that nothing runs again when a lease ends."""
        timing, workload = self._timing, self._workload
        while await self.await_jobs():
            if self._was_cut_off and not self._probed:
                await self._probe()
                continue
            seen = (len(workload.attempts), self._injector.ended_at)

            def disturbed(seen: object = seen) -> bool:
                return self._injector.active or seen != (len(workload.attempts), self._injector.ended_at)

            if await self._unless(disturbed, timing.brief_watch + DELAY * self._scenario.delayed):
                if not fault_is_due() and (not self._lease_may_end() or await self._reads_as_ended()):
                    break
                if await self._unless(
                    disturbed, timing.recovery + timing.backoff + 0.5, since_fault=bool(self._outcome.trial.faults)
                ):
                    break
        for name, job in list(workload.jobs.items()):
            if (job.succeeded_despite_late_ending or not self._outcome.trial.faults) and not self.is_broken():
                await workload.read_state(name, must_work=not self._outcome.trial.faults and not job.cancel_tried)

    def conclude(self) -> None:
        outcome, jobs = self._outcome, self._workload.jobs
        self.is_broken()
        effects: list[Effect] = [self._effect(name, job) for name, job in jobs.items() if name != PROBE]
        outcome.effect = EFFECTS[max(map(EFFECTS.index, effects), default=0)]
        for job in (job for name, job in jobs.items() if name != PROBE):
            outcome.exercised |= {REPEATS_BOUNDED} if job.attempts else set()
            outcome.exercised |= {NOT_LOST, NOT_STRANDED} if not job.exempt else set()
            outcome.exercised |= {CANCEL_IS_FINAL} if job.cancelled else set()
            outcome.exercised |= {SUCCESS_IS_FINAL} if job.succeeded_despite_late_ending and job.reading else set()
        delay = self._cluster.machine.longest_delay(self._workload.first_added_at) + self._injector.longest_hold
        if outcome.violation and outcome.violation.rule in BROKEN_WHEN and delay > self._timing.harmless_delay:
            outcome.doubt = f"the machine was so busy that requests were delayed by {delay:.1f} s"

    @property
    def _was_cut_off(self) -> bool:
        """Whether a worker that is still wanted has lost the store."""
        return any(
            fault.kind in ("disconnect", "outage")
            and fault.point.place not in ("enqueue", "cancel")
            and fault.variant != "terminate"
            for fault in self._outcome.as_run.faults
        )

    def _owed(self) -> list[str]:
        return [
            name
            for name, job in self._workload.jobs.items()
            if not (job.concluded or job.exempt or name == PROBE or self._cancel_is_running)
        ]

    @property
    def _cancel_is_running(self) -> bool:
        return bool(self._injector.cancelling and not self._injector.cancelling.done())

    def _is_busy(self) -> bool:
        cluster = self._cluster
        restarting = cluster.starting or (cluster.restarts and not cluster.workers and cluster.store_is_up)
        return bool(
            self._injector.active
            or self._workload.running
            or self._cancel_is_running
            or (restarting and cluster.restarts <= _RESTARTS_THAT_EARN_TIME and cluster.store_is_up and self._has_work)
        )

    @property
    def _has_work(self) -> bool:
        return not any(fault.variant == "terminate" for fault in self._outcome.as_run.faults)

    def _healthy_since(self) -> float:
        """Since when a worker has been able to make progress."""
        workers = [node for node in self._cluster.nodes if node.command == "worker"]
        starts = [node.connected_at or 0.0 for node in workers[: len(workers) - self._excess_restarts]]
        return max(self._injector.ended_at or 0.0, max(starts, default=0.0) + self._timing.warm_up)

    @property
    def _excess_restarts(self) -> int:
        return max(0, self._cluster.restarts - _RESTARTS_THAT_EARN_TIME)

    def _quiet_for(self, seconds: float, *, since_fault: bool = False) -> bool:
        since = self._healthy_since() if since_fault else max(self._healthy_since(), self._workload.progress_at)
        return not self._is_busy() and self._cluster.machine.now() > since + seconds

    async def _unless(self, condition: Callable[[], object], seconds: float, *, since_fault: bool = False) -> bool:
        """Whether so long passed with no progress, and without the condition."""
        await self._cluster.until(
            lambda: self.is_broken() or condition() or self._quiet_for(seconds, since_fault=since_fault)
        )
        return not (self.is_broken() or condition())

    async def _expect(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether it comes in time. A slow start and a worker that still wants the CPU both earn more time."""
        if await self._unless(condition, seconds + self._cluster.slowest_start):
            await self._cluster.until_calm(self._timing.margin)
        return not await self._unless(condition, seconds)

    async def _jobs_conclude(self, seconds: float, *, surely: bool = False) -> bool:
        """Also true once a rule is broken."""

        def concluded() -> bool:
            return not (self._owed() or self._is_busy())

        while True:
            limit = seconds + self._timing.backoff * (1 + surely) + DELAY * self._scenario.delayed
            if await self._expect(concluded, limit) if surely else not await self._unless(concluded, limit):
                return True
            for name in self._owed():
                await self._workload.read_state(name)
            if self._quiet_for(limit):
                break
        return not self._owed() or (surely and all(map(self._may_have_ended, self._owed())))

    def _may_have_ended(self, name: str) -> bool:
        """Whether it may have ended in a way that we cannot see.

        An attempt that we never saw is an excuse only for a job that was going to fail anyway.
        """
        job = self._workload.jobs[name]
        if job.cancel_tried and job.reading is None:
            return True
        return job.may_have_used_its_retries(unseen=job.faults if self._scenario.failures is None else 0)

    async def _probe(self) -> float:
        """See whether a worker takes a new job, and give the time that it took."""
        timing, workload = self._timing, self._workload
        self._probed = True
        await self._cluster.until(lambda: self._cluster.workers, timing.reconnect)
        await workload.enqueue(PROBE)
        added_at = workload.progress_at

        def ran() -> bool:
            return bool(workload.jobs[PROBE].attempts)

        if await self._unless(ran, timing.reconnect / 2 + self._injector.downtime):
            self._on_suspicion()
        patience = max(timing.recovery + timing.margin, timing.reconnect) + 2 * self._injector.downtime
        self._outcome.exercised.add(WORKER_RECOVERS)
        workers = self._cluster.workers
        if not await self._expect(ran, patience) and workers and not any(worker.ended for worker in workers):
            worker = workers[0].name
            observed = f"it was still running after {patience:.0f} s, and had not taken {PROBE}"
            self._outcome.violation = Violation(WORKER_RECOVERS, f"{worker} runs {PROBE}, or exits", observed)
        return self._cluster.machine.now() - added_at

    async def _explain_missing(self, patience: float, attempts: dict[str, int]) -> None:
        """A job is missing, after so many attempts. Is it stranded until something else happens, or is it lost?"""
        cluster, workload, timing = self._cluster, self._workload, self._timing
        name = next(iter(self._missing))

        def moved() -> bool:
            return len(workload.jobs[name].attempts) > attempts[name]

        again = " again" * bool(attempts[name])
        expected = f"{name} runs{again} within {timing.recovery:g} s"
        await self._unless(moved, 0.5)
        if self._outcome.violation:
            return
        remedy = "another job was added"
        if not moved() and self._explains:
            # A worker that was cut off may still renew the job's lease, which then has all its time to run.
            lease = timing.recovery if self._was_cut_off or not self._outcome.injected else timing.brief_watch
            remedy = "a restart"
            for worker in cluster.workers:
                cluster.log(worker.name, "process", "is restarted", f"after {patience:.0f} s")
                cluster.kill(worker)
            await self._try_a_new_worker(moved, lease)
            if not moved():
                for worker in cluster.workers:  # So that none takes a lock anew.
                    cluster.kill(worker)
                if locks := (await cluster.store.expire_locks())[:3]:
                    remedy = f"a restart and the expiry of {listed(locks)}"
                    cluster.log("store", "command", "expires its locks", ", ".join(locks))
                    await self._try_a_new_worker(moved, timing.brief_watch)
            if not moved():
                await workload.read_state(name)
        reading = workload.jobs[name].reading
        if moved() or reading == "archived":
            observed = f"it waited {patience:.0f} s, and {'ran' if moved() else 'was archived'} only after {remedy}"
            self._outcome.violation = Violation(NOT_STRANDED, expected, observed)
            return
        if not self._outcome.injected and workload.jobs[name].failures:
            expected = f"{name} is retried within {patience:.0f} s. If its back-off is longer, shorten that"
            is_slow = reading in ("retry", "scheduled") or workload.longest_gap > timing.longest_backoff / 4
            timing.backoff_is_too_long |= is_slow
        if timing.backoff_is_too_long and reading in (None, "retry", "scheduled"):
            self._outcome.doubt = f"a retry had not come after {patience:.0f} s. Shorten the queue's back-off"
            self._outcome.is_certain = True
            return
        self._missing[name] = "loses"
        observed = f"{name} never ran{again}" + ", even after a restart" * self._explains
        observed += f". It reads {reading}" if reading else ""
        self._outcome.violation = Violation(NOT_LOST, expected, observed)

    async def _try_a_new_worker(self, has_helped: Callable[[], bool], seconds: float) -> None:
        self._workload.count_fault()
        await self._cluster.start_worker()
        await self._expect(has_helped, seconds + self._timing.backoff + 0.5)

    def _lease_may_end(self) -> bool:
        faults = self._outcome.trial.faults
        return bool(self._workload.jobs) and (not faults or any(fault.kind != "hold" for fault in faults))

    async def _reads_as_ended(self) -> bool:
        """Where leases are long, the queue's word that its jobs have ended saves waiting for one."""
        workload = self._workload
        if not self._timing.is_slow or (self._scenario.name == "succeeds" and not self._outcome.trial.faults):
            return False
        for name in [name for name in workload.jobs if name != PROBE]:
            await workload.read_state(name)
            if workload.jobs[name].reading in (None, *WAITING_STATES):
                return False
        return True

    def _effect(self, name: str, job: JobRecord) -> Effect:
        if name in self._missing:
            return self._missing[name]
        if job.overlapped:
            return "overlaps"
        if job.deliveries > 1:
            return "repeats"
        if job.accepted and job.exempt and not job.concluded:
            return "loses"
        return (
            "survives"
            if job.successes or job.failures > job.retries or not job.accepted or job.cancel_tried
            else "archives"
        )


def _repeats(name: str, job: JobRecord) -> tuple[str, str]:
    allowed = "one delivery" if job.allowed_deliveries == 1 else f"at most {job.allowed_deliveries} deliveries"
    return f"{name} has {allowed}", f"it had {job.deliveries}, in {len(job.attempts)} attempts"


_WORDS: dict[object, Callable[[str, JobRecord], tuple[str, str]]] = {
    REPEATS_BOUNDED: _repeats,
    CANCEL_IS_FINAL: lambda name, _: (f"{name} does not start after cancel exits 0", "it started"),
    SUCCESS_IS_FINAL: lambda name, _: (f"{name} does not read archived, as its newest attempt succeeded", "it does"),
}
"""What was expected and what was observed, for each rule that a record can break."""
