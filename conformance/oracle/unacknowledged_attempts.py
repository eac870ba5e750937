"""Attempts that have ended, but that the queue may not have recorded yet.

Without a `settle`, any job that ever finished could be the one that still holds a slot, and the oracle would keep a
candidate for each way to choose them. Only a line that names such a job, a crash or its timer can tell those from the
one in which it is recorded and its slot is not yet free. So only that one is kept, and the others are restored on need.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache, partial
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from ...model import CLOSED, MODEL, OPS_ON_A_JOB, Call, State, ops_that, under_each_choice
from ...model.core.state import Slot, Worker, find, remove, with_slot, with_worker, without_result
from ...model.features import clock
from .state_set import StateSet

MOST_SET_ASIDE = 1_000
MOST_STATES_AFTER_A_CRASH: float = 2_000
MOST_STATES_AFTER_A_TIMER: float = 24
"""Past these limits, explanations are given up, and a line that nothing explains is inconclusive."""

_KILLING_OPS = ops_that("kills_handlers")
_EMPTY_SLOT = Slot(None)


class _Attempt(NamedTuple):
    slots: tuple[Slot, ...]
    """Several, where the candidates differ on when its timeout began."""
    recorded: State
    """A state that holds only what recording the attempt adds."""
    times_out: float
    """The real time, plus all advances, from which its timeout may fire."""
    advanced: float
    """By how much the clock had been advanced when it was set aside."""


class UnacknowledgedAttempts:
    def __init__(self) -> None:
        self.gave_up = False
        """Whether some explanation has been lost for good."""
        self._attempts: dict[str, _Attempt] = {}
        self._forgot_some = False
        self._first_timeout = inf
        self._advanced = 0.0

    def copy(self) -> UnacknowledgedAttempts:
        copy = UnacknowledgedAttempts()
        vars(copy).update(vars(self), _attempts=dict(self._attempts))
        return copy

    def forget(self) -> None:
        """All are recorded: the queue has come to rest, or has filled every slot again."""
        self._attempts.clear()
        self._forgot_some, self._first_timeout = False, inf

    def note_recorded(self, jobs: Iterable[str]) -> None:
        for job in jobs if self._attempts else ():
            self._attempts.pop(job, None)

    def forget_unless_a_slot_is_empty(self, state_set: StateSet) -> None:
        if self._attempts and not any(map(_could_hold_an_attempt, state_set.states)):
            self.forget()

    def set_aside(self, state_set: StateSet, job: str, open_calls: Collection[Call]) -> None:
        """`state_set` must be closed, so that it holds the recorded twin of each candidate that is dropped."""
        for call in open_calls:
            if call.op in ("observe", "advance", *_KILLING_OPS) or (call.job == job and call.op in OPS_ON_A_JOB):
                return
        found = {slot: s for s in state_set.states for slot in s.worker.slots if slot.finish and slot.name == job}
        if found and (recorded := _if_it_ends_plainly(found)):
            state_set.drop(lambda state: not found.keys().isdisjoint(state.worker.slots))
            firings = (
                clock.earliest_firing(s, slot.job.timer) for slot, s in found.items() if slot.job and slot.job.timer
            )
            attempt = _Attempt((*found,), recorded, min(firings, default=inf) + self._advanced, self._advanced)
            self._attempts[job], self._first_timeout = attempt, min(self._first_timeout, attempt.times_out)
            if len(self._attempts) > MOST_SET_ASIDE:
                self._forgot_some = True
                self.gave_up |= self._attempts.pop(next(iter(self._attempts))).times_out < inf

    def restore_for(
        self,
        call: Call,
        names: Iterable[str],
        now: float,
        state_set: StateSet,
        prepare: Callable[[Iterable[str]], None],
    ) -> None:
        """Add the candidates in which the attempts that matter to a call, or that it names, are still unrecorded."""
        horizon = now + self._advanced + call.seconds
        needed: dict[str, float] = {}
        if call.op in _KILLING_OPS:
            self.gave_up |= self._forgot_some
            needed = dict.fromkeys(reversed(self._attempts), MOST_STATES_AFTER_A_CRASH)
        elif call.seconds or horizon >= self._first_timeout:
            for name, attempt in reversed(self._attempts.items()):
                if horizon >= attempt.times_out or (
                    call.seconds and any(j.timer for j in attempt.recorded.store.stored)
                ):
                    needed[name] = MOST_STATES_AFTER_A_TIMER
            later = (attempt.times_out for attempt in self._attempts.values() if attempt.times_out > horizon)
            self._first_timeout = min(later, default=inf)
        for name in names:
            if name in self._attempts:
                needed[name] = inf
            elif self._forgot_some:
                self.gave_up |= any(find(state, name).state in CLOSED for state in state_set.states)
        prepare(needed)
        for name, most_states in needed.items():
            attempt = self._attempts.pop(name)
            if len(state_set.candidates) < most_states:
                state_set.widen(partial(_unrecorded, attempt, self._advanced - attempt.advanced))
            else:
                self.gave_up = True
        self._advanced += call.seconds


def _if_it_ends_plainly(found: dict[Slot, State]) -> State | None:
    """What recording the attempt adds, unless it could affect another job, as a retry or an ID set free would."""
    outcomes: set[State | None] = set()
    for slot, state in found.items():
        job, finish = slot.job, slot.finish
        if not job or not finish or job.key is not None or job.cancelled or slot.batch:
            return None
        alone = Slot(replace(job, name="", serial=0, timer=None), Call(finish.op, outcome=finish.outcome))
        outcomes.add(_recorded(State(state.setup, state.choices, Worker("running", 1, slots=(alone,)))))
    return None if None in outcomes else outcomes.pop()


@lru_cache(maxsize=1024)
def _recorded(state: State) -> State | None:
    """What the model makes of a state with nothing but one finished attempt, if that ends its job under any choices."""
    after = [move.state for _, moves in under_each_choice(state, MODEL.moves) for move in moves]
    return after[0] if all(find(each, "").state in CLOSED for each in after) else None


def _could_hold_an_attempt(state: State) -> bool:
    """Where outcomes are recorded late, a recorded attempt leaves no empty slot behind."""
    if "finish" in state.setup.hello.lag:
        return state.worker.status in ("running", "pausing", "stopping")
    return _EMPTY_SLOT in state.worker.slots


def _unrecorded(attempt: _Attempt, advanced: float, state: State) -> Iterator[State]:
    """Whatever the state holds of the job is taken out, and the attempt goes back into an empty slot."""
    job, worker, added = find(state, attempt.slots[0].name), state.worker, attempt.recorded.worker
    if _could_hold_an_attempt(state) and job.state in CLOSED:
        state = without_result(remove(state, job), job.name)
        if not worker.crashed:
            state = with_worker(
                state, successful=worker.successful - added.successful, failed=worker.failed - added.failed
            )
        for slot in attempt.slots:
            later = replace(slot, job=slot.job and clock.later(slot.job, advanced))
            yield with_slot(state, _EMPTY_SLOT if _EMPTY_SLOT in worker.slots else None, later)
