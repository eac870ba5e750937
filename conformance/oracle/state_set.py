"""The set of candidates that could explain a history so far, each with the transitions that every path to it took."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import reduce
from math import inf

from ...model import (
    TRANSITIONS,
    Call,
    Choices,
    Rule,
    State,
    Transition,
    Undecided,
    simplified,
    under_each_choice,
)
from ...model.core.state import with_choices
from ...model.engine import Taken
from ...model.features import clock
from ...model.features.observations import Read
from . import matching
from .blame import nearness
from .candidate import Candidate
from .matching import Mismatch

Judge = Callable[[Candidate], Candidate | Mismatch]
Masks = dict[Candidate, int]
"""For each candidate, the bits of its transitions and its flags."""

MOST_STATES = 20_000

_BUSY = 1
"""Set on a candidate that has a move left that it must make."""
_FINAL = 2
"""Set on one that has no move left at all."""
_FLAGS = _BUSY | _FINAL
BITS = {transition: 4 << at for at, transition in enumerate(TRANSITIONS)}


class Overflow(Exception):
    """The oracle has reached one of its limits, so the history cannot be judged."""


class Refuted(Exception):
    """No candidate explains a line. The mismatch is that of the one which came nearest, at rest if it can be."""

    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch = mismatch


class StateSet:
    def __init__(self, states: Iterable[State], most: int = MOST_STATES) -> None:
        self.candidates: Masks = dict.fromkeys(map(Candidate, states), 0)
        self.placed_by: dict[tuple[str, str], Transition] = {}
        """For a job and a state, the last transition that could have put it there. It only names broken rules."""
        self._most = most
        self._closed_until = -inf
        """The real time until which the set holds all that can follow unprompted from those that are not `_new`."""
        self._has_timers = False
        self._new: list[Candidate] = []
        self._in_full: tuple[Masks, list[Judge]] | None = None
        """While rest is expected: every candidate, and what has been said since."""

    @property
    def states(self) -> list[State]:
        return [candidate.state for candidate in self.candidates]

    def assuming(self, fixed: Choices | None = None) -> StateSet:
        """A copy, with only the candidates that allow these choices."""
        copy = StateSet((), self._most)
        copy.placed_by, copy._has_timers = self.placed_by, self._has_timers
        for candidate, mask in self.candidates.items():
            choices = candidate.state.choices
            if fixed is None or choices is fixed:
                _merge(copy.candidates, candidate, mask)
            elif choices.allow(fixed):
                _merge(copy.candidates, candidate.with_state(with_choices(candidate.state, fixed)), mask)
        return copy

    def begin(self, call: Call, reads: Sequence[Read] = ()) -> None:
        self._has_timers |= call.sets_timer
        candidates: Masks = {}
        for before, mask in self.candidates.items():
            for _, (after, move) in _forks(before, lambda each: each.begun(call, reads)):
                _merge(candidates, after, self._with(mask, move.taken))
        self.candidates, self._closed_until = candidates, -inf

    def begin_acting(self, now: float, call: Call) -> None:
        """A faster `begin` for a call that cannot block. Until it takes effect, it changes no other move."""
        if now >= self._closed_until or self._new:
            return self.begin(call)
        self._has_timers |= call.sets_timer
        before, self.candidates = self.candidates, {}
        for candidate, mask in before.items():
            opened, _ = candidate.begun(call)
            _merge(self.candidates, opened, mask & ~_FINAL | _BUSY)
            for _, (after, move) in _forks(opened, lambda each: each.performed(call)):
                if _merge(self.candidates, after, self._with(mask & ~_FLAGS, move.taken)):
                    self._new.append(after)
        return None

    def change(self, change: Callable[[Candidate], Candidate]) -> None:
        before = self.candidates
        self._keep(change)
        if before.keys() != self.candidates.keys():
            self._closed_until = -inf

    def change_states(self, change: Callable[[State], State]) -> None:
        self.change(lambda candidate: candidate.with_state(change(candidate.state)))

    def drop(self, unwanted: Callable[[State], bool]) -> None:
        self.candidates = {each: mask for each, mask in self.candidates.items() if not unwanted(each.state)}

    def widen(self, variants: Callable[[State], Iterable[State]]) -> None:
        for candidate, mask in list(self.candidates.items()):
            for other in variants(candidate.state):
                _merge(self.candidates, candidate.with_state(other), mask)
        self._closed_until = -inf

    def reopen(self) -> None:
        self.expect_anything()
        self._closed_until = -inf

    def see(self, now: float, line: Judge) -> None:
        """Keep the candidates that explain a line. What is left is still closed, since a line enables no move."""
        self.close(now)
        if self._in_full:
            try:
                self._keep(line)
                return self._in_full[1].append(line)
            except Refuted:
                self.expect_anything()
        return self._keep(line)

    def expect_rest(self, now: float) -> None:
        """A shortcut for when `rest` will most likely come before any further call: follow only those at rest.

        Whatever a candidate could say on its way to rest, it can still say there.
        """
        self.close(now)
        self._in_full = self.candidates, []
        self.candidates = _at_rest(self.candidates)

    def expect_anything(self) -> None:
        """Leave the shortcut, as one must before anything but `see` and `rest`."""
        if self._in_full:
            (self.candidates, said), self._in_full = self._in_full, None
            for line in said:
                self._keep(line)

    def rest(self, now: float, excused: Container[Rule], spared: Container[int] = ()) -> None:
        """Keep the candidates that have nothing left to do or to say."""
        self.close(now)
        everything, self._in_full = self.candidates, None
        self.candidates = _at_rest(everything)
        try:
            self._keep(lambda candidate: matching.at_rest(candidate, excused, spared))
        except Refuted:
            self.candidates = everything
            raise
        if not all(mask & _FINAL for mask in self.candidates.values()):
            self._closed_until = -inf

    def close(self, now: float) -> None:
        """Add every candidate that can follow out of sight."""
        if now >= self._closed_until:
            self.expect_anything()
            self._new, self._closed_until = list(self.candidates), inf
        candidates, todo = self.candidates, self._new
        while todo:
            candidate = todo.pop()
            if candidate not in candidates:
                continue
            try:
                moves = candidate.successors(now)
            except Undecided:
                mask = candidates.pop(candidate) & ~_FLAGS
                forks = _forks(candidate, lambda each: each.successors(now))
                todo += [fork for fork, _ in forks if _merge(candidates, fork, mask)]
                continue
            mask, flags = candidates[candidate] & ~_FLAGS, 0 if moves else _FINAL
            for after, move in moves:
                flags |= move.required
                if _merge(candidates, after, self._with(mask, move.taken)):
                    todo.append(after)
            candidates[candidate] = mask | flags
            if self._has_timers:
                self._closed_until = min(self._closed_until, clock.next_firing(candidate.state, now))
            if len(candidates) > self._most:
                raise Overflow(f"more than {self._most:,} states could explain it, since too many calls overlap")

    def merge_choices(self) -> None:
        """Candidates that were forked on a choice, and have come to be alike again, become one."""
        if len(settings := self.choices()) == 1:
            return
        any_choices = next(iter(settings))
        alike: dict[Candidate, dict[Choices, int]] = {}
        for each, mask in self.candidates.items():
            alike.setdefault(each.with_state(with_choices(each.state, any_choices)), {})[each.state.choices] = mask
        self.candidates, self._closed_until = {}, -inf
        for each, masks in alike.items():
            for choices in simplified(set(masks)):
                self.candidates[each.with_state(with_choices(each.state, choices))] = reduce(
                    int.__and__, masks.values()
                )

    def certainly_took(self) -> list[Transition]:
        mask = reduce(int.__and__, self.candidates.values())
        return [transition for transition, bit in BITS.items() if mask & bit]

    def choices(self) -> set[Choices]:
        return {candidate.state.choices for candidate in self.candidates}

    def _with(self, mask: int, taken: Taken) -> int:
        for transition, job in taken:
            mask |= BITS[transition]
            if job and transition.source != transition.target:
                self.placed_by[job, transition.target] = transition
            elif job and transition.source == "new":
                self.placed_by[job, "blocked" if transition.blocks else "deleted"] = transition
        return mask

    def _keep(self, judge: Judge) -> None:
        kept: Masks = {}
        mismatches: list[tuple[Mismatch, int]] = []
        for candidate, mask in self.candidates.items():
            try:
                verdicts = (judge(candidate),)
            except Undecided:
                verdicts = [verdict for _, verdict in _forks(candidate, judge)]
            for verdict in verdicts:
                if isinstance(verdict, Candidate):
                    kept[verdict] = kept.get(verdict, -1) & mask
                else:
                    mismatches.append((verdict, mask & _BUSY))
        if not kept:
            raise Refuted(max(mismatches, key=lambda each: (nearness(each[0]), -each[1]))[0])
        self.candidates = kept


def _at_rest(candidates: Masks) -> Masks:
    return {each: mask for each, mask in candidates.items() if not mask & _BUSY}


def _forks[T](candidate: Candidate, question: Callable[[Candidate], T]) -> list[tuple[Candidate, T]]:
    try:
        return [(candidate, question(candidate))]
    except Undecided:
        answers = under_each_choice(candidate.state, lambda state: question(candidate.with_state(state)))
        return [(candidate.with_state(state), answer) for state, answer in answers]


def _merge(candidates: Masks, candidate: Candidate, mask: int) -> bool:
    """Reach a candidate by one more path. True if that is news which its successors must hear."""
    known = candidates.get(candidate)
    if known is None:
        candidates[candidate] = mask
        return True
    if known & ~mask & ~_FLAGS:
        candidates[candidate] = known & (mask | _FLAGS)
        return True
    return False
