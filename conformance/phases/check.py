"""A whole check: saved witnesses, tours, the state machine and races, and the verdict on all that they showed."""

import random
import shlex
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from itertools import count, takewhile
from math import inf
from os import PathLike
from pathlib import Path
from typing import Literal

from ...model import Transition, edges
from ...model.features.observations import READINGS
from ..errors import AdapterError
from ..failures.findings import Findings
from ..failures.known_failures import KnownFailures
from ..failures.witnesses import Witnesses
from ..garbage import seldom_collecting
from ..generators.races import races
from ..oracle.adapter_warnings import observe_warnings
from ..oracle.applicability import best_additions
from ..oracle.choice_learning import ChoiceLearning
from ..oracle.report_details import add_details
from ..report import INTERRUPTED, Failure, MissedTransition, Report
from ..runner.adapter_pool import AdapterPool
from ..runner.connection import Target, spelling, title
from ..runner.preflight import preflight
from ..target import Command
from ..wording import counted, listed
from .campaign import Campaign, Progress
from .machine_session import MachineSession
from .missed_transitions import explain_miss
from .own_rules import OwnRules
from .tour_phase import TourPhase
lazy from ..generators.state_machine import QueueMachine
lazy from .machine_phase import own_sentences, run_machine

Phase = Literal["tours", "machine", "races"]
PHASES: tuple[Phase, ...] = ("tours", "machine", "races")

MACHINE_EXAMPLES = 10
EXAMPLES_AFTER_TOURS = 4
"""Enough where the machine has no rules of the user's own, and the random walks have been made."""
MOST_RUNS_FOR_OWN_RULES = 8
SECONDS_FOR_OWN_RULES = 30.0
"""Nothing else tests them, so their examples are cut short only on a very slow target."""
MOST_LAPS_WITHOUT_TOURS = 60
RACE_STEPS = 900
SECONDS_FOR_PAIRS = 150.0
"""A check that has not tried every pair by then is inconclusive."""
SECONDS_WITH_SETTLE = {"tours": 12.0, "machine": 1.5, "races": 2.0}
SECONDS_WITHOUT = {"tours": 6.0, "machine": 1.0, "races": 1.0}
"""When a phase is cut short on a slow target. The tours that coverage needs are run even so."""
_UNFINISHED = "Check that its precondition can hold with this adapter's ops, or raise --budget"


