"""The rows of a table with a column for each report, for the terminal, Markdown and HTML alike."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...model import CHOICES, RULES
from ..report import Report
from ..wording import rule_outcomes, target_title


@dataclass(frozen=True)
class Row:
    name: str
    cells: list[str | None]
    differs: bool
    says_something: bool
    """False for a rule that applies to no target, and for a choice that is assumed of them all."""


def titles(reports: Sequence[Report]) -> list[str]:
    """Each target with its release. Those that would read the same are numbered by their place."""
    names = list(map(target_title, reports))
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def rule_rows(reports: Sequence[Report]) -> list[Row]:
    outcomes = list(map(rule_outcomes, reports))

    def row(rule: str) -> Row:
        cells = [each.get(rule) for each in outcomes]
        distinct = {cell or "not_applicable" for cell in cells}
        return Row(rule, cells, len(distinct) > 1, distinct != {"not_applicable"})

    return list(map(row, dict.fromkeys((*RULES, *(rule for each in outcomes for rule in each)))))


def choice_rows(reports: Sequence[Report]) -> list[Row]:
    """A choice differs only where two targets have a value for it. One that is not shown may well be the same."""

    def row(name: str) -> Row:
        cells = [report.choices.get(name) for report in reports]
        is_known = any(name in each.choices and each.choice_basis.get(name) != "assumed" for each in reports)
        return Row(name, cells, len(set(cells) - {None}) > 1, is_known)

    return list(map(row, CHOICES))
