"""Several queues side by side: which rules each keeps, and which choices each makes."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike

import msgspec

from ...model import CHOICES, RULES
from ..errors import InputError
from ..phases.campaign import Progress
from ..phases.check import check
from ..report import INTERRUPTED, Report, RuleVerdict, Verdict
from ..runner.connection import Target
from ..target import Command
from .saved_reports import check_histories, saved_report
from .tables import Cells, escaped, markdown_table, text_table

_MARKS = {"pass": "pass", "fail": "FAIL", "not_exercised": "?", "not_applicable": "-", None: "-"}
_LEGEND = "A dash is a rule that does not apply, or a choice that nothing showed. ? is a rule that was not exercised."
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


class Comparison(msgspec.Struct, kw_only=True):
    """Each list has an entry for each of `targets`."""

    verdict: Verdict
    """The worst of them."""
    targets: list[str]
    rules: dict[str, list[RuleVerdict | None]]
    choices: dict[str, list[str | None]]
    reports: list[Report]

    def text(self) -> str:
        lines = [*self._summary(), *self._section("RULE", self._rules()), *self._section("CHOICE", self._choices())]
        return f"{text_table(['', *self.targets], lines)}\n\n{_LEGEND}"

    def markdown(self) -> str:
        targets = list(map(escaped, self.targets))
        rules = [[f"`{rule}`" if rule in RULES else escaped(rule), *marks] for rule, *marks in self._rules()]
        choices = [[f"{CHOICES[name].question} (`{name}`)", *map(escaped, values)] for name, *values in self._choices()]
        tables = (
            markdown_table(["", *targets], self._summary()),
            markdown_table(["rule", *targets], [["**FAIL**" if c == "FAIL" else c for c in line] for line in rules]),
            markdown_table(["choice", *targets], choices),
        )
        return "\n\n".join((*tables, _LEGEND))

    def _summary(self) -> list[Cells]:
        return [
            ["verdict", *(report.verdict for report in self.reports)],
            ["transitions", *(f"{report.coverage.covered} of {report.coverage.total}" for report in self.reports)],
        ]

    def _section(self, title: str, lines: list[Cells]) -> list[Cells]:
        return [[""] * (1 + len(self.targets)), [title, *self.targets], *lines] if lines else []

    def _rules(self) -> list[Cells]:
        """A rule that applies to none of them says nothing."""
        told = {rule: each for rule, each in self.rules.items() if set(each) - {"not_applicable", None}}
        return [[rule, *(_MARKS[verdict] for verdict in verdicts)] for rule, verdicts in told.items()]

    def _choices(self) -> list[Cells]:
        """One that is never learnt says nothing unless some target declares another value."""
        return [
            [name, *(value or "-" for value in values)]
            for name, values in self.choices.items()
            if set(values) - {None, None if CHOICES[name].learnt else CHOICES[name].values[0]}
        ]


def compare(
    subjects: Iterable[Target | Report],
    *,
    seed: int | None = None,
    budget: float | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Comparison:
    """Check each target in turn, for `budget` seconds each. A report stands as it is. An interrupt skips the rest."""
    reports: list[Report] = []
    for subject in subjects:
        if isinstance(subject, Report):
            reports.append(subject)
            continue
        report = check(subject, seed=seed, budget=budget, on_progress=on_progress)
        if isinstance(subject, Command) and subject.name:
            report.target = subject.name
        reports.append(report)
        if INTERRUPTED in report.notes:
            break
    return _side_by_side(reports)


def read_reports(path: str | PathLike[str]) -> list[Report]:
    """What `--json` saved: the report of a check, or those of a comparison."""
    with saved_report(path) as fields:
        is_comparison = "reports" in fields
        reports = msgspec.convert(fields, Comparison).reports if is_comparison else [msgspec.convert(fields, Report)]
        for report in reports:
            check_histories(report)
        return reports


def _side_by_side(reports: Sequence[Report]) -> Comparison:
    if not reports:
        raise InputError("there is nothing to compare")
    rules = dict.fromkeys((*RULES, *(rule for report in reports for rule in report.rules)))
    return Comparison(
        verdict=next(worst for worst in _WORST_FIRST if any(report.verdict == worst for report in reports)),
        targets=[report.target for report in reports],
        rules={rule: [report.rules.get(rule) for report in reports] for rule in rules},
        choices={name: [report.choices.get(name) for report in reports] for name in CHOICES},
        reports=list(reports),
    )
