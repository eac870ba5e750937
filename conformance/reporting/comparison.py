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
from ..wording import known_rules, rules_that_apply
from .saved_reports import check_histories, completed, saved_report
from .side_by_side import choice_rows, rule_rows, titles
from .tables import Cells, escaped, markdown_table, text_table

_MARKS = {"pass": "pass", "fail": "FAIL", "known": "known", "not_exercised": "?", "not_applicable": "-", None: "-"}
_DIFFERS = "<- differs"
_LEGEND = (
    "A dash is a rule that does not apply, or a choice that nothing showed. ? is a rule that was not exercised.\n"
    "A choice was observed, unless it is marked as declared by the adapter or as assumed by the checker."
)
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


class Comparison(msgspec.Struct, kw_only=True):
    """Each list has an entry for each of `targets`."""

    verdict: Verdict
    """The worst of them."""
    targets: list[str]
    rules: dict[str, list[RuleVerdict | None]]
    choices: dict[str, list[str | None]]
    reports: list[Report]
    differing: list[str] = []
    """The rules and choices on which they are not all alike."""

    def text(self) -> str:
        heads = [*titles(self.reports), ""]
        lines = [*self._summary()]
        for section, rows in (("RULE", self._rules()), ("CHOICE", self._choices())):
            lines += [["", *("" for _ in heads)], [section, *heads], *rows] if rows else []
        return f"{text_table(['', *heads], lines)}\n\n{_LEGEND}"

    def markdown(self) -> str:
        heads = [*map(escaped, titles(self.reports)), ""]

        def table(first: str, rows: list[Cells], name: Callable[[str], str]) -> str:
            styled = {"FAIL": "**FAIL**", _DIFFERS: "**differs**"}
            body = [[name(row), *(styled.get(cell) or escaped(cell) for cell in cells)] for row, *cells in rows]
            width = len(heads) + any(row[-1] for row in rows)
            return markdown_table([first, *heads][:width], [row[:width] for row in body])

        tables = (
            table("", self._summary(), str),
            table("rule", self._rules(), lambda rule: f"`{rule}`" if rule in RULES else escaped(rule)),
            table("choice", self._choices(), lambda name: f"{CHOICES[name].question} (`{name}`)"),
        )
        return "\n\n".join((*tables, _LEGEND))

    def _summary(self) -> list[Cells]:
        def verdict(report: Report) -> str:
            return f"{report.verdict}, {len(known)} known" if (known := known_rules(report)) else report.verdict

        return [
            ["verdict", *map(verdict, self.reports), ""],
            ["rules that apply", *(rules_that_apply(each).removesuffix(" rules apply") for each in self.reports), ""],
            ["transitions", *(f"{each.coverage.covered} of {each.coverage.total}" for each in self.reports), ""],
        ]

    def _rules(self) -> list[Cells]:
        return [
            [row.name, *(_MARKS[cell] for cell in row.cells), _DIFFERS * row.differs]
            for row in rule_rows(self.reports)
            if row.says_something
        ]

    def _choices(self) -> list[Cells]:
        def cell(report: Report, name: str) -> str:
            basis = report.choice_basis.get(name, "observed")
            return "-" if name not in report.choices else report.choices[name] + f" ({basis})" * (basis != "observed")

        return [
            [row.name, *(cell(report, row.name) for report in self.reports), _DIFFERS * row.differs]
            for row in choice_rows(self.reports)
            if row.says_something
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
        return list(map(completed, reports))


def _side_by_side(reports: Sequence[Report]) -> Comparison:
    if not reports:
        raise InputError("there is nothing to compare")
    rules, choices = rule_rows(reports), choice_rows(reports)
    return Comparison(
        verdict=next(worst for worst in _WORST_FIRST if any(report.verdict == worst for report in reports)),
        targets=[report.target for report in reports],
        rules={row.name: [report.rules.get(row.name) for report in reports] for row in rules},
        choices={row.name: row.cells for row in choices},
        differing=[row.name for row in (*rules, *choices) if row.differs],
        reports=list(reports),
    )
