"""A report as test cases, for pytest and for JUnit files: one for each rule, and one for coverage."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..report import Failure, Report
from ..wording import (
    additions_text,
    combinations_text,
    coverage_text,
    failure_text,
    missed_texts,
    plain,
    rules_that_apply,
)

COVERAGE = "coverage"

Result = Literal["passed", "failed", "known", "skipped", "inconclusive"]


@dataclass(frozen=True)
class Case:
    name: str
    result: Result
    summary: str = ""
    details: str = ""
    warnings: tuple[str, ...] = ()


def cases(report: Report) -> dict[str, Case]:
    """Unless the verdict is `pass`, some case is failed or inconclusive."""
    return {case.name: case for case in (*_rule_cases(report), _coverage_case(report))}


def _rule_cases(report: Report) -> Iterator[Case]:
    seed = "" if report.seed is None else f"\n  seed      {report.seed}"
    for rule in {**report.rules, **report.outdated}:
        failures = [failure for failure in report.failures if rule in (failure.rule, *failure.symptoms)]
        new = [failure for failure in failures if not failure.known]
        if new:
            yield Case(rule, "failed", plain(new[0].message), _failures_text(new) + seed)
        elif rule in report.outdated:
            yield Case(rule, "failed", plain(report.outdated[rule]), plain(report.outdated[rule]))
        elif failures:
            reasons = "; ".join(dict.fromkeys(str(failure.known) for failure in failures))
            yield Case(rule, "known", plain(f"known failure: {reasons}"), _failures_text(failures))
        elif report.rules[rule] == "pass":
            yield Case(rule, "passed")
        elif report.rules[rule] == "not_applicable":
            reason = report.not_applicable.get(rule)
            yield Case(rule, "skipped", plain(f"not applicable: {reason}") if reason else "not applicable")
        elif report.verdict == "inconclusive":
            yield Case(rule, "inconclusive", "not exercised", _not_exercised_text(rule, report))
        else:
            yield Case(rule, "skipped", "not exercised")


def _coverage_case(report: Report) -> Case:
    summary = f"{rules_that_apply(report)}; covered {coverage_text(report.coverage)}"
    summary += f"; {combinations_text(report)}" * bool(report.combinations)
    missed = [f"MISSED {text}" for text in missed_texts(report.missed)]
    additions = [f"to test more rules, serve {additions_text(report)}"] * bool(report.additions)
    details = [*report.notes, *(missed or (f"missed  {row}" for row in report.coverage.missed)), *additions]
    result = "inconclusive" if report.verdict == "inconclusive" else "skipped" if report.coverage.missed else "passed"
    return Case(COVERAGE, result, plain(summary), plain("\n".join(details)), tuple(map(plain, report.warnings)))


def _failures_text(failures: list[Failure]) -> str:
    return "\n\n".join(map(failure_text, failures))


def _not_exercised_text(rule: str, report: Report) -> str:
    missed = missed_texts(each for each in report.missed if each.rule == rule)
    return "\n".join([f"nothing in this run tested {rule}", *(f"MISSED {text}" for text in missed)])
