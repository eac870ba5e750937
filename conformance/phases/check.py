"""A whole check: saved witnesses, tours, the state machine and races, and the verdict on all that they showed."""

import random
import time
from collections.abc import Callable, Collection
from contextlib import closing
from itertools import count, takewhile
from math import inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ...model import edges
from ..errors import AdapterError
from ..failures.findings import Findings
from ..failures.known_failures import KnownFailures
from ..failures.witnesses import Witnesses
from ..garbage import seldom_collecting
from ..generators.races import races
from ..oracle.choice_learning import ChoiceLearning
from ..report import INTERRUPTED, Failure, Report
from ..runner.adapter_pool import AdapterPool
from ..runner.connection import Target, spelling, title
from ..runner.preflight import preflight
from .campaign import Campaign, Progress
from .machine_session import MachineSession
from .own_rules import OwnRules
from .tour_phase import TourPhase

if TYPE_CHECKING:
    from .state_machine import QueueMachine

Phase = Literal["tours", "machine", "races"]
PHASES: tuple[Phase, ...] = ("tours", "machine", "races")

MACHINE_EXAMPLES = 10
EXAMPLES_AFTER_TOURS = 4
"""Enough where the machine has no rules of the user's own, and the medleys have been walked."""
MOST_MIXES_FOR_OWN_RULES = 8
MOST_LAPS_WITHOUT_TOURS = 60
RACE_STEPS = 900
SECONDS_WITH_SETTLE = {"tours": 16.0, "machine": 3.0, "races": 3.0}
SECONDS_WITHOUT = {"tours": 6.0, "machine": 1.0, "races": 1.0}
"""When a phase is cut short on a slow target. The tours that coverage needs are run even so."""


