"""Planning the tours of a check: the tests that cover every pair, those that go on to triples, and routes.

Planning costs about as much as running, so whole plans are cached.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ... import model
from ...model import Call, Choices, Hello, Transition
from ..errors import InputError
from ..files import cache_folder, write_whole
from ..protocol import programs
from ..protocol.programs import Program, Step, calls_in
from .alphabet import Alphabet, options_of
from .back_to_back import BackToBack
from .bystanders import among_bystanders
from .combinations import CombinationTracker, Pair
from .job_paths import JobPaths
from .program_builder import ENDINGS, Ending, ProgramBuilder
from .random_walks import has_effect, random_walks
from .scripts import scripted_programs
from .situations import Situation, situations
from .triples import Triples
from .worker_paths import worker_paths

CALLS_IN_A_PROGRAM = 60
"""Cases share an instance up to this length. More would save resets, but a fault would hide more of what follows."""
ACTIONS_FOR_EACH_DISTURBANCE = 10
"""A case is drained after one call that changes something. With many actions, it goes on to one more for so many."""
CALLS_OF_WALKS_FOR_AN_ACTION = 220
UNOBSERVED_STEPS = 3
"""Beyond the pairs, so many steps in a row need no `observe`. It costs as much as a call, and most damage lasts."""
WALKS_TO_FIND_A_ROUTE = 300
ROUTES_TO_A_TRANSITION = 3


class Tour(Struct):
    program: list[Step]
    pairs: list[Pair] = []
    """Those that no earlier tour of its plan has."""
    triples: int = 0

    @property
    def unobserved_steps(self) -> int:
        return 0 if self.pairs else UNOBSERVED_STEPS


class Route(Struct):
    there: list[Step]
    """A short program that takes a transition. Its last step does."""
    onward: list[Step]
    """What then shows whether that did any hidden damage."""


class Planner:
    """For one target, under one fixed value of each choice. Its plans are the same on every run."""

    def __init__(self, hello: Hello, choices: Choices) -> None:
        self.choices, self._alphabet = choices, Alphabet(hello)

    def pairs(self) -> list[Pair]:
        """All that a check must cover."""
        return list(self._cached("pairs", Pair, lambda: (*self._pairs_in_situations, *self._back_to_back.places)))

    def pair_tours(self) -> Iterator[Tour]:
        """Tours that cover every pair, the shortest first, with many cases packed into each."""
        return self._cached("pair tours", Tour, lambda: self._pair_tours((), packed=True))

    def single_cases(self, covered: Collection[Pair]) -> Iterator[Tour]:
        """A tour of its own for each case that is still needed."""
        return self._pair_tours(covered, packed=False)

    def further_tours(self) -> Iterator[Tour]:
        """The walks, the scripts, and the longer combinations that are planned in full."""

        def planned() -> Iterator[Tour]:
            scripted = sorted(scripted_programs(self._alphabet, self.choices), key=len)
            scripts = chain(scripted, self._on_its_own_clock())
            calls_left = CALLS_OF_WALKS_FOR_AN_ACTION * len(self._alphabet.actions)
            for walk in self.walks(0):
                yield from (walk, *map(Tour, islice(scripts, 3)))
                if (calls_left := calls_left - len([*calls_in(walk.program)])) < 0:
                    break
            yield from map(Tour, scripts)

        return self._cached("further tours", Tour, planned)

    def walks(self, seed: int) -> Iterator[Tour]:
        """Endless."""
        tracker = CombinationTracker(with_triples=True)
        for program in random_walks(self._alphabet, self.choices, tracker, Random(seed)):
            yield Tour(program, triples=tracker.take_new()[1])

    def routes(self, transitions: Collection[Transition]) -> dict[Transition, list[Route]]:
        """A few short ways to each transition: an action in a situation, or else the start of a walk, cut down."""
        found: dict[Transition, list[Route]] = {transition: [] for transition in transitions}
        searched = chain(self._actions_in_situations(), islice(self._walks_again(), WALKS_TO_FIND_A_ROUTE))
        for builder in searched if transitions else ():
            for transition in builder.taken.keys() & found.keys():
                if len(found[transition]) < ROUTES_TO_A_TRANSITION:
                    route = self._route(builder.program[: builder.taken[transition]], transition)
                    found[transition] += [route] * (route not in found[transition])
            if all(found.values()) and builder.length > 12:
                break
        return {transition: sorted(routes, key=lambda each: len(each.there)) for transition, routes in found.items()}

    @cached_property
    def _situations(self) -> list[Situation]:
        return list(situations(self._alphabet, self.choices))

    @cached_property
    def _back_to_back(self) -> BackToBack:
        return BackToBack(self._alphabet, self.choices, self._situations)

    @cached_property
    def _pairs_in_situations(self) -> list[Pair]:
        tracker = CombinationTracker()
        for situation in self._situations:
            builder = ProgramBuilder(self._alphabet, self.choices, situation.reset)
            _enter(situation, builder, CombinationTracker())
            tracker.watch(builder)
            for call in builder.candidates(self._alphabet.calls):
                tracker.note(call)
        return [pair for pair in tracker.take_new()[0] if not pair[2].startswith("right after")]

    def _on_its_own_clock(self) -> Iterator[list[Step]]:
        """None on a real clock, where each would be slept through. They come once most choices have been learnt."""
        alphabet, choices = self._alphabet, self.choices
        if alphabet.times.margin is not None:
            kinds = (
                among_bystanders(alphabet, choices),
                JobPaths(alphabet, choices).programs(),
                worker_paths(alphabet, choices),
            )
            yield from filter(None, chain.from_iterable(zip_longest(*kinds)))
            yield from Triples(alphabet, choices).programs()

    def _pair_tours(self, covered: Collection[Pair], packed: bool) -> Iterator[Tour]:
        tracker = CombinationTracker(covered)
        tracker.take_new()
        disturbances = max(1, len(self._alphabet.actions) // ACTIONS_FOR_EACH_DISTURBANCE) * packed
        for program in self._cases(tracker, disturbances):
            yield Tour(program, tracker.take_new()[0])
        for program in self._back_to_back.programs(tracker, disturbances**2):
            yield Tour(program, tracker.take_new()[0])

    def _cases(self, tracker: CombinationTracker, disturbances: int) -> Iterator[list[Step]]:
        """A case enters a situation, blocks the waits, makes the calls that have yet to be made there, and drains."""
        builder = None
        tracker.want(self._pairs_in_situations)
        for situation in self._situations:
            fresh = ProgramBuilder(self._alphabet, self.choices, situation.reset)
            _enter(situation, fresh, CombinationTracker())
            is_stuck = False
            while tracker.wanted_calls(fresh):
                if builder and (is_stuck or not disturbances or not _has_room(builder, situation)):
                    yield builder.end(*_ending(builder))
                    builder = None
                builder = builder or ProgramBuilder(self._alphabet, self.choices, situation.reset)
                _enter(situation, builder, tracker)
                is_stuck = not _make_wanted_calls(builder, tracker, max(1, disturbances) * situation.copies)
        if builder:
            yield builder.end(*_ending(builder))

    def _actions_in_situations(self) -> Iterator[ProgramBuilder]:
        for situation in self._situations:
            builder = situation.build(self._alphabet, self.choices)
            for call in builder.candidates(self._alphabet.calls) if situation.copies == 1 else ():
                onward = builder.fork()
                onward.append(call)
                yield onward

    def _walks_again(self) -> Iterator[ProgramBuilder]:
        walks = random_walks(self._alphabet, self.choices, CombinationTracker(), Random(2))
        return (self._built(walk) for walk in walks)

    def _built(self, program: Program) -> ProgramBuilder:
        reset, *calls = calls_in(program)
        builder = ProgramBuilder(self._alphabet, self.choices, reset)
        for call in calls:
            builder.append(call)
        return builder

    def _route(self, program: Program, transition: Transition) -> Route:
        """The program less each call and option that the model can take the transition without."""
        calls = list(calls_in(program))

        def can_become(at: int, *simpler: Call) -> bool:
            if takes := transition in self._built([(*calls[:at], *simpler, *calls[at + 1 :])]).taken:
                calls[at : at + 1] = simpler
            return takes

        for at in reversed(range(len(calls))):
            if not (at and can_become(at)):
                for option in options_of(calls[at]):
                    can_become(at, programs.without(calls[at], option))
        builder = self._built([tuple(calls)])
        there = list(builder.program)
        return Route(there, builder.end()[len(there) :])

    def _cached[T](self, name: str, kind: type[T], plan: Callable[[], Iterable[T]]) -> Iterator[T]:
        """A plan is made as it is used, and saved if it is used up."""
        subject = repr((name, replace(self._alphabet.hello, name=""), dict(self.choices)))
        file = cache_folder() / "tours" / _planner_version() / hashlib.sha256(subject.encode()).hexdigest()[:24]
        try:
            items: list[T] = msgspec.msgpack.decode(file.read_bytes(), type=list[kind])  # pyright: ignore
        except OSError, msgspec.MsgspecError:
            items = list[T]()
            for item in plan():
                items.append(item)
                yield item
            with suppress(InputError):  # Without a cache the tours are merely planned again.
                write_whole(file, msgspec.msgpack.encode(items))
        else:
            yield from items


def _enter(situation: Situation, builder: ProgramBuilder, tracker: CombinationTracker) -> None:
    tracker.watch(builder)
    situation.enter(builder, tracker.append)
    for call in builder.waits_to_block():
        tracker.append(call)


def _make_wanted_calls(builder: ProgramBuilder, tracker: CombinationTracker, disturbances: int) -> bool:
    """Calls that should change nothing are a case of their own, so that no other hides what they did. False if none."""

    def harmless() -> Call | None:
        return next((call for call in tracker.wanted_calls(builder) if not has_effect(builder.simulate(call))), None)

    length = builder.length
    for call in iter(harmless, None):
        tracker.append(call)
    for _ in range(disturbances if builder.length == length or not builder.state.store.submitted else 0):
        for call in tracker.wanted_calls(builder)[:1]:
            tracker.append(call)
    return builder.length > length


def _ending(builder: ProgramBuilder) -> tuple[Ending, bool]:
    """How to drain a case. Jobs with options take the long way, through their retries, unless that means sleeping."""
    is_long = builder.alphabet.times.margin is not None and any(map(options_of, builder.added.values()))
    return ENDINGS[builder.length % len(ENDINGS) * is_long], is_long


def _has_room(builder: ProgramBuilder, situation: Situation) -> bool:
    """Drain the last case, and say whether another can follow it."""
    if builder.reset != situation.reset or not builder.reset.auto_run or builder.length > CALLS_IN_A_PROGRAM:
        return False
    builder.drain(*_ending(builder))
    return builder.takes_jobs


@cache
def _planner_version() -> str:
    sources = [
        *Path(model.__file__).parent.rglob("*.py"),
        *Path(__file__).parent.rglob("*.py"),
        Path(programs.__file__),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]
