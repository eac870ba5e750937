"""Holding one trial to the rules. Most are about what must happen in time, so judging is mostly waiting."""

from collections.abc import Callable
from typing import get_args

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
from .cluster import Cluster
from .faults import Injector
from .outcome import Effect, Outcome, Violation
from .timing import Timing
from .trial import DELAY, PROBE
from .workload import Workload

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
    ) -> None:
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
        if not self._outcome.injected and any(job.failures for job in self._workload.jobs.values()):
            patience = max(patience, timing.longest_backoff, 4 * self._workload.longest_gap)
        if await self._jobs_conclude(patience, surely=True):
            return not self.is_broken()
        await self._explain_missing(patience)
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

            if await self._unless(disturbed, timing.brief_watch, since_fault=False):
                if not fault_is_due() and (not self._lease_may_end() or await self._reads_as_ended()):
                    break
                if await self._unless(disturbed, timing.recovery + 0.5, since_fault=bool(self._outcome.trial.faults)):
                    break
        for name, job in list(workload.jobs.items()):
            if (job.succeeded_despite_late_ending or not self._outcome.trial.faults) and not self.is_broken():
                await workload.read_state(name, must_work=not self._outcome.trial.faults and not job.cancelled)

    def conclude(self) -> None:
        outcome, jobs = self._outcome, self._workload.jobs
        self.is_broken()
        effects: list[Effect] = [self._effect(name, job) for name, job in jobs.items() if name != PROBE]
        outcome.effect = next((effect for effect in reversed(get_args(Effect)) if effect in effects), "survives")
        for job in (job for name, job in jobs.items() if name != PROBE):
            outcome.exercised |= {REPEATS_BOUNDED} if job.attempts else set()
            outcome.exercised |= {NOT_LOST, NOT_STRANDED} if not job.exempt else set()
            outcome.exercised |= {CANCEL_IS_FINAL} if job.cancelled else set()
            outcome.exercised |= {SUCCESS_IS_FINAL} if job.succeeded_despite_late_ending and job.reading else set()
        delay = self._cluster.machine.longest_delay(self._cluster.began) + self._injector.longest_hold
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

        retried = any(job.attempts for job in self._workload.jobs.values())
        seconds += self._timing.backoff * (1 + surely) * retried + DELAY * self._scenario.delayed
        if await self._expect(concluded, seconds) if surely else not await self._unless(concluded, seconds):
            return True
        for name in self._owed():
            await self._workload.read_state(name)
        if self._workload.running or not self._quiet_for(seconds):
            return await self._jobs_conclude(seconds, surely=surely)
        return not self._owed() or (surely and all(map(self._may_be_spent, self._owed())))

    def _may_be_spent(self, name: str) -> bool:
        """An attempt that we never saw is an excuse only for a job that was going to fail anyway."""
        job = self._workload.jobs[name]
        return job.may_have_used_its_retries(unseen=job.faults if self._scenario.failures is None else 0)

    async def _probe(self) -> None:
        timing, workload = self._timing, self._workload
        self._probed = True
        await workload.enqueue(PROBE)

        def ran() -> bool:
            return bool(workload.jobs[PROBE].attempts)

        if await self._unless(ran, timing.reconnect / 2 + self._injector.downtime):
            self._on_suspicion()
        patience = max(timing.recovery + timing.margin, timing.reconnect) + 2 * self._injector.downtime
        self._outcome.exercised.add(WORKER_RECOVERS)
        if not await self._expect(ran, patience) and not self._excess_restarts and self._cluster.workers:
            worker = self._cluster.workers[0].name
            if self._cluster.restarts and self._cluster.workers[0].started_at > workload.progress_at:
                return  # It exited, which is allowed. It may have taken the job with it, which was another fault.
            observed = f"it was still running after {patience:.0f} s, and had not taken {PROBE}"
            self._outcome.violation = Violation(WORKER_RECOVERS, f"{worker} runs {PROBE}, or exits", observed)

    async def _explain_missing(self, patience: float) -> None:
        """A job is missing. Is its worker stuck, is it stranded until something else happens, or is it lost?"""
        cluster, workload, timing = self._cluster, self._workload, self._timing
        missing = [name for name in self._owed() if not self._may_be_spent(name)]
        name, before = missing[0], workload.jobs[missing[0]]
        self._missing = dict.fromkeys(missing, "strands")

        def moved() -> bool:
            return len(workload.jobs[name].attempts) > len(before.attempts)

        again = " again" * bool(before.attempts)
        expected = f"{name} runs{again} within {timing.recovery:g} s"
        if self._was_cut_off and not self._probed:
            await self._probe()
            await self._unless(moved, 0.5)
        if self._outcome.violation:
            return
        remedy = "another job was added"
        if not moved():
            remedy = "a restart"
            workload.count_fault()
            for worker in cluster.workers:
                cluster.log(worker.name, "process", "is restarted", f"after {patience:.0f} s")
                cluster.kill(worker)
            await cluster.start_worker()
            if not await self._expect(moved, timing.recovery + 0.5) and not self._outcome.violation:
                await workload.read_state(name)
        reading = workload.jobs[name].reading
        if moved() or reading == "archived":
            observed = f"it waited {patience:.0f} s, and {'ran' if moved() else 'was archived'} only after {remedy}"
            self._outcome.violation = Violation(NOT_STRANDED, expected, observed)
            return
        self._missing[name] = "loses"
        observed = f"{name} never ran{again}, even after a restart" + (f". It reads {reading}" if reading else "")
        self._outcome.violation = Violation(NOT_LOST, expected, observed)
        if not self._outcome.injected and before.failures:
            self._outcome.violation = Violation(NOT_LOST, f"{name} is retried within {patience:.0f} s", observed)
            if reading == "retry" or reading == "scheduled":
                self._outcome.doubt = f"a retry had not come after {patience:.0f} s. Shorten the queue's back-off"

    def _lease_may_end(self) -> bool:
        faults = self._outcome.trial.faults
        return bool(self._workload.jobs) and (not faults or any(fault.kind != "hold" for fault in faults))

    async def _reads_as_ended(self) -> bool:
        """Where leases are long, the queue's word that its jobs have ended saves waiting for one."""
        workload = self._workload
        if self._timing.recovery < 3 * self._timing.brief_watch or not self._outcome.trial.faults:
            return False
        for name in [name for name in workload.jobs if name != PROBE]:
            await workload.read_state(name)
            if workload.jobs[name].reading in (None, *WAITING_STATES):
                return False
        return True

    def _effect(self, name: str, job: JobRecord) -> Effect:
        if name in self._missing:
            return self._missing[name]
        if job.accepted and job.exempt and not job.concluded:
            return "loses"
        if job.overlapped:
            return "overlaps"
        if job.deliveries > 1:
            return "repeats"
        return (
            "survives"
            if job.successes or job.failures > job.retries or not job.accepted or job.cancelled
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