def check(
    target: Target,
    *,
    seed: int | None = None,
    budget: float | None = None,
    phases: Collection[Phase] = PHASES,
    witnesses: str | PathLike[str] | None = None,
    known: str | PathLike[str] | None = None,
    accept: str | None = None,
    machine: "type[QueueMachine] | None" = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> Report:
    """Hold a queue to the model. `target` is an adapter class, or the `Command` that starts an adapter.

    `budget` is the seconds to spend: what the usual phases leave goes to new medleys, races and mixes. Failures are
    saved under `witnesses`, and those found there are tried first. `known` is a file of failures that are accepted,
    and `accept` a reason for adding the new ones to it. `machine` adds rules of your own. An interrupt ends the check,
    which reports what it has.
    """
    began = time.monotonic()
    seed = random.SystemRandom().randrange(10**6) if seed is None else seed
    known_failures = KnownFailures(known, accept)
    with seldom_collecting(), closing(AdapterPool(target)) as pool:
        saved = Witnesses(Path(witnesses), pool.first.hello.name) if witnesses is not None else None
        learning = ChoiceLearning(pool.first.choices)
        findings = Findings(learning, saved, spelling(target), known_failures.mark, on_failure)
        campaign = Campaign(pool, learning, findings, began + budget if budget else inf, on_progress)
        checker = _Checker(campaign, known_failures, machine, seed)
        try:
            preflight(pool.first)
            checker.run(phases, saved, budget)
        except KeyboardInterrupt:
            findings.doubts.append(INTERRUPTED)
        except AdapterError as error:
            if all(failure.known for failure in findings.failures):
                raise
            findings.doubts.append(f"the check ended early: {error}")
        report = checker.report(title(target, pool.first.hello), time.monotonic() - began)
        report.notes += known_failures.save()
        return report


class _Checker:
    def __init__(
        self, campaign: Campaign, known_failures: KnownFailures, machine: "type[QueueMachine] | None", seed: int
    ):
        self._campaign, self._known_failures, self._machine, self._seed = campaign, known_failures, machine, seed
        self._seconds = SECONDS_WITH_SETTLE if campaign.hello.is_exact else SECONDS_WITHOUT
        self._dice = random.Random(seed)
        self._tours = TourPhase(campaign)
        self._own_rules = OwnRules({})
        if machine:
            from .machine_phase import own_sentences

            self._own_rules = OwnRules(own_sentences(machine))
        self._outdated: dict[str, str] = {}

    def run(self, phases: Collection[Phase], saved: Witnesses | None, budget: float | None) -> None:
        campaign = self._campaign
        self._replay_known_failures()
        campaign.pool.each(list(saved.programs()) if saved else [], campaign.attempt)
        if "tours" in phases:
            self._tours.run(max(self._seconds["tours"], (budget or 0) / 3))
            self._tours.look_past_known_failures(self._seconds["tours"])
        contests = races(campaign.hello, self._seed)
        examples = EXAMPLES_AFTER_TOURS if "tours" in phases and not self._machine else MACHINE_EXAMPLES
        for lap in count():
            scale = 4 if lap else 1
            if lap and "tours" in phases:
                self._tours.random_walks(self._seconds["races"], self._dice.getrandbits(32))
            if "races" in phases:
                campaign.begin("races", self._seconds["races"], RACE_STEPS * scale)
                campaign.pool.each(takewhile(lambda _: campaign.goes_on(), contests), campaign.attempt)
            if "machine" in phases:
                self._mix(examples * scale)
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
        failed, broken = any(not failure.known for failure in failures), {failure.rule for failure in failures}
        missing = tracker.missing(choices)
        behind = sum(transition in tours.blocked or transition.rule.id in broken for transition in missing)
        doubts = list(dict.fromkeys(findings.doubts))
        if not failed:
            doubts += _counted(len(missing) - behind, "transitions were not shown to have been taken")
            doubts += [f"the rule {rule} never ran to its end" for rule in self._own_rules.unexercised()]
        remarks = [
            *_counted(campaign.overflows, "programs were cut short, having too many explanations to judge"),
            *_counted(0 if failed else behind, "transitions lie behind known failures"),
            *_counted(tours.unwalked, "longer tours were left out for lack of time, and --budget buys them"),
        ]
        return Report(
            target=target,
            verdict="fail" if failed or self._outdated else "inconclusive" if doubts else "pass",
            steps=campaign.steps,
            seconds=seconds,
            seed=self._seed,
            coverage=tracker.coverage(choices),
            rules=tracker.verdicts(choices, broken) | self._own_rules.verdicts(),
            choices=campaign.learning.learnt(),
            failures=failures,
            notes=[*self._outdated.values(), *doubts, *remarks],
            outdated=self._outdated,
        )

    def _lacks_an_edge(self, phases: Collection[Phase]) -> bool:
        """With the tours off, the machine goes on until it has taken every edge of both lifecycles."""
        campaign = self._campaign
        missing = campaign.tracker.missing(campaign.learning.possible.likeliest)
        can_go_on = "machine" in phases and not campaign.findings.failures
        return can_go_on and bool(edges("worker", missing) or edges("job", missing))

    def _replay_known_failures(self) -> None:
        campaign = self._campaign
        self._known_failures.replay(campaign.pool.first, campaign.learning.possible, campaign.take_in)

    def _mix(self, examples: int) -> None:
        from .machine_phase import run_machine  # Hypothesis is slow to import.
        from .state_machine import QueueMachine

        campaign = self._campaign
        session = MachineSession(campaign, self._own_rules)
        try:
            for _ in range(MOST_MIXES_FOR_OWN_RULES):  # Hypothesis leaves some rules out of each example.
                campaign.begin("machine", self._seconds["machine"])
                run_machine(self._machine or QueueMachine, session, self._dice.getrandbits(32), examples)
                if session.error or not self._own_rules.unexercised():
                    break
        finally:
            for failure in self._own_rules.new_failures():
                campaign.findings.add(failure)
        if session.error:
            raise session.error


def _counted(count: int, things: str) -> list[str]:
    return [f"{count} {things}"] if count else []
