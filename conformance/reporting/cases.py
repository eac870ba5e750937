"""A report as test cases, for pytest and for JUnit files: one for each rule, and one for coverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..report import Failure, Report
from ..wording import plain, told

COVERAGE = "coverage"

Result = Literal["passed", "failed", "known", "skipped", "inconclusive"]


@dataclass(frozen=True)
class Case:
    name: str
    result: Result
    summary: str = ""
    details: str = ""


def cases(report: Report) -> dict[str, Case]:
    """Unless the verdict is `pass`, some case is failed or inconclusive."""
    return {case.name: case for case in (*_rule_cases(report), _coverage_case(report))}


def _rule_cases(report: Report) -> Iterator[Case]:
    seed = "" if report.seed is None else f"\n  seed      {report.seed}"
    for rule in {**report.rules, **report.outdated}:
        failures = [failure for failure in report.failures if failure.rule == rule]
        new = [failure for failure in failures if not failure.known]
        if new:
            yield Case(rule, "failed", plain(new[0].message), _told(new) + seed)
        elif rule in report.outdated:
            yield Case(rule, "failed", plain(report.outdated[rule]), plain(report.outdated[rule]))
        elif failures:
            reasons = "; ".join(dict.fromkeys(str(failure.known) for failure in failures))
            yield Case(rule, "known", plain(f"known failure: {reasons}"), _told(failures))
        elif report.rules[rule] == "pass":
            yield Case(rule, "passed")
        elif report.rules[rule] == "not_applicable":
            yield Case(rule, "skipped", "not applicable: the queue lacks what this rule is about")
        elif report.verdict == "inconclusive":
            yield Case(rule, "inconclusive", "not exercised", f"the run ended before {rule} was put to the test")
        else:
            yield Case(rule, "skipped", "not exercised")


def _coverage_case(report: Report) -> Case:
    covered = f"{report.coverage.covered} of {report.coverage.total} transitions covered"
    if report.verdict == "inconclusive":
        details = "\n".join([*report.notes, *(f"missed  {row}" for row in report.coverage.missed)])
        return Case(COVERAGE, "inconclusive", covered, plain(details))
    return Case(COVERAGE, "skipped" if report.coverage.missed else "passed", covered)


def _told(failures: list[Failure]) -> str:
    return "\n\n".join(map(told, failures))
