"""Interpreting one job's rows with the fewest illegal moves: the state of each row, and the order of equal times."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...model import CLOSED, JOB_STATES, job_moves
from ..errors import InputError
from .queues import Queue

MAX_ORDERS = 100_000

Meaning = tuple[str, ...]
"""The states that a row may stand for, the likeliest first. queues.py describes what else it may hold."""
IGNORE, NEW = "ignore", "new"

Code = int
"""A row: the index of its meaning times `PER_MEANING`, plus these flags."""
TIED = 1
"""It has the time of the row before, within the skew."""
COPY = 2
"""It has exactly the time and the meaning of the row before."""
PER_MEANING = 4


class Kind(IntEnum):
    FIRST = 0
    LEGAL = 1
    ILLEGAL = 2
    REPEAT = 3


class Step(NamedTuple):
    position: int
    state: str
    kind: Kind
    is_unusual: bool = False
    """Legal, but only because an operator may have done it, or because the log may begin in the job's mid-life."""


class TooManyOrders(Exception):
    """The rows of one instant, which begin at `position`, can be ordered in more ways than are worth trying."""

    def __init__(self, position: int) -> None:
        self.position = position


def checked_states(states: Iterable[str], option: str, also: Sequence[str] = ()) -> Meaning:
    checked = tuple(states)
    for state in checked:
        if state not in (*JOB_STATES, *also):
            raise InputError(f"{option}: {state!r} is not a state. The states are {', '.join(JOB_STATES)}")
    return checked


# The costs of an interpretation. Only the first decides the verdict; the others pick the likeliest legal one.
_ILLEGAL = 1 << 40
_BY_OPERATOR = 128
_IGNORED = _REDELIVERED = 32
_UNFINISHED = 6
_LESS_LIKELY = 5
_REPEAT = 4
_MID_LIFE = 2
_ID_REUSED = 1

_Steps = tuple["_Steps", tuple[Step, ...]] | None
"""A linked list, which interpretations with a common past share."""
_Interpretation = tuple[int, _Steps]
"""Its cost and its steps."""
_Instant = tuple[Code, ...]
_Outcomes = dict[str, tuple[int, tuple[Step, ...]]]


