"""One crash test: running the planned trials, confirming each failure by replay, and keeping the account."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ...model.core.transitions import Rule
from ..report import Failure
from . import narration, witness
from .execution import Execution, Lab
from .outcome import Effect, Outcome
from .points import Traffic
from .report import CrashProgress
from .scheduler import Rank, Scheduler
from .trial import Trial

_TRIES = 3
"""For a trial whose point did not come, or that something else spoilt."""
_CONFIRMATIONS = 2
_MOST_REPLAYS = 6

Key = tuple[str, str, str]
"""A failure is a rule, a kind of fault and a point."""


@dataclass
class Account:
    runs: int = 0
    planned: list[Trial] = field(default_factory=list[Trial])
    judged: dict[Trial, Effect] = field(default_factory=dict[Trial, Effect])
    left_out: dict[Trial, str] = field(default_factory=dict[Trial, str])
    """Trials that the verdict does not need, each with the reason that it was not judged."""
    doubts: dict[Trial, str] = field(default_factory=dict[Trial, str])
    exercised: set[Rule] = field(default_factory=set[Rule])
    failures: dict[Key, Failure] = field(default_factory=dict[Key, Failure])
    notes: list[str] = field(default_factory=list[str])

    def effects(self) -> dict[str, dict[Effect, int]]:
        by_kind: dict[str, Counter[Effect]] = {}
        for trial, effect in self.judged.items():
            if trial.faults and trial.scenario.jobs:
                by_kind.setdefault(trial.kind, Counter())[effect] += 1
        return {kind: dict(counts) for kind, counts in by_kind.items()}


NO_TIME = "there was no time to spare"
IRREGULAR = "its point does not come in every run"


class Campaign:
    def __init__(
        self,
        lab: Lab,
        tasks: asyncio.TaskGroup,
        account: Account,
        on_failure: Callable[[Failure], None],
        on_progress: Callable[[CrashProgress], None],
    ) -> None:
        self._lab, self._tasks, self._account = lab, tasks, account
        self._on_failure, self._on_progress = on_failure, on_progress
        self.scheduler = Scheduler(lab)
        self._ranks: dict[Trial, Rank] = {}
        self._first_runs: dict[Trial, Execution] = {}
        self._confirming: dict[Key, asyncio.Lock] = {}
        self._replayed_early: set[tuple[str, str]] = set()

    def submit(self, trial: Trial, rank: Rank, *, optional: bool = False) -> None:
        if trial not in self._ranks:
            self._ranks[trial] = rank
            self._account.planned.append(trial)
            if rank == Rank.EXTRA:
                self._account.left_out[trial] = NO_TIME
            self._first_runs[trial] = Execution(self._lab, trial)
            self._tasks.create_task(self._try(trial, rank, optional or rank == Rank.EXTRA))

    async def observe(self, trial: Trial, rank: Rank, runs: int = 2) -> list[Traffic]:
        self.submit(trial, rank)
        executions = [self._first_runs[trial], *(Execution(self._lab, trial, watch=False) for _ in range(runs - 1))]
        for execution in executions[1:]:
            self._tasks.create_task(self._run(execution, rank))
        traffic = [await execution.traffic for execution in executions]
        seen = [each for each in traffic if each]
        return (seen * runs)[:runs]

    async def _run(self, execution: Execution, rank: Rank) -> Outcome | None:
        same_kind = sum(other.kind == execution.trial.kind for other in self._ranks) if rank == Rank.EXTRA else 0
        outcome = await self.scheduler.run(execution, rank, same_kind)
        self._account.runs += outcome is not None
        return outcome

    async def _try(self, trial: Trial, rank: Rank, optional: bool) -> None:
        account, execution = self._account, self._first_runs[trial]
        replays: list[asyncio.Task[Outcome | None]] = []
        doubt = ""
        try:
            for _ in range(_TRIES):
                execution.on_suspicion = lambda: self._replay_early(trial, replays)
                if not (outcome := await self._run(execution, rank)):
                    return
                if outcome.violation and not await self._confirm(outcome, replays):
                    outcome.effect = "survives"
                elif not outcome.violation and (outcome.doubt or not outcome.reached):
                    doubt, execution = outcome.doubt, Execution(self._lab, trial)
                    if optional and not doubt:
                        break
                    continue
                account.left_out.pop(trial, None)
                if trial not in account.doubts:
                    account.judged[trial] = outcome.effect
                    account.exercised |= outcome.exercised
                return
            if optional and not doubt:
                account.left_out[trial] = IRREGULAR
            else:
                account.left_out.pop(trial, None)
                account.doubts[trial] = doubt or f"its point never came, in {_TRIES} runs"
        finally:
            for replay in replays:
                replay.cancel()
            self._report_progress()

    def _replay_early(self, trial: Trial, replays: "list[asyncio.Task[Outcome | None]]") -> None:
        """Something is overdue. The replays start now, so that their waits overlap the one that is under way."""
        if not replays and (trial.kind, trial.where) not in self._replayed_early:
            self._replayed_early.add((trial.kind, trial.where))
            replays += [self._replay(trial) for _ in range(1 if self._account.failures else _CONFIRMATIONS)]

    def _replay(self, trial: Trial) -> "asyncio.Task[Outcome | None]":
        return self._tasks.create_task(self._run(Execution(self._lab, trial), Rank.REPLAY))

    async def _confirm(self, outcome: Outcome, replays: "list[asyncio.Task[Outcome | None]]") -> bool:
        """Whether the failure is real. A busy machine can expire a lease, so only replays can tell."""
        assert outcome.violation
        account, trial, rule = self._account, outcome.trial, outcome.violation.rule
        struck = trial if outcome.reached else Trial(trial.scenario)
        key = (rule.id, struck.kind, struck.where)
        async with self._confirming.setdefault(key, asyncio.Lock()):
            if key in account.failures or (rule.id, "none", trial.scenario.name) in account.failures:
                return True
            shown: list[Outcome] = []
            clean = made = 0
            needed = 1 if any(known[0] == rule.id for known in account.failures) else _CONFIRMATIONS
            while len(shown) < needed and made < _MOST_REPLAYS and (shown or clean < _TRIES):
                replays += [self._replay(trial) for _ in range(needed - len(shown) - len(replays))]
                replay = await replays.pop(0)
                made += 1
                if replay and replay.violation and not replay.doubt:
                    shown.append(replay)
                elif replay and replay.doubt:
                    outcome.doubt = replay.doubt
                clean += bool(replay and replay.reached and not replay.violation and not replay.doubt)
            if len(shown) >= needed:
                self._add_failure(key, shown, made)
                return True
        seen = f"{rule.id} was broken once, and in {len(shown)} of {made} replays"
        if shown or clean < _TRIES:
            account.doubts[trial] = outcome.doubt or seen
        else:
            account.notes.append(f"{trial}: {seen}, so it does not count")
        return False

    def _add_failure(self, key: Key, shown: list[Outcome], replays: int) -> None:
        best = next((each for each in shown if each.violation and each.violation.rule.id == key[0]), shown[0])
        failure = failure_of(best, self._lab.deployment.name, len(shown), replays)
        key = (failure.rule, *key[1:])
        if key not in self._account.failures:
            self._account.failures[key] = failure
            self._on_failure(failure)

    def _report_progress(self) -> None:
        account = self._account
        planned = len(account.planned) - len(account.left_out)
        self._on_progress(CrashProgress(len(account.judged) + len(account.doubts), planned, len(account.failures)))


def failure_of(outcome: Outcome, deployment: str, reproduced: int, replays: int) -> Failure:
    assert outcome.violation
    violation = outcome.violation
    header = witness.Header(witness.VERSION, deployment, violation.rule.id, outcome.trial)
    return Failure(
        rule=violation.rule.id,
        message=violation.rule.text,
        expected=violation.expected,
        observed=violation.observed,
        steps=narration.steps(outcome.events),
        history=witness.history_of(header, narration.relevant(outcome.events)),
        row=str(outcome.trial),
        reproduced=reproduced,
        replays=replays,
    )
