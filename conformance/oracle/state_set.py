"""The set of model states that could explain a history so far, each with the transitions that every path to it took."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from functools import reduce
from math import inf

from ...model import (
    MODEL,
    TRANSITIONS,
    Call,
    Choices,
    Rule,
    State,
    Transition,
    Undecided,
    simplified,
    under_each_choice,
    visible,
)
from ...model.core.engine import Taken
from ...model.core.state import Read, with_choices
from ...model.features import clock
from ...model.visible import Mismatch

Judge = Callable[[State], State | Mismatch]

MOST_STATES = 20_000

_BUSY = 1
"""Set on a state that has a move left that it must make."""
_BITS = {transition: 2 << at for at, transition in enumerate(TRANSITIONS)}


class Overflow(Exception):
    """Too many states could explain the history for it to be judged."""


class Refuted(Exception):
    """No state explains a line. The mismatch is that of the state which came nearest, at rest if it can be."""

    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch = mismatch


class StateSet:
    def __init__(self, states: Iterable[State], most: int = MOST_STATES) -> None:
        self.states: dict[State, int] = dict.fromkeys(states, 0)
        self.placed_by: dict[tuple[str, str], Transition] = {}
        """For a job and a state, the last transition that could have put it there. It only names broken rules."""
        self._most = most
        self._closed_until = -inf
        """The real time until which the set holds every state that can follow unprompted."""
        self._in_full: tuple[dict[State, int], list[Judge]] | None = None
        """While rest is expected: every state, and what has been said since."""

    def assuming(self, fixed: Choices) -> "StateSet":
        """A copy with only the states that allow these choices."""
        copy = StateSet((), self._most)
        copy.placed_by = self.placed_by
        for state, mask in self.states.items():
            if state.choices is fixed:
                _merge(copy.states, state, mask)
            elif all(value in state.choices.domains[name] for name, value in fixed.items()):
                _merge(copy.states, with_choices(state, fixed), mask)
        return copy

    def begin(self, call: Call, reads: Iterable[Read] = ()) -> None:
        states: dict[State, int] = {}
        for before, mask in self.states.items():
            try:
                moves = [MODEL.begin(before, call, reads)]
            except Undecided:
                moves = [move for _, move in under_each_choice(before, lambda s: MODEL.begin(s, call, reads))]
            for state, taken, _ in moves:
                states[state] = states.get(state, -1) & self._with(mask, taken)
        self.states, self._closed_until = states, -inf

    def change(self, change: Callable[[State], State]) -> None:
        self._keep(change)
        self._closed_until = -inf

    def drop(self, unwanted: Callable[[State], bool]) -> None:
        self.states = {state: mask for state, mask in self.states.items() if not unwanted(state)}

    def widen(self, variant: Callable[[State], State | None]) -> None:
        for state, mask in list(self.states.items()):
            if other := variant(state):
                _merge(self.states, other, mask)
        self._closed_until = -inf

    def see(self, now: float, line: Judge) -> None:
        """Keep the states that can say a line. What is left is still closed, since saying a thing enables no move."""
        self.close(now)
        if self._in_full:
            with suppress(Refuted):
                self._keep(line)
                return self._in_full[1].append(line)
            self.expect_anything()
        return self._keep(line)

    def expect_rest(self, now: float) -> None:
        """A shortcut for when `rest` will most likely come before any further call: follow only the states at rest.

        Whatever a state could say on its way to rest, it can still say there.
        """
        self.close(now)
        self._in_full = self.states, []
        self.states = {state: mask for state, mask in self.states.items() if not mask & _BUSY}

    def expect_anything(self) -> None:
        """Leave the shortcut, as one must before anything but `see` and `rest`."""
        if self._in_full:
            (self.states, said), self._in_full = self._in_full, None
            for line in said:
                self._keep(line)

    def rest(self, now: float, excused: Container[Rule], spared: Container[int] = ()) -> None:
        """Keep the states that have nothing left to do or to say."""
        self.close(now)
        everything, self._in_full = self.states, None
        self.states = {state: mask for state, mask in everything.items() if not mask & _BUSY}
        try:
            self._keep(lambda s: visible.unsaid(MODEL, s, excused, spared) or visible.rested(MODEL, s, spared))
        except Refuted:
            self.states = everything
            raise
        self._closed_until = -inf

    def close(self, now: float) -> None:
        """Add every state that can follow out of sight."""
        if now < self._closed_until:
            return
        self.expect_anything()
        states, ripens = self.states, inf
        todo = list(states)
        while todo:
            state = todo.pop()
            if state not in states:
                continue
            try:
                moves = MODEL.moves(state, now)
            except Undecided:
                mask = states.pop(state) & ~_BUSY
                forks = under_each_choice(state, lambda s: MODEL.moves(s, now))
                todo += [fork for fork, _ in forks if _merge(states, fork, mask)]
                continue
            mask, busy = states[state] & ~_BUSY, 0
            for after, taken, owed in moves:
                busy |= owed
                if _merge(states, after, self._with(mask, taken)):
                    todo.append(after)
            states[state] = mask | busy
            if state.stored:
                ripens = min(ripens, clock.next_ripening(state, now))
            if len(states) > self._most:
                raise Overflow
        self._closed_until = ripens

    def merge_choices(self) -> None:
        """States that were forked on a choice, and have come to be alike again, become one."""
        if len(settings := self.choices()) == 1:
            return
        any_choices = next(iter(settings))
        alike: dict[State, dict[Choices, int]] = {}
        for state, mask in self.states.items():
            alike.setdefault(with_choices(state, any_choices), {})[state.choices] = mask
        self.states, self._closed_until = {}, -inf
        for state, masks in alike.items():
            for choices in simplified(set(masks)):
                self.states[with_choices(state, choices)] = reduce(int.__and__, masks.values())

    def certainly_took(self) -> list[Transition]:
        mask = reduce(int.__and__, self.states.values())
        return [transition for transition, bit in _BITS.items() if mask & bit]

    def choices(self) -> set[Choices]:
        return {state.choices for state in self.states}

    def _with(self, mask: int, taken: Taken) -> int:
        for transition, job in taken:
            mask |= _BITS[transition]
            if job and transition.source != transition.target:
                self.placed_by[job, transition.target] = transition
            elif job and transition.source == "new":
                self.placed_by[job, "deleted"] = transition
        return mask

    def _keep(self, judge: Judge) -> None:
        kept: dict[State, int] = {}
        mismatchs: list[tuple[Mismatch, int]] = []
        for state, mask in self.states.items():
            try:
                verdicts = [judge(state)]
            except Undecided:
                verdicts = [verdict for _, verdict in under_each_choice(state, judge)]
            for verdict in verdicts:
                if isinstance(verdict, State):
                    kept[verdict] = kept.get(verdict, -1) & mask
                else:
                    mismatchs.append((verdict, mask & _BUSY))
        if not kept:
            raise Refuted(max(mismatchs, key=lambda each: (each[0].nearness, -each[1]))[0])
        self.states = kept


def _merge(states: dict[State, int], state: State, mask: int) -> bool:
    """Reach a state by one more path. True if that is news which its successors must hear."""
    known = states.get(state)
    if known is None:
        states[state] = mask
        return True
    if known & ~mask & ~_BUSY:
        states[state] = known & (mask | _BUSY)
        return True
    return False