class Lifecycle:
    def __init__(
        self, meanings: Sequence[Meaning], queue: Queue, unlogged: Meaning, heartbeats: bool, precise: bool
    ) -> None:
        """`unlogged` states leave no row. With `heartbeats`, `active` twice in a row is not
        a second start. `precise` says that the log's times have fractions of a second.
        """
        self._meanings = meanings
        self._moves = set(job_moves())
        for via in unlogged:
            sources = [source for source, target in self._moves if target == via]
            self._moves |= {(before, after) for before in sources for source, after in self._moves if source == via}
        self._moves |= {(states[0], states[-1]) for states in map(str.split, queue.paths)}
        self._counted = ("active",) if queue.logs_success_twice else ("active", "completed")
        self._heartbeats = heartbeats
        self._precise = precise
        self._outcomes: dict[tuple[str, _Instant, bool], _Outcomes] = {}

    def interpret(self, rows: Sequence[Code]) -> list[Step]:
        """One job's rows, in the order that takes the fewest illegal moves."""
        strict = self._ran_twice_at_once(rows)
        best: dict[str, _Interpretation] = {NEW: (0, None)}
        starts = [position for position, row in enumerate(rows) if not row & TIED]
        for start, end in pairwise([*starts, len(rows)]):
            instant = tuple(rows[start:end])
            earlier, best = best, {}
            for source, (spent, past) in earlier.items():
                key = source, instant, strict
                if key not in self._outcomes:
                    self._outcomes[key] = self._order(*key, start)
                for target, (cost, steps) in self._outcomes[key].items():
                    _keep_cheaper(best, target, spent + cost, (past, steps))
        last = min(best, key=lambda state: best[state][0] + _UNFINISHED * (state not in CLOSED))
        return [
            step._replace(position=start + step.position)
            for start, steps in zip(starts, _as_list(best[last][1]), strict=True)
            for step in steps
        ]

    def _ran_twice_at_once(self, rows: Sequence[Code]) -> bool:
        """Whether two successes have no start between them, and each has a start of its own that did not fail.

        Neither is then a row that was written twice, and the second start is no redelivery after a crash. Exact copies
        are excused if all the job's rows were written twice, and a copy of a success is if times are precise.
        """
        states = [self._meanings[row // PER_MEANING][0] for row in rows]
        if states.count("completed") < 2 or self._heartbeats:
            return False
        all_doubled = all((row | after) & COPY for row, after in pairwise([*rows, 0]))
        if all_doubled and not {"active", "completed"}.issuperset(states):
            return False
        instants = accumulate(not row & TIED for row in rows)
        starts: list[int] = []
        successes: list[int] = []
        failures, running = 0, False
        for instant, state, row in zip(instants, states, rows, strict=True):
            if state == "active" or (state == "completed" and not (self._precise and row & COPY)):
                running = state == "active"
                (starts if running else successes).append(instant)
            elif state in ("retry", "archived") and running:
                failures, running = failures + 1, False
        return len(starts) - failures >= len(successes) and any(
            bisect(starts, first) == bisect(starts, second) for first, second in pairwise(successes)
        )

    def _order(self, source: str, instant: _Instant, strict: bool, start: int) -> _Outcomes:
        """The cheapest way from `source` through the rows of one instant, for each state that it can end in.

        A row that is there several times may have been written twice, so its copies may be left out, as repeats.
        If `strict`, every start and every success counts.
        """
        positions: dict[Meaning, list[int]] = {}
        for position, row in enumerate(instant):
            positions.setdefault(self._meanings[row // PER_MEANING], []).append(position)
        groups = [
            (meaning, at, len(at) if strict and meaning[0] in self._counted else 1) for meaning, at in positions.items()
        ]
        # Or else `queued`, between two runs, would pass for an operator's retry of a job whose beginning is not logged.
        must_begin = strict and source == NEW and any((NEW, meaning[0]) in self._moves for meaning in positions)
        best: dict[str, _Interpretation] = {}
        layer: dict[tuple[str, tuple[int, ...]], _Interpretation] = {(source, (0,) * len(groups)): (0, None)}
        allowance = MAX_ORDERS + len(instant) * len(JOB_STATES)
        while layer:
            allowance -= len(layer)
            if allowance < 0:
                raise TooManyOrders(start)
            earlier, layer = layer, {}
            for (state, used), (spent, past) in earlier.items():
                if all(count >= required for count, (_, _, required) in zip(used, groups, strict=True)):
                    _keep_cheaper(best, state, spent + (len(instant) - sum(used)) * _REPEAT, past)
                for index, (meaning, at, required) in enumerate(groups):
                    if used[index] == len(at):
                        continue
                    now_used = (*used[:index], used[index] + 1, *used[index + 1 :])
                    for step, cost in self._steps(state, meaning, at[used[index]], strict):
                        if must_begin and step.kind is Kind.FIRST and step.is_unusual:
                            continue
                        if step.kind is Kind.LEGAL or used[index] < required:
                            _keep_cheaper(layer, (step.state, now_used), spent + cost, (past, (step,)))
        return {state: (cost, tuple(step for (step,) in _as_list(past))) for state, (cost, past) in best.items()}

    def _steps(self, source: str, meaning: Meaning, position: int, strict: bool) -> Iterator[tuple[Step, int]]:
        """What one row may do to a job in `source`, and at what cost."""
        for rank, alternative in enumerate(meaning):
            target, _, only_from = alternative.partition(" from ")
            if only_from and source not in (only_from, NEW):
                continue
            if target == IGNORE:
                if source != NEW:  # A first row cannot be late.
                    yield Step(position, source, Kind.REPEAT), _IGNORED
            else:
                kind, cost = self._judge(source, target, strict)
                yield Step(position, target, kind, cost in (_BY_OPERATOR, _MID_LIFE)), cost + rank * _LESS_LIKELY

    def _judge(self, source: str, target: str, strict: bool) -> tuple[Kind, int]:
        if target == NEW:
            return Kind.REPEAT, 0 if source == NEW else _ID_REUSED if source in CLOSED else _BY_OPERATOR
        is_move = (source, target) in self._moves
        if source == NEW:
            return Kind.FIRST, 0 if is_move else _MID_LIFE
        if source == target:
            if strict and source in self._counted:
                return Kind.ILLEGAL, _ILLEGAL
            if source != "active" or self._heartbeats:
                return Kind.REPEAT, _REPEAT
            if is_move:
                return Kind.LEGAL, _REDELIVERED
        if not is_move:
            return Kind.ILLEGAL, _ILLEGAL
        by_operator = (source in CLOSED and target != "deleted") or (target == "archived" and source != "active")
        return Kind.LEGAL, _BY_OPERATOR if by_operator else 0


def _keep_cheaper[Key](best: dict[Key, _Interpretation], key: Key, cost: int, steps: _Steps) -> None:
    if key not in best or cost < best[key][0]:
        best[key] = cost, steps


def _as_list(steps: _Steps) -> list[tuple[Step, ...]]:
    links: list[tuple[Step, ...]] = []
    while steps is not None:
        links.append(steps[1])
        steps = steps[0]
    return links[::-1]
