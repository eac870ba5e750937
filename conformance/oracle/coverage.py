"""What a target has been seen to do right: the transitions covered, and the rules put to the test."""

from collections.abc import Collection

from ...model import RULES, TRANSITIONS, Choices, Hello, Rule, Transition, left_out
from ...model.core.state import workers
from ...model.features import observations
from ..report import Coverage, RuleVerdict
from .oracle import Oracle


class CoverageTracker:
    def __init__(self, hello: Hello, choices: Choices) -> None:
        self._hello = hello
        self._features = hello.features() | ({"prefetch"} if choices["prefetch"] == "on" else set[str]())
        self.transitions: set[Transition] = set()
        self._fields: set[str] = set()
        self._untested = {rule for rule in RULES.values() if rule.tested_by and self._applies(rule)}
        self._tested: set[Rule] = set()

    @property
    def has_untested_rules(self) -> bool:
        return bool(self._untested)

    def note_rest(self, oracle: Oracle) -> None:
        """The queue is at rest, so a rule that holds something back in every possible state has been kept."""
        for rule in tuple(self._untested):
            if (tests := rule.tested_by) and all(any(map(tests, workers(state))) for state in oracle.state_set.states):
                self._untested.discard(rule)
                self._tested.add(rule)

    def note_end(self, oracle: Oracle) -> None:
        self.transitions.update(oracle.state_set.certainly_took())
        self._fields |= oracle.fields_read

    def missing(self, choices: Choices) -> list[Transition]:
        excluded = left_out(self._hello, choices)
        return [
            transition
            for transition in TRANSITIONS
            if transition not in excluded and transition not in self.transitions
        ]

    def coverage(self, choices: Choices) -> Coverage:
        excluded = left_out(self._hello, choices)
        taken = [
            transition.id for transition in TRANSITIONS if transition not in excluded and transition in self.transitions
        ]
        missed = [transition.id for transition in self.missing(choices)]
        reasons = {transition.id: reason for transition, reason in excluded.items()}
        return Coverage(
            covered=len(taken), total=len(taken) + len(missed), taken=taken, missed=missed, left_out=reasons
        )

    def verdicts(self, choices: Choices, broken: Collection[str]) -> dict[str, RuleVerdict]:
        excluded = left_out(self._hello, choices)
        read = {observations.READINGS[field].rule for field in self._fields}
        unread = {reading.rule for reading in observations.READINGS.values()} - read
        passed = ({transition.rule for transition in self.transitions} | self._tested | read) - unread
        applicable = (
            {transition.rule for transition in TRANSITIONS if transition not in excluded} | self._untested
        ) - unread
        if "observe" in self._features and not self._fields:
            applicable |= unread

        def verdict(rule: Rule) -> RuleVerdict:
            if rule.id in broken:
                return "fail"
            return "pass" if rule in passed else "not_exercised" if rule in applicable else "not_applicable"

        return {name: verdict(rule) for name, rule in RULES.items()}

    def _applies(self, rule: Rule) -> bool:
        return self._features.issuperset(rule.needs)
