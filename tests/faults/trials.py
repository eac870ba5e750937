"""Putting a planted fault before the checker."""

from contextlib import closing
from itertools import chain, zip_longest

from queuespec.conformance import Failure, check
from queuespec.conformance.generators.tours import Planner
from queuespec.conformance.protocol.programs import programs_in
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link
from queuespec.conformance.runner.pipeline import run_planned


def rules_broken_on_tour(adapter):
    """The rule at which each failing tour ends. Nothing is shrunk, and no tour is left out for lack of time."""
    with closing(Link(adapter)) as link:
        planner = Planner(link.hello, link.choices.likeliest)
        further, pairs = planner.further_tours(), planner.pair_tours()  # Planned only as far as they are needed.
        for tour in filter(None, chain.from_iterable(zip_longest(further, further, pairs))):
            options = RunOptions(link.choices, most_states=500)
            driver = run_planned(link, tour.program, options, tour.unobserved_steps)
            if driver.violation:
                yield driver.violation.rule.id


def first_failure(adapter, **options) -> Failure | None:
    """Check until the first failure has been shrunk."""
    found = []

    def stop(failure):
        found.append(failure)
        raise KeyboardInterrupt

    check(adapter, on_failure=stop, **options)
    return found[0] if found else None


def removable_calls(adapter, failure: Failure) -> list:
    """The calls of a witness that can each be taken out, and leave it breaking its rule."""
    _, choices, [program] = programs_in(failure.history)
    removable = []
    with closing(Link(adapter)) as link:
        for at, step in list(enumerate(program))[1:]:
            for index, call in enumerate(step):
                shorter = [*program[:at], step[:index] + step[index + 1 :], *program[at + 1 :]]
                violation = run(link, [each for each in shorter if each], RunOptions(choices)).violation
                if violation and violation.rule.id == failure.rule:
                    removable.append(call)
    return removable
