"""One crash test: running the planned trials, confirming each failure by replay, and keeping the account."""

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

from ...model.core.transitions import Rule
from ...model.delivery import NOT_LOST, NOT_STRANDED, REPEATS_BOUNDED
from ..report import Failure
from . import narration, witness
from .account import IRREGULAR, NO_TIME, Account, Key
from .execution import Execution, Lab
from .outcome import Outcome
from .points import Traffic
from .report import CrashProgress
from .scheduler import Rank, Scheduler
from .trial import Trial

_TRIES = 3
"""For a trial whose point did not come, or that something else spoilt."""
_MOST_REPLAYS = 6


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
        self.confirmations = 2
        """How many replays must show the first failure of a rule. A later one needs only one."""
        self._tries: dict[Trial, asyncio.Task[None]] = {}
        self._extras = Counter[str]()
        self._first_runs: dict[Trial, Execution] = {}
        self._confirming: dict[Key, asyncio.Lock] = {}
        self._failed: set[Trial] = set()
        self._suspects: set[Trial] = set()
        self._replayed_early: set[tuple[str, str]] = set()

    def submit(self, trial: Trial, rank: Rank, *, optional: bool = False) -> None:
        if trial not in self._tries:
            self._account.planned.append(trial)
            if rank == Rank.EXTRA:
                self._account.left_out[trial] = NO_TIME
                self._extras[trial.kind] += 1  # The kinds of fault take turns.
            self._first_runs[trial] = Execution(self._lab, trial)
            order = self._extras[trial.kind] if rank == Rank.EXTRA else 0
            trying = self._try(trial, rank, order, optional or rank == Rank.EXTRA)
            self._tries[trial] = self._tasks.create_task(trying)

    async def observe(
        self, trial: Trial, rank: Rank, runs: int = 2, on_first_attempt: Callable[[list[Traffic]], None] | None = None
    ) -> list[Traffic]:
        self.submit(trial, rank)
        executions = [self._first_runs[trial], *(Execution(self._lab, trial, watch=False) for _ in range(runs - 1))]
        for execution in executions[1:]:
            self._tasks.create_task(self._run(execution, rank))
        if on_first_attempt:
            on_first_attempt([traffic for execution in executions if (traffic := await execution.first_requests)])
        seen = [traffic for execution in executions if (traffic := await execution.traffic)]
        if len(seen) < runs:
            await self._tries[trial]
        if len(seen) < runs and trial not in self._failed and trial not in self._account.doubts:
            for _ in range(runs - len(seen) + 1):
                await self._run(execution := Execution(self._lab, trial, watch=False), rank)
                seen += filter(None, [execution.traffic.result()])
            if len(seen) < runs:
                self._account.judged.pop(trial, None)
                self._account.doubts.setdefault(trial, "its jobs did not end, so its fault points are unknown")
        return seen[:runs] if len(seen) >= runs else []

    async def _run(self, execution: Execution, rank: Rank, order: int = 0) -> Outcome | None:
        outcome = await self.scheduler.run(execution, rank, order)
        self._account.runs += outcome is not None
        return outcome

    async def _try(self, trial: Trial, rank: Rank, order: int, optional: bool) -> None:
        account, execution = self._account, self._first_runs[trial]
        replays: list[asyncio.Task[Outcome | None]] = []
        doubt = ""
        takes_two_leases = [fault.kind for fault in trial.faults] == ["kill", "kill"] and rank != Rank.EXTRA
        if rank == Rank.REPLAY or (takes_two_leases and self._lab.timing.is_slow):
            replays.append(self._replay(trial))
        try:
            for _ in range(_TRIES):
                execution.on_suspicion = partial(self._replay_early, execution.outcome, replays)
                if not (outcome := await self._run(execution, rank, order)):
                    return
                if outcome.violation:
                    account.left_out.pop(trial, None)
                    if await self._confirm(outcome, replays):
                        self._failed.add(trial)
                    else:
                        outcome.effect = "survives"
                elif outcome.doubt and outcome.is_certain:
                    doubt = outcome.doubt
                    break
                elif outcome.doubt or not outcome.reached:
                    doubt, execution = outcome.doubt, Execution(self._lab, trial)
                    point = trial.faults[outcome.injected].point if not outcome.reached else None
                    optional = optional or bool(point and point.label in self._lab.periodic)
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

    def _replay_early(self, outcome: Outcome, replays: list[asyncio.Task[Outcome | None]]) -> None:
        """Something is overdue. The replays start now, so that their waits overlap the one that is under way."""
        trial = outcome.trial
        self._suspects.add(trial)
        if outcome.reached and (trial.kind, trial.where) not in self._replayed_early:
            self._replayed_early.add((trial.kind, trial.where))
            replays += [self._replay(trial) for _ in range(self._confirmations_for(outcome) - len(replays))]

    def _confirmations_for(self, outcome: Outcome) -> int:
        rules = {failure.rule for failure in self._account.failures.values()}
        is_likely = outcome.is_certain or (outcome.violation.rule.id in rules if outcome.violation else bool(rules))
        return max(min(self.confirmations, 1) if is_likely else self.confirmations, bool(outcome.doubt))

    def _replay(self, trial: Trial) -> asyncio.Task[Outcome | None]:
        return self._tasks.create_task(self._run(Execution(self._lab, trial, explains=False), Rank.REPLAY))

    async def _confirm(self, outcome: Outcome, replays: list[asyncio.Task[Outcome | None]]) -> bool:
        """Whether the failure is real. A busy machine can expire a lease, so only replays can tell."""
        assert outcome.violation
        account, trial, rule = self._account, outcome.trial, outcome.violation.rule
        key = (rule.id, outcome.as_run.kind, outcome.as_run.where)
        if trial.faults and await self._fails_with_no_fault(trial, rule):
            return True
        async with self._confirming.setdefault(key, asyncio.Lock()):
            if key in account.failures:
                return True
            while replays and not outcome.reached:  # A failure is replayed as it will be reported.
                replays.pop().cancel()
            shown: list[Outcome] = []
            doubt = outcome.doubt
            clean = made = 0
            needed = self._confirmations_for(outcome)
            is_slow = self._lab.timing.is_slow
            while len(shown) < needed and made < _MOST_REPLAYS and (shown or clean < _TRIES or is_slow):
                all_at_once = is_slow and made > len(shown)  # One by one, each would wait for a lease.
                wanted = _MOST_REPLAYS - made if all_at_once else needed - len(shown)
                replays += [self._replay(outcome.as_run) for _ in range(wanted - len(replays))]
                replay = await replays.pop(0)
                made += 1
                if replay and replay.violation and not replay.doubt:
                    shown.append(replay)
                elif replay and replay.doubt:
                    doubt = replay.doubt
                if replay and replay.reached and not replay.violation and not replay.doubt:
                    clean += 1
                    needed += clean == 1 and rule is REPEATS_BOUNDED  # A slow worker also repeats a job now and then.
            if len(shown) >= needed:
                self._add_failure(failure_of(_best(outcome, shown), self._lab.deployment.name, len(shown), made))
                return True
        seen = f"{rule.id} was broken once, and in {len(shown)} of {made} replays"
        if shown or clean < _TRIES:
            account.doubts[trial] = doubt or seen
        else:
            account.notes.append(f"{trial}: {seen}, so it does not count")
        return False

    async def _fails_with_no_fault(self, trial: Trial, rule: Rule) -> bool:
        """If so, every fault would show the same failure again."""
        for plain in [each for each in self._tries if not each.faults]:
            if plain.scenario.name in ("succeeds", trial.scenario.name):
                if rule is REPEATS_BOUNDED or plain in self._suspects:
                    await self._tries[plain]
                if (rule.id, "none", plain.scenario.name) in self._account.failures:
                    return True
        return False

    def _add_failure(self, failure: Failure) -> None:
        header, _ = witness.parts_of(failure)
        key = (header.rule, header.fault, header.at)
        if key not in self._account.failures:
            self._account.failures[key] = failure
            self._on_failure(failure)

    def _report_progress(self) -> None:
        account = self._account
        planned = len(account.planned) - len(account.left_out)
        self._on_progress(CrashProgress(len(account.judged) + len(account.doubts), planned, len(account.failures)))


def _best(first: Outcome, replays: list[Outcome]) -> Outcome:
    """The run to show. Only the first tries a restart, and so tells a stranded job from a lost one."""

    def rule_of(outcome: Outcome) -> Rule | None:
        rule = outcome.violation and outcome.violation.rule
        return NOT_LOST if rule is NOT_STRANDED else rule

    is_borne_out = rule_of(first) in map(rule_of, replays) and not first.doubt
    return first if is_borne_out or not replays else replays[0]


def failure_of(outcome: Outcome, deployment: str, reproduced: int, replays: int) -> Failure:
    assert outcome.violation
    violation, trial = outcome.violation, outcome.as_run
    header = witness.Header(witness.VERSION, deployment, violation.rule.id, trial.kind, trial.where, trial)
    return Failure(
        rule=violation.rule.id,
        message=violation.rule.text,
        expected=violation.expected,
        observed=violation.observed,
        steps=narration.steps(outcome.events),
        history=witness.history_of(header, narration.relevant(outcome.events)),
        row=str(trial),
        reproduced=reproduced,
        replays=replays,
    )
