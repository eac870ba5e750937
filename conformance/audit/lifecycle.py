"""The kindest reading of one job's rows: which state each stands for, and in what order those of one instant came."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

from ...model import CLOSED, JOB_STATES, job_moves
from ..errors import InputError

MAX_ORDERS = 100_000

Meaning = int
"""The states that a row may stand for, as one bit for each of `JOB_STATES`."""
TIED = 1 << len(JOB_STATES)
"""Set beside a row's meaning when it has the time of the row before."""


class Kind(IntEnum):
    FIRST = 0
    LEGAL = 1
    ILLEGAL = 2
    REPEAT = 3


class Step(NamedTuple):
    position: int
    state: str
    kind: Kind


class TooManyOrders(Exception):
    """The rows of one instant, which begin at `position`, can be ordered in more ways than are worth trying."""

    def __init__(self, position: int) -> None:
        self.position = position


def meaning_of(states: Iterable[str], option: str) -> Meaning:
    meaning = 0
    for state in states:
        if state not in JOB_STATES:
            raise InputError(f"{option}: {state!r} is not a state. The states are {', '.join(JOB_STATES)}")
        meaning |= 1 << JOB_STATES.index(state)
    return meaning


def _states_of(meaning: Meaning) -> list[str]:
    return [state for bit, state in enumerate(JOB_STATES) if meaning >> bit & 1]


# What a reading costs. Only the first decides the verdict; the others pick the likeliest of the legal readings.
_ILLEGAL, _BY_HAND, _REPEAT, _LATE_START = 1 << 40, 16, 2, 1
_UNSEEN = "new"

_Trail = tuple["_Trail", tuple[Step, ...]] | None
_Reading = tuple[int, _Trail]
"""Its cost, and its steps as a linked list, which readings with a common past share."""
_Instant = tuple[int, ...]
_Key = TypeVar("_Key")


class Lifecycle:
    def __init__(self, unlogged: Meaning, heartbeats: bool) -> None:
        """`unlogged` states leave no row. With `heartbeats`, `active` twice in a row is not a second start."""
        self._moves = set(job_moves())
        for via in _states_of(unlogged):
            sources = [source for source, target in self._moves if target == via]
            self._moves |= {(before, after) for before in sources for source, after in self._moves if source == via}
        self._heartbeats = heartbeats
        self._crossings: dict[tuple[str, _Instant], dict[str, tuple[int, tuple[Step, ...]]]] = {}

    def explain(self, rows: Sequence[int]) -> list[Step]:
        """One job's rows, each a meaning and perhaps `TIED`, in the order that takes the fewest illegal moves."""
        readings: dict[str, _Reading] = {_UNSEEN: (0, None)}
        starts = [position for position, row in enumerate(rows) if not row & TIED]
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
            instant = tuple(rows[start:end])
            earlier, readings = readings, {}
            for source, (spent, trail) in earlier.items():
                if (source, instant) not in self._crossings:
                    self._crossings[source, instant] = self._cross(source, instant, start)
                for target, (cost, steps) in self._crossings[source, instant].items():
                    _keep_cheaper(readings, target, spent + cost, (trail, steps))
        last = min(readings, key=lambda state: (readings[state][0], state not in CLOSED))
        return [
            Step(start + position, state, kind)
            for start, steps in zip(starts, _unwind(readings[last][1]), strict=True)
            for position, state, kind in steps
        ]

    def _cross(self, source: str, instant: _Instant, start: int) -> dict[str, tuple[int, tuple[Step, ...]]]:
        """The cheapest way from `source` through the rows of one instant, for each state that it can end in.

        A row that is there several times may have been written twice, so its copies may be left out, as repeats.
        """
        positions: dict[Meaning, list[int]] = {}
        for position, row in enumerate(instant):
            positions.setdefault(row & ~TIED, []).append(position)
        copies = list(positions.items())
        best: dict[str, _Reading] = {}
        layer: dict[tuple[str, tuple[int, ...]], _Reading] = {(source, (0,) * len(copies)): (0, None)}
        allowance = MAX_ORDERS + len(instant) * len(JOB_STATES)
        while layer:
            allowance -= len(layer)
            if allowance < 0:
                raise TooManyOrders(start)
            earlier, layer = layer, {}
            for (state, used), (spent, trail) in earlier.items():
                if all(used):
                    _keep_cheaper(best, state, spent + (len(instant) - sum(used)) * _REPEAT, trail)
                for index, step, cost in self._next_steps(state, used, copies):
                    now_used = (*used[:index], used[index] + 1, *used[index + 1 :])
                    _keep_cheaper(layer, (step.state, now_used), spent + cost, (trail, (step,)))
        return {state: (cost, tuple(step for (step,) in _unwind(trail))) for state, (cost, trail) in best.items()}

    def _next_steps(
        self, source: str, used: Sequence[int], copies: Sequence[tuple[Meaning, list[int]]]
    ) -> Iterator[tuple[int, Step, int]]:
        for index, (meaning, positions) in enumerate(copies):
            if used[index] < len(positions):
                for target in _states_of(meaning):
                    kind, cost = self._judge(source, target)
                    if kind is Kind.LEGAL or not used[index]:
                        yield index, Step(positions[used[index]], target, kind), cost

    def _judge(self, source: str, target: str) -> tuple[Kind, int]:
        is_move = (source, target) in self._moves
        if source == _UNSEEN:
            return Kind.FIRST, 0 if is_move else _LATE_START
        if source == target and (source != "active" or self._heartbeats):
            return Kind.REPEAT, _REPEAT
        if not is_move:
            return Kind.ILLEGAL, _ILLEGAL
        by_hand = (source in CLOSED and target != "deleted") or (target == "archived" and source != "active")
        return Kind.LEGAL, _BY_HAND if by_hand else 0


def _keep_cheaper(readings: dict[_Key, _Reading], key: _Key, cost: int, trail: _Trail) -> None:
    if key not in readings or cost < readings[key][0]:
        readings[key] = cost, trail


def _unwind(trail: _Trail) -> list[tuple[Step, ...]]:
    links: list[tuple[Step, ...]] = []
    while trail is not None:
        links.append(trail[1])
        trail = trail[0]
    return links[::-1]
