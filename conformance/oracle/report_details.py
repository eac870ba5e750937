"""The parts of a report that say how much its verdict is worth."""

from collections.abc import Collection

from ...model import TRANSITIONS, Choices, Hello
from ..report import Line, Report
from .adapter_warnings import hello_warnings, observe_warnings
from .applicability import reasons
from .choice_learning import basis_of_choices


def add_details(
    report: Report,
    answer: Line,
    hello: Hello,
    choices: Choices,
    observed_keys: Collection[str] = (),
    recorded: Collection[str] = (),
) -> Report:
    """`answer` is the return of `hello`. `recorded` names choices that were taken from a history."""
    skipped = (rule for rule, verdict in report.rules.items() if verdict == "not_applicable")
    report.not_applicable = reasons(skipped, hello, choices)
    report.choice_basis = basis_of_choices(report.choices, hello, recorded)
    report.coverage.assumed = assumed_transitions(report)
    report.warnings = [*hello_warnings(answer, hello), *observe_warnings(observed_keys)]
    report.notes += report.warnings
    return report


def assumed_transitions(report: Report) -> dict[str, str]:
    """The covered transitions that depend on a choice which the queue never showed, each with that choice."""
    taken = set(report.coverage.taken)
    return {
        transition.id: ", ".join(guesses)
        for transition in TRANSITIONS
        if transition.id in taken
        and (guesses := [f"{name}={value}" for name, value in transition.choices.items() if name not in report.choices])
    }
