"""The tours' phase: every scenario's walks while there is time, then the shortest way to each missing transition."""

from collections.abc import Callable, Iterator
from itertools import takewhile, zip_longest
from math import inf

from msgspec.structs import replace

from ...model import PASSIVE_OPS, Call, Choices, Transition
from ..generators.scenarios import scenarios
from ..generators.tours import Plan, Route, fresh_walks, plan
from ..protocol.programs import QUIET, Program, Step, Times, calls_in
from ..runner.driver import Driver
from ..runner.link import Link
from .campaign import Campaign

DETOURS = 2
"""How often a walk that failed is run again without the step to blame, to see what that step hid."""
ROUTES_TO_A_TRANSITION = 3
SLOW = 8
"""How much the quiet periods are stretched for a transition that a first tour left uncertain."""
SLOW_DELAY = 1.5
"""And to how many seconds its real delays are."""
MOST_PATIENT_TOURS = 4
"""How many transitions that are still uncertain after that get a tour which waits out the long deadline."""

_HALTS_SHOWN = (Call("wait_until_paused"), Call("wait_until_stopped"))
"""Where nothing else shows it, the return of one of these proves that the worker has come to a halt."""


class TourPhase:
    def __init__(self, campaign: Campaign) -> None:
        self.blocked: set[Transition] = set()
        """Transitions whose tour ended in a failure."""
        self.unwalked = 0
        """How many walks there was no time for."""
        self.routes: dict[Transition, Program] = {}
        """The shortest planned way to each transition that the walks missed."""
        self.attempts: dict[Transition, Driver] = {}
        """The last run that was meant to reach each of them."""
        self._campaign = campaign
        self._scenarios = list(scenarios(Times.of(campaign.hello)))

    def run(self, seconds: float) -> None:
        campaign = self._campaign
        self._walk_for(seconds)
        self._reach_what_is_missing(lambda route: route.there + route.onward)
        if all(failure.known for failure in campaign.findings.failures):
            self._reach_what_is_missing(self._slowed, slowness=SLOW)
            if not campaign.hello.is_exact:
                self._reach_what_is_missing(_patient, most=MOST_PATIENT_TOURS)

    def random_walks(self, seconds: float, seed: int) -> None:
        """Spend time that is left over on new random walks."""
        campaign = self._campaign
        campaign.begin("tours", seconds)
        walks = fresh_walks(self._scenarios, campaign.hello, self._guess(), seed)
        campaign.pool.each(takewhile(lambda _: campaign.goes_on(), walks), self._walk)

    def look_past_known_failures(self, seconds: float) -> None:
        """Tour again for each rule that was excused on account of known failures, which may have hidden a new one."""
        campaign = self._campaign
        excused = {rule for rule, _ in campaign.findings.excused if campaign.findings.is_accepted(rule)}
        for rule in sorted(excused, key=lambda rule: rule.id):
            campaign.begin("tours", seconds)
            campaign.unexcused = {rule}
            routes = {tuple(route.there) for each in self._plans(self._guess()) for route in each.routes.values()}
            shortest_first = sorted(routes, key=lambda route: (len(route), repr(route)))
            campaign.pool.each(takewhile(lambda _: campaign.goes_on(), shortest_first), campaign.attempt)
            self._walk_for(seconds)
        campaign.unexcused = set()

    def _guess(self) -> Choices:
        return self._campaign.learning.possible.likeliest

    def _plans(self, choices: Choices) -> Iterator[Plan]:
        return (plan(scenario, self._campaign.hello, choices) for scenario in self._scenarios)

    def _walk_for(self, seconds: float) -> None:
        """On a real clock, a walk that waits for a timer takes as long as dozens that do not, so these go apart."""
        self.unwalked = 0
        for sleeping in (False, True):
            self._campaign.begin("tours", seconds)
            self._campaign.pool.each(self._walks(sleeping, grace=2 * seconds), self._walk)

    def _walks(self, sleeping: bool, grace: float) -> Iterator[Program]:
        """A scenario's first walk may run over time. A choice that turns out otherwise than guessed means new plans."""
        campaign = self._campaign
        real_clock = "advance" not in campaign.hello.ops
        walked: set[tuple[Step, ...]] = set()
        guess, unwalked = None, 0
        while guess is not self._guess() and campaign.in_budget() and (real_clock or not sleeping):
            guess, unwalked = self._guess(), 0
            for walk, is_first in _in_turn(self._plans(guess)):
                if guess is not self._guess():
                    break
                if tuple(walk) in walked or sleeping != (real_clock and _sleeps(walk)):
                    continue
                overtime = (inf if campaign.tracker.exercise.untested else grace) if is_first else 0
                if campaign.goes_on(overtime):
                    walked.add(tuple(walk))
                    yield walk
                else:
                    unwalked += 1
        self.unwalked += unwalked

    def _walk(self, link: Link, program: Program) -> None:
        for _ in range(1 + DETOURS):
            driver = self._campaign.attempt(link, program)
            if not driver.violation or not self._campaign.goes_on():
                return
            program = _detour(program, driver.program)

    def _reach_what_is_missing(
        self, tour: Callable[[Route], Program], slowness: float = 1, most: int | None = None
    ) -> None:
        """The farthest go first, since the way there takes in nearer ones. Each may be tried by a few routes."""
        campaign, guess = self._campaign, self._guess()
        missing = [transition for transition in campaign.tracker.missing(guess) if transition not in self.blocked]
        plans = list(self._plans(guess)) if missing else []
        routes = {
            transition: sorted((p.routes[transition.id] for p in plans if transition.id in p.routes), key=_length)
            for transition in missing
        }
        self.routes |= {transition: found[0].there for transition, found in routes.items() if found}

        def reach(link: Link, transition: Transition) -> None:
            for route in routes[transition][: 1 if most else ROUTES_TO_A_TRANSITION]:
                if transition in campaign.tracker.transitions or not campaign.in_budget():
                    return
                self.attempts[transition] = campaign.attempt(link, tour(route), slowness)
                if self.attempts[transition].violation:
                    self.blocked.add(transition)

        missing.sort(key=lambda transition: -min(map(_length, routes[transition]), default=0))
        campaign.pool.each(missing[:most], reach)

    def _slowed(self, route: Route) -> Program:
        """With nothing after it, the last step can only lead to rest. Real delays are made hard to outrun."""
        hello = self._campaign.hello
        factor = 1 if "advance" in hello.ops else max(1, SLOW_DELAY / Times.of(hello).delay)

        def longer(c: Call) -> Call:
            return replace(c, delay=c.delay * factor, retention=c.retention * factor, seconds=c.seconds * factor)

        *approach, goal = (tuple(map(longer, step)) for step in route.there)
        return [*approach, _HALTS_SHOWN, goal]


def _patient(route: Route) -> Program:
    *approach, goal = route.there
    return [*approach, QUIET, goal, QUIET]


def _in_turn(plans: Iterator[Plan]) -> Iterator[tuple[Program, bool]]:
    """One walk of each scenario, then another of each, so that all have their share. The first round is marked."""
    rests: list[list[list[Step]]] = []
    for each in plans:
        yield from ((walk, True) for walk in each.walks[:1])
        rests.append(each.walks[1:])
    yield from ((walk, False) for walks in zip_longest(*rests) for walk in walks if walk)


def _sleeps(program: Program) -> bool:
    return any(call.op == "advance" for call in calls_in(program))


def _length(route: Route) -> int:
    return len(route.there)


def _detour(program: Program, failed: Program) -> Program:
    """The program less the last call before its failure that was anything but plain work."""
    made = [call for call in calls_in(failed[1:]) if call.op not in PASSIVE_OPS]
    blamed = next((call for call in reversed(made) if call.op not in ("add", "finish")), made[-1] if made else None)
    return [step for step in program if step != (blamed,)]
