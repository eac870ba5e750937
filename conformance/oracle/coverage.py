"""What a target has been seen to do right: the transitions covered, and the rules put to the test."""

from collections.abc import Collection

from ...model import RULES, TRANSITIONS, Choices, Hello, Rule, Transition, left_out
from ...model.features import observations
from ..report import Coverage, RuleVerdict
from .oracle import Oracle
from .rule_exercise import RuleExercise


class CoverageTracker:
    def __init__(self, hello: Hello, choices: Choices) -> None:
        self._hello = hello
        self._features = hello.features() | ({"prefetch"} if choices["prefetch"] == "on" else set[str]())
        self.transitions: set[Transition] = set()
        self.exercise = RuleExercise(self._features)
        """Give it to each oracle whose lines count."""
        self._fields: set[str] = set()

    def note_end(self, oracle: Oracle) -> None:
        self.transitions.update(oracle.state_set.certainly_took())
        self._fields |= oracle.fields_read

    def missing(self, choices: Choices) -> list[Transition]:
        excluded = left_out(self._hello, choices)
        return [each for each in TRANSITIONS if each not in excluded and each not in self.transitions]

    def coverage(self, choices: Choices) -> Coverage:
        excluded = left_out(self._hello, choices)
        taken = [each.id for each in TRANSITIONS if each not in excluded and each in self.transitions]
        missed = [each.id for each in self.missing(choices)]
        reasons = {transition.id: reason for transition, reason in excluded.items()}
        return Coverage(
            covered=len(taken), total=len(taken) + len(missed), taken=taken, missed=missed, left_out=reasons
        )

    def verdicts(self, choices: Choices, broken: Collection[str]) -> dict[str, RuleVerdict]:
        excluded, readings = left_out(self._hello, choices), observations.READINGS
        read = {readings[field].rule for field in self._fields}
        unread = {reading.rule for reading in readings.values()} - read
        applicable = {each.rule for each in TRANSITIONS if each not in excluded} | self.exercise.untested | read
        applicable |= {rule for rule in RULES.values() if rule.needs and self._features.issuperset(rule.needs)}
        if self._fields or "observe" not in self._features:
            applicable -= unread
        else:
            applicable |= unread
        passed = self.exercise.tested - unread

        def verdict(rule: Rule) -> RuleVerdict:
            if rule.id in broken:
                return "fail"
            return "pass" if rule in passed else "not_exercised" if rule in applicable else "not_applicable"

        return {name: verdict(rule) for name, rule in RULES.items()}
