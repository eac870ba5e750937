"""Every ordered pair of actions, the second made the moment that the first returns.

Where the protocol allows it the two are a chain, so that the queue has yet to act on the first.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from ...model import Call, Choices, blocking_ops
from ..protocol.programs import Step, is_chain, sets_real_timer
from .alphabet import Alphabet, action, options_of
from .combinations import CombinationTracker, Pair, after
from .program_builder import ProgramBuilder
from .random_walks import has_effect
from .situations import Situation

CALLS_IN_A_PROGRAM = 100


class Place(NamedTuple):
    """Where a pair is made."""

    situation: Situation
    first: str
    worth: int
    """How much the first action does there."""


class BackToBack:
    def __init__(self, alphabet: Alphabet, choices: Choices, situations: list[Situation]) -> None:
        self._alphabet, self._choices = alphabet, choices
        self._forms = {name: [call for call in alphabet.calls if action(call) == name] for name in alphabet.actions}
        self.places: dict[Pair, Place] = {}
        """For each pair that can be made."""
        built = [(each, each.build(alphabet, choices)) for each in situations if each.copies == 1]
        for first in alphabet.actions:
            for place, onward in self._places_for(first, built):
                for second in alphabet.actions:
                    pair = self._pair(first, second)
                    if pair not in self.places and next(onward.candidates(self._forms[second]), None):
                        self.places[pair] = place

    def programs(self, tracker: CombinationTracker, between_drains: int) -> Iterator[list[Step]]:
        """For the pairs that are not covered yet. With none `between_drains`, each has a program of its own."""
        shortest_first = sorted(self.places.items(), key=lambda each: len(each[1].situation.calls))
        todo = {pair: place for pair, place in shortest_first if not tracker.has(pair)}
        while todo:
            pair, place = next(iter(todo.items()))
            builder = place.situation.build(self._alphabet, self._choices)
            self._made(builder, pair, place)
            for number in count(1):
                tracker.add(pair)
                del todo[pair]
                drained = builder.fork()
                drained.drain()
                if not between_drains or builder.length > CALLS_IN_A_PROGRAM or not drained.takes_jobs:
                    break
                goes_on = number % between_drains and not builder.is_in_doubt
                if not (made := (goes_on and self._next(builder, todo)) or self._after_a_drain(drained, todo)):
                    break
                pair, builder = made
            yield builder.end()

    def _next(self, builder: ProgramBuilder, todo: dict[Pair, Place]) -> tuple[Pair, ProgramBuilder] | None:
        """A pair that needs no setting up: its first action was the last, or does as much here as anywhere."""
        last = action(builder.last)
        for pair in todo:
            if pair[2] == after(last) and (best := self._best_call(builder, pair[0])):
                onward = builder.fork()
                onward.append(best[1])
                return pair, onward
        worths = {first: self._best_call(builder, first) for first in {place.first for place in todo.values()}}
        for pair, place in todo.items():
            best = worths[place.first]
            if best and best[0] >= place.worth and (onward := self._made(builder.fork(), pair, place)):
                return pair, onward
        return None

    def _after_a_drain(self, builder: ProgramBuilder, todo: dict[Pair, Place]) -> tuple[Pair, ProgramBuilder] | None:
        for pair, place in todo.items():
            if place.situation.reset == builder.reset and builder.reset.auto_run:
                place.situation.enter(builder)
                return (pair, builder) if self._made(builder, pair, place) else None
        return None

    def _made(self, builder: ProgramBuilder, pair: Pair, place: Place) -> ProgramBuilder | None:
        for name, chained in ((place.first, self._can_chain(place.first, pair[0])), (pair[0], False)):
            if not (best := self._best_call(builder, name)):
                return None
            builder.append(replace(best[1], chained=chained))
        return builder

    def _places_for(
        self, first: str, built: list[tuple[Situation, ProgramBuilder]]
    ) -> list[tuple[Place, ProgramBuilder]]:
        """Each with the program up to that action: first those where it does most, and then the quickest."""

        def rank(place: Place) -> tuple[object, ...]:
            reset, calls = place.situation.reset, place.situation.calls
            return -place.worth, sets_real_timer([calls], self._alphabet.hello), options_of(reset), len(calls)

        found: list[tuple[Place, ProgramBuilder]] = []
        for situation, builder in built:
            if best := self._best_call(builder, first):
                found.append((Place(situation, first, best[0]), onward := builder.fork()))
                onward.append(best[1])
        return sorted(found, key=lambda each: rank(each[0]))

    def _best_call(self, builder: ProgramBuilder, name: str) -> tuple[int, Call] | None:
        """A call that starts a job is worth more than one that has any effect, and that more than one with none."""

        def worth(call: Call) -> tuple[int, Call]:
            reaction = builder.simulate(call)
            return 2 * has_effect(reaction) + bool(reaction.started), call

        calls = [*filter(None, map(builder.resolve, builder.candidates(self._forms[name])))]
        return max(map(worth, calls[::-1][:3]), key=lambda each: each[0], default=None)

    def _can_chain(self, first: str, second: str) -> bool:
        one, other = self._forms[first][0], self._forms[second][0]
        return is_chain((replace(one, chained=True), other)) and one.op not in blocking_ops(self._choices)

    def _pair(self, first: str, second: str) -> Pair:
        return second, "", f"chained to {first}" if self._can_chain(first, second) else after(first)
