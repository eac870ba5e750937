"""The tours' phase: every pair, then triples while there is time, then a short route to each missing transition."""

from collections.abc import Callable, Iterator
from itertools import islice, takewhile

from msgspec.structs import replace

from ...model import Call, Transition
from ..generators.combinations import Pair, pair_text
from ..generators.tours import Planner, Route, Tour
from ..protocol.programs import QUIET, Program, Times
from ..report import Combinations
from ..runner.driver import Driver
from ..runner.link import Link
from .campaign import Campaign

MISSED_PAIRS_NAMED = 20
SECONDS_OF_TAKING_TURNS = 2
STEPS_A_SECOND_IF_FAST, SECONDS_IF_FAST = 1_000, 30.0
"""A fast target has time for every tour, so that its verdict does not turn on how busy the machine is."""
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
        self.routes: dict[Transition, Program] = {}
        """The shortest planned way to each transition that the walks missed."""
        self.attempts: dict[Transition, Driver] = {}
        """The last run that was meant to reach each of them."""
        self.walks_fitted = True
        self._campaign = campaign
        self._latest = Planner(campaign.hello, campaign.learning.possible.likeliest)
        self._tried: set[Pair] = set()
        self._covered: set[Pair] = set()
        self._ended_early: dict[Pair, bool] = {}
        self._triples = 0
        self._routes: dict[Transition, list[Route]] = {}

    def run(self, seconds_for_pairs: float, seconds: float) -> None:
        """The further tours get what the pairs leave of `seconds`, and a quarter of it at least."""
        campaign, steps = self._campaign, self._campaign.steps
        campaign.begin("tours", seconds_for_pairs)
        further = self._further_tours()
        campaign.run_each(self._pair_tours(further), self._run)
        if not campaign.is_decided:
            if campaign.hello.is_exact and campaign.steps - steps > STEPS_A_SECOND_IF_FAST * campaign.seconds_in_phase:
                seconds = max(seconds, SECONDS_IF_FAST)
            campaign.begin("tours", max(seconds - campaign.seconds_in_phase, seconds / 4))
            campaign.run_each(takewhile(lambda _: not campaign.is_decided, further), self._run)
        if self._tried - self._covered and not campaign.is_decided:  # A tour that ends early hides its last cases.
            campaign.begin("tours", seconds_for_pairs)
            campaign.run_each(self._planner.single_cases(self._covered), self._run)
        self._reach_what_is_missing(lambda route: route.there + route.onward)
        self._reach_what_is_missing(self._slowed, slowness=SLOW)
        if not campaign.hello.is_exact:
            self._reach_what_is_missing(_patient, most=MOST_PATIENT_TOURS)

    def random_walks(self, seconds: float, seed: int) -> None:
        """Spend time that is left over on new random walks."""
        self._campaign.begin("tours", seconds)
        self._campaign.run_each(self._planner.walks(seed), self._run)

    def look_past_known_failures(self, seconds: float) -> None:
        """Tour again for each rule that was excused on account of known failures, which may have hidden a new one."""
        campaign = self._campaign
        excused = {rule for rule, _ in campaign.findings.excused if campaign.findings.is_accepted(rule)}
        for rule in sorted(excused, key=lambda rule: rule.id):
            campaign.begin("tours", seconds)
            campaign.unexcused = {rule}
            campaign.run_each(self._planner.single_cases(()), self._run)
        campaign.unexcused = set()

    def combinations(self) -> Combinations:
        pairs = self._planner.pairs()
        missed = [pair for pair in pairs if pair not in self._covered]
        return Combinations(
            covered=len(pairs) - len(missed),
            total=len(pairs),
            untried=sum(pair not in self._tried for pair in missed),
            missed=[pair_text(pair) for pair in missed[:MISSED_PAIRS_NAMED]],
            triples=self._triples,
        )

    def pairs_ended_early(self) -> int:
        """How many are not covered because too many states explained the answers to their last test."""
        return sum(self._ended_early.get(pair, False) for pair in self._planner.pairs() if pair not in self._covered)

    @property
    def _planner(self) -> Planner:
        """A choice that turns out otherwise than guessed means new plans."""
        if (guess := self._campaign.learning.possible.likeliest) is not self._latest.choices:
            self._latest, self._routes = Planner(self._campaign.hello, guess), {}
        return self._latest

    def _pair_tours(self, further: Iterator[Tour]) -> Iterator[Tour]:
        """At first they take turns with the further tours, which show most faults and choices sooner."""
        campaign, planner, owed = self._campaign, None, 0
        while planner is not self._planner:
            planner = self._planner
            for tour in planner.pair_tours():
                if planner is not self._planner:
                    break
                if not self._tried.issuperset(tour.pairs):
                    self._tried.update(tour.pairs)
                    yield tour
                    owed += len(tour.program)
                is_early = campaign.seconds_in_phase < SECONDS_OF_TAKING_TURNS and not campaign.is_decided
                while is_early and owed > 0 and (walk := next(further, None)):
                    yield walk
                    owed -= len(walk.program)

    def _further_tours(self) -> Iterator[Tour]:
        planner, done, self.walks_fitted = None, 0, False
        while planner is not self._planner:
            planner = self._planner
            for tour in islice(planner.further_tours(), done, None):
                if planner is not self._planner:
                    break
                done += 1
                yield tour
        self.walks_fitted = True

    def _run(self, link: Link, tour: Tour) -> None:
        driver = self._campaign.attempt_planned(link, tour.program, tour.unobserved_steps)
        self._ended_early |= dict.fromkeys(tour.pairs, driver.cut_short or driver.overflowed)
        if driver.is_complete:
            self._covered.update(tour.pairs)
            self._triples += tour.triples

    def _reach_what_is_missing(
        self, tour: Callable[[Route], Program], slowness: float = 1, most: int | None = None
    ) -> None:
        """The farthest go first, since the way there takes in nearer ones. Each may be tried by a few routes."""
        campaign, planner = self._campaign, self._planner
        if campaign.findings.has_new:
            return
        missing = [each for each in campaign.tracker.missing(planner.choices) if each not in self.blocked]
        routes = self._routes
        routes |= planner.routes([each for each in missing if each not in routes])
        self.routes |= {transition: found[0].there for transition, found in routes.items() if found}

        def reach(link: Link, transition: Transition) -> None:
            for route in routes[transition][: 1 if most else None]:
                if transition in campaign.tracker.transitions or not campaign.in_budget():
                    return
                self.attempts[transition] = campaign.attempt(link, tour(route), slowness)
                if self.attempts[transition].violation:
                    self.blocked.add(transition)

        reachable = sorted(filter(routes.get, missing), key=lambda transition: -len(routes[transition][0].there))
        campaign.pool.each(reachable[:most], reach)
        if planner is not self._planner:
            self._reach_what_is_missing(tour, slowness, most)

    def _slowed(self, route: Route) -> Program:
        """With nothing after it, the last step can only lead to rest. Real delays are made hard to outrun."""
        hello = self._campaign.hello
        factor = 1 if "advance" in hello.ops else max(1, SLOW_DELAY / Times.of(hello).delay)

        def longer(call: Call) -> Call:
            times = {field: getattr(call, field) * factor for field in ("delay", "retention", "timeout", "seconds")}
            return replace(call, **times)

        *approach, goal = (tuple(map(longer, step)) for step in route.there)
        return [*approach, _HALTS_SHOWN, goal]


def _patient(route: Route) -> Program:
    *approach, goal = route.there
    return [*approach, QUIET, goal, QUIET]
