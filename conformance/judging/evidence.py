"""What a target has been seen to do right: the transitions covered, and the rules put to the test."""

from collections.abc import Collection

from ...model import ROWS, RULES, Choices, Hello, Row, Rule, left_out, readings
from ...model.state import workers
from ..report import Coverage, RuleVerdict
from .oracle import Oracle


class Evidence:
    def __init__(self, hello: Hello, choices: Choices) -> None:
        self._hello = hello
        self._features = hello.features() | ({"prefetch"} if choices["prefetch"] == "on" else set[str]())
        self.rows: set[Row] = set()
        self._fields: set[str] = set()
        self._untested = {rule for rule in RULES.values() if rule.tested_by and self._applies(rule)}
        self._tested: set[Rule] = set()

    @property
    def has_untested_rules(self) -> bool:
        return bool(self._untested)

    def note_rest(self, oracle: Oracle) -> None:
        """The queue is at rest, so a rule that holds something back in every possible state has been kept."""
        for rule in tuple(self._untested):
            if (tests := rule.tested_by) and all(any(map(tests, workers(state))) for state in oracle.worlds.states):
                self._untested.discard(rule)
                self._tested.add(rule)

    def note_end(self, oracle: Oracle) -> None:
        self.rows.update(oracle.worlds.certainly_took())
        self._fields |= oracle.fields_read

    def missing(self, choices: Choices) -> list[Row]:
        excluded = left_out(self._hello, choices)
        return [row for row in ROWS if row not in excluded and row not in self.rows]

    def coverage(self, choices: Choices) -> Coverage:
        excluded = left_out(self._hello, choices)
        taken = [row.id for row in ROWS if row not in excluded and row in self.rows]
        missed = [row.id for row in self.missing(choices)]
        reasons = {row.id: reason for row, reason in excluded.items()}
        return Coverage(
            covered=len(taken), total=len(taken) + len(missed), taken=taken, missed=missed, left_out=reasons
        )

    def verdicts(self, choices: Choices, broken: Collection[str]) -> dict[str, RuleVerdict]:
        excluded = left_out(self._hello, choices)
        read = {readings.READINGS[field].rule for field in self._fields}
        unread = {reading.rule for reading in readings.READINGS.values()} - read
        passed = ({row.rule for row in self.rows} | self._tested | read) - unread
        applicable = ({row.rule for row in ROWS if row not in excluded} | self._untested) - unread
        if "observe" in self._features and not self._fields:
            applicable |= unread

        def verdict(rule: Rule) -> RuleVerdict:
            if rule.id in broken:
                return "fail"
            return "pass" if rule in passed else "not_exercised" if rule in applicable else "not_applicable"

        return {name: verdict(rule) for name, rule in RULES.items()}

    def _applies(self, rule: Rule) -> bool:
        return self._features.issuperset(rule.needs)