def check(
    target: Target,
    *,
    seed: int | None = None,
    budget: float | None = None,
    phases: Collection[Phase] = PHASES,
    witnesses: str | PathLike[str] | None = None,
    known: str | PathLike[str] | None = None,
    accept: str | None = None,
    accept_rules: Collection[str] = (),
    replay_options: Sequence[str] = (),
    machine: type[QueueMachine] | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> Report:
    """Hold a queue to the model. `target` is an adapter class, or the `Command` that starts an adapter.

    `budget` is the seconds to spend: time left after the default tests goes to more random tests. Failures are saved
    under `witnesses`, and those found there are tried first. `replay_options` go into each failure's replay command.
    `known` is a file of failures that are accepted, and `accept` a reason for adding the new ones to it: all of them,
    or those of `accept_rules`. `machine` adds rules of your own. An interrupt ends the check with a report.
    """
    began = time.monotonic()
    seed = random.SystemRandom().randrange(10**6) if seed is None else seed
    known_failures = KnownFailures(known, accept, accept_rules)
    with seldom_collecting(), closing(AdapterPool(target)) as pool:
        saved = Witnesses(Path(witnesses), pool.first.hello.name) if witnesses is not None else None
        learning = ChoiceLearning(pool.first.hello, pool.first.choices)
        replay_arguments = " ".join([*map(shlex.quote, replay_options), spelling(target)])
        findings = Findings(learning, saved, replay_arguments, known_failures.mark, on_failure)
        budget_ends, is_thorough = began + budget if budget else inf, bool(budget or accept)
        campaign = Campaign(pool, learning, findings, budget_ends, is_thorough, on_progress)
        checker = _Checker(campaign, known_failures, machine, seed)
        try:
            checker.observed_keys = preflight(pool.first)
            checker.run(phases, saved, budget)
        except KeyboardInterrupt:
            findings.doubts.append(INTERRUPTED)
        except AdapterError as error:
            if all(failure.known for failure in findings.failures):
                raise
            findings.doubts.append(f"the check ended early: {error}")
        report = checker.report(title(target, pool.first.hello), time.monotonic() - began)
        report.release = target.release if isinstance(target, Command) else None
        report.notes += [*(saved.notes if saved else ()), *known_failures.save()]
        return report


class _Checker:
    def __init__(
        self, campaign: Campaign, known_failures: KnownFailures, machine: type[QueueMachine] | None, seed: int
    ):
        self._campaign, self._known_failures, self._machine, self._seed = campaign, known_failures, machine, seed
        self._seconds = SECONDS_WITH_SETTLE if campaign.hello.is_exact else SECONDS_WITHOUT
        self._dice = random.Random(seed)
        self._tours = TourPhase(campaign)
        self._own_rules = OwnRules({})
        if machine:
            self._own_rules = OwnRules(own_sentences(machine))
        self._outdated: dict[str, str] = {}
        self._toured = False
        self.observed_keys: list[str] = []

    def run(self, phases: Collection[Phase], saved: Witnesses | None, budget: float | None) -> None:
        campaign = self._campaign
        self._replay_known_failures()
        campaign.pool.each(list(saved.programs()) if saved else [], campaign.attempt)
        if "tours" in phases:
            self._toured = True
            self._tours.run(budget or SECONDS_FOR_PAIRS, max(self._seconds["tours"], (budget or 0) / 3))
            self._tours.look_past_known_failures(self._seconds["tours"])
        bursts = races(campaign.hello, self._seed)
        examples = EXAMPLES_AFTER_TOURS if "tours" in phases and not self._machine else MACHINE_EXAMPLES
        for lap in takewhile(lambda _: not campaign.is_decided, count()):
            scale = 4 if lap else 1
            if lap and "tours" in phases:
                self._tours.random_walks(self._seconds["races"], self._dice.getrandbits(32))
            if "races" in phases:
                campaign.begin("races", self._seconds["races"], RACE_STEPS * scale)
                campaign.run_each(bursts, campaign.attempt)
            if "machine" in phases and not campaign.is_decided:
                self._run_machine(examples * scale)
            if {*phases} <= {"tours"} or not campaign.in_budget():
                break
            if not budget and ("tours" in phases or lap == MOST_LAPS_WITHOUT_TOURS or not self._lacks_an_edge(phases)):
                break
        self._replay_known_failures()  # One that has not failed yet may do so under the choices since learnt.
        self._outdated = self._known_failures.outdated()

    def report(self, target: str, seconds: float) -> Report:
        campaign, tours = self._campaign, self._tours
        choices, findings, tracker = campaign.learning.possible.likeliest, campaign.findings, campaign.tracker
        failures = list(findings.failures)  # After an interrupt, another adapter may still add one.
        failed, broken = findings.has_new, findings.broken
        pairs = tours.combinations() if self._toured else None
        missing = tracker.missing(choices)
        behind = sum(transition in tours.blocked or transition.rule.id in broken for transition in missing)
        unjudged = pairs.total - pairs.covered - pairs.untried if pairs else 0
        doubts = list(dict.fromkeys(findings.doubts))
        if not failed:
            doubts += _note(len(missing) - behind, "transition", "could not be covered")
            doubts += _note(pairs.untried if pairs else 0, "pair", "did not fit in the time. Raise --budget")
            doubts += _note(
                tours.pairs_ended_early() if unjudged and not failures else 0,
                "pair",
                "could not be judged: too many states explain the answers",
            )
            doubts += _note(campaign.overflowed, "test", "could not be judged: too many states explain the answers")
            doubts += [f"the rule {rule} never ran to its end. {_UNFINISHED}" for rule in self._own_rules.unexercised()]
            if observe_warnings(self.observed_keys) and READINGS.keys().isdisjoint(self.observed_keys):
                doubts.append("observe returns no field that the checker knows, so nothing that it says was judged")
        remarks = [
            *_note(campaign.cut_short, "test", "ended early, because too many states could explain the answers"),
            *_note(0 if failed else behind, "transition", "cannot be reached without meeting a known failure"),
            *_note(0 if failed else unjudged, "pair", "met a known failure or an undefined call, or was ended early"),
            *["the random walks did not all fit in the time. Raise --budget to run more"]
            * (not tours.walks_fitted and not failed),
            *["the check ended soon after it failed. With --budget it goes on looking"] * campaign.is_decided,
            *(
                f"the cause of {each.rule} seems to break {listed(each.symptoms)} too"
                for each in failures
                if each.symptoms
            ),
        ]
        report = Report(
            target=target,
            verdict="fail" if failed or self._outdated else "inconclusive" if doubts else "pass",
            steps=campaign.steps,
            seconds=seconds,
            seed=self._seed,
            coverage=tracker.coverage(choices),
            combinations=pairs,
            rules=tracker.verdicts(choices, broken) | self._own_rules.verdicts(),
            choices=campaign.learning.learnt(),
            failures=failures,
            notes=[*self._outdated.values(), *doubts, *remarks],
            outdated=self._outdated,
            missed=[] if failed else [self._explain_miss(transition) for transition in missing],
        )
        add_details(report, campaign.pool.first.opening[1], campaign.hello, choices, self.observed_keys)
        report.additions = best_additions(report.not_applicable, campaign.hello, choices)
        return report

    def _explain_miss(self, transition: Transition) -> MissedTransition:
        campaign, tours = self._campaign, self._tours
        untried = None
        if INTERRUPTED in campaign.findings.doubts:
            untried = "the check was interrupted before it was tried", "let the check run to its end"
        elif not self._toured:
            untried = "the tours, which aim at every transition, were not run", "add tours to the phases"
        elif not campaign.in_budget():
            untried = "the time ran out before it was tried", "raise --budget, or leave that option out"
        route, attempt = tours.routes.get(transition), tours.attempts.get(transition)
        return explain_miss(transition, campaign.hello, route, attempt, untried)

    def _lacks_an_edge(self, phases: Collection[Phase]) -> bool:
        """With the tours off, the machine goes on until it has taken every edge of both lifecycles."""
        campaign = self._campaign
        missing = campaign.tracker.missing(campaign.learning.possible.likeliest)
        can_go_on = "machine" in phases and not campaign.findings.failures
        return can_go_on and bool(edges("worker", missing) or edges("job", missing))

    def _replay_known_failures(self) -> None:
        campaign = self._campaign
        self._known_failures.replay(campaign.pool.first, campaign.learning.possible, campaign.take_in)

    def _run_machine(self, examples: int) -> None:
        campaign = self._campaign
        session = MachineSession(campaign, self._own_rules)
        try:
            for _ in range(MOST_RUNS_FOR_OWN_RULES):  # Hypothesis leaves some rules out of each example.
                campaign.begin("machine", SECONDS_FOR_OWN_RULES if self._machine else self._seconds["machine"])
                run_machine(self._machine or QueueMachine, session, self._dice.getrandbits(32), examples)
                if session.error or not self._own_rules.unexercised():
                    break
        finally:
            for failure in self._own_rules.new_failures():
                campaign.findings.add(failure)
        if session.error:
            raise session.error


def _note(count: int, noun: str, rest: str) -> list[str]:
    return [f"{counted(count, noun)} {rest}"] if count else []
