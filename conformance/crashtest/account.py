"""The account of a crash test: what became of each trial, and the report that follows from it."""

from collections import Counter
from dataclasses import dataclass, field

from ...model.core.transitions import Rule
from ...model.delivery import CANCEL_IS_FINAL, DELIVERY_RULES, SUCCESS_IS_FINAL
from ..report import INTERRUPTED, Coverage, Failure, RuleVerdict
from ..wording import counted
from .deployment import Deployment
from .outcome import Effect
from .report import CrashReport
from .trial import Trial

NO_TIME = "there was no time to spare"
IRREGULAR = "its point does not come in every run"

_DOUBTS_SHOWN = 5
_NEEDS = {CANCEL_IS_FINAL: "cancel", SUCCESS_IS_FINAL: "state"}
"""The command without which a rule does not apply."""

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
    is_vacuous: bool = False

    def has_ruled_out(self, kind: str, where: str, *, is_whole: bool) -> bool:
        """Whether this run would have shown a failure of that kind of fault at that point."""
        trials = [trial for trial in self.planned if trial.kind == kind and where in ("", trial.where)]
        needed = [trial for trial in trials if trial not in self.left_out]
        if not trials:
            return is_whole
        return bool(needed) and all(trial in self.judged for trial in needed)

    def effects(self) -> dict[str, dict[Effect, int]]:
        by_kind: dict[str, Counter[Effect]] = {}
        for trial, effect in self.judged.items():
            if trial.faults and trial.scenario.jobs:
                by_kind.setdefault("+".join(fault.kind for fault in trial.faults), Counter())[effect] += 1
        return {kind: dict(counts) for kind, counts in by_kind.items()}

    def report(self, deployment: Deployment, seconds: float, cut_short: str, outdated: dict[str, str]) -> CrashReport:
        failures = list(self.failures.values())
        needed = [trial for trial in self.planned if trial not in self.left_out]
        missed = [trial for trial in needed if trial not in self.judged]
        is_unfinished = bool(missed or not needed or self.is_vacuous or cut_short == INTERRUPTED)
        notes = [cut_short] if cut_short and is_unfinished else []
        notes += [f"{trial}: {doubt}" for trial, doubt in self.doubts.items()][:_DOUBTS_SHOWN]
        notes += [*self.notes, *outdated.values()]
        if spare := sum(reason == NO_TIME for reason in self.left_out.values()):
            notes.append(f"{counted(spare, 'less likely trial')} did not run. Raise --budget to run more")
        lacking = {
            rule.id: f"the deployment has no {command} command"
            for rule, command in _NEEDS.items()
            if command not in deployment.commands
        }
        rules: dict[str, RuleVerdict] = {
            name: "not_applicable" if name in lacking else "pass" if rule in self.exercised else "not_exercised"
            for name, rule in DELIVERY_RULES.items()
        }
        for failure in failures:
            rules[failure.rule] = "fail"
        has_failed = outdated or not all(failure.known for failure in failures)
        return CrashReport(
            target=deployment.name,
            verdict="fail" if has_failed else "inconclusive" if is_unfinished else "pass",
            steps=self.runs,
            seconds=round(seconds, 3),
            coverage=Coverage(
                covered=len(needed) - len(missed),
                total=len(needed),
                taken=list(map(str, self.judged)),
                missed=list(map(str, missed)),
                left_out={str(trial): reason for trial, reason in self.left_out.items()},
                unit="trials",
            ),
            rules=rules,
            choices={},
            failures=failures,
            notes=notes,
            outdated=outdated,
            not_applicable=lacking,
            effects=self.effects(),
        )
