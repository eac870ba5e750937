"""Sending a saved history's calls again."""

import time
from contextlib import closing

from ...model import either_of
from ..errors import InputError
from ..oracle.adapter_warnings import keys_observed_in
from ..oracle.coverage import CoverageTracker
from ..oracle.report_details import add_details
from ..protocol.history import History
from ..protocol.programs import Program, calls_in, fit, is_race, programs_in
from ..report import Failure, Report
from ..runner.connection import Target
from ..runner.driver import Driver, RunOptions, run
from ..runner.link import Link
from ..target import Command
from .findings import failure_of

TIME_TO_TRY = 1.5
MOST_TRIES = 300
TRIES_OF_A_RACE = 50
LONGEST_SLEEP = 60


def replay(history: History, target: Target) -> Report:
    """Make a history's calls on a target, and judge what it does this time. If that passes, it is tried again."""
    began = time.monotonic()
    recorded, recorded_choices, programs = programs_in(history)
    with closing(Link(target)) as link:
        is_same_queue = recorded.name == link.hello.name
        kept = {name: value for name, value in recorded_choices.items() if is_same_queue and name not in link.choices}
        choices = link.choices.narrowed(kept)
        for program in programs:
            _refuse_what_is_not_served(program, link)
        tracker = CoverageTracker(link.hello, choices)
        failures: dict[str, Failure] = {}
        notes = [] if any(len(program) > 1 for program in programs) else ["the history holds no call to replay"]
        steps, observed_keys = 0, dict[str, None]()
        for program in programs:
            options = RunOptions(choices, tracker=tracker)
            driver, tries = until_it_fails(link, program, options, TIME_TO_TRY / len(programs))
            steps += sum(map(len, driver.program))
            observed_keys |= keys_observed_in(driver.instance.lines)
            if driver.violation:
                failure = failure_of(driver, driver.afterwards(0)[1])
                failure.reproduced, failure.replays = 1, tries
                failures.setdefault(failure.rule, failure)
            elif driver.overflowed:
                notes.append("too many states could explain what happened for it to be judged")
            else:
                choices = either_of(driver.instance.oracle.state_set.choices())
    report = Report(
        target=link.hello.name,
        verdict="fail" if failures else "inconclusive" if notes else "pass",
        steps=steps,
        seconds=time.monotonic() - began,
        coverage=tracker.coverage(choices.likeliest),
        rules=tracker.verdicts(choices.likeliest, failures),
        choices=dict(choices),
        failures=list(failures.values()),
        notes=notes,
        release=target.release if isinstance(target, Command) else None,
    )
    return add_details(report, link.opening[1], link.hello, choices.likeliest, observed_keys, kept)


def _refuse_what_is_not_served(program: Program, link: Link) -> None:
    for call in calls_in(program):
        if fit(call, link.hello) != call:
            raise InputError(
                f"the history makes a {call.op[:80]} call that {link.hello.name} does not serve in that form"
            )
        if call.op == "advance" and "advance" not in link.hello.ops and call.seconds > LONGEST_SLEEP:
            raise InputError(
                f"the history advances the clock by {call.seconds:g} s, and {link.hello.name} has no advance"
            )


def until_it_fails(
    link: Link, program: Program, options: RunOptions, seconds: float = TIME_TO_TRY
) -> tuple[Driver, int]:
    """Any fault may show only sometimes, so one run that passes is not taken to mean that it is gone."""
    deadline = time.monotonic() + seconds
    least = TRIES_OF_A_RACE if any(map(is_race, program)) else 1
    driver, tries = run(link, program, options), 1
    while not driver.over and (tries < least or (tries < MOST_TRIES and time.monotonic() < deadline)):
        driver, tries = run(link, program, options), tries + 1
    return driver, tries
