"""Attempts that have ended, but that the queue may not have recorded yet.

Without a `settle`, any job that ever finished could be the one that still holds a slot, and the oracle would keep a
candidate for each way to choose them. Only a line that names such a job, a crash or its timer can tell those from the
one in which it is recorded and its slot is not yet free. So only that one is kept, and the others are restored on need.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from ...model import CLOSED, MODEL, OPS_ON_A_JOB, Call, State, ops_that, under_each_choice
from ...model.core.state import Slot, Worker, find, remove, with_slot, with_worker, without_result
from ...model.features import clock
from .state_set import StateSet

MOST_SET_ASIDE = 1_000
MOST_STATES_AFTER_A_CRASH: float = 2_000
MOST_STATES_AFTER_A_TIMER: float = 64
"""Past these limits, explanations are given up, and a line that nothing explains is inconclusive."""

_KILLING_OPS = ops_that("kills_handlers")
_EMPTY_SLOT = Slot(None)


class _Attempt(NamedTuple):
    slot: Slot
    counted: Worker
    """Its counters are what recording the attempt adds."""
    timer: float | None
    """If the clock matters to it, the real time from which its timeout may fire."""


class UnacknowledgedAttempts:
    def __init__(self) -> None:
        self.gave_up = False
        """Whether some explanation has been lost for good."""
        self._attempts: dict[str, _Attempt] = {}
        self._forgot_some = False
        self._first_timer = inf

    def copy(self) -> "UnacknowledgedAttempts":
        copy = UnacknowledgedAttempts()
        vars(copy).update(vars(self), _attempts=dict(self._attempts))
        return copy

    def forget(self) -> None:
        """All are recorded: the queue has come to rest, or has filled every slot again."""
        self._attempts.clear()
        self._forgot_some, self._first_timer = False, inf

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
        if len(found) == 1 and (attempt := _if_it_ends_plainly(*found.popitem())):
            state_set.drop(lambda state: attempt.slot in state.worker.slots)
            self._attempts[job] = attempt
            self._first_timer = min(self._first_timer, inf if attempt.timer is None else attempt.timer)
            if len(self._attempts) > MOST_SET_ASIDE:
                self._forgot_some = True
                self.gave_up |= self._attempts.pop(next(iter(self._attempts))).timer is not None

    def needed_by(self, op: str, names: Iterable[str], now: float, state_set: StateSet) -> dict[str, float]:
        """The attempts that matter to a line, each with the most candidates at which it is still restored."""
        needed: dict[str, float] = {}
        if op in _KILLING_OPS:
            self.gave_up |= self._forgot_some
            needed = dict.fromkeys(reversed(self._attempts), MOST_STATES_AFTER_A_CRASH)
        elif op == "advance" or now >= self._first_timer:
            timed = [name for name, attempt in self._attempts.items() if attempt.timer is not None]
            needed, self._first_timer = dict.fromkeys(reversed(timed), MOST_STATES_AFTER_A_TIMER), inf
        for name in names:
            if name in self._attempts:
                needed[name] = inf
            elif self._forgot_some:
                self.gave_up |= any(find(state, name).state in CLOSED for state in state_set.states)
        return needed

    def restore(self, state_set: StateSet, needed: dict[str, float]) -> None:
        """Add the candidates in which these attempts are still unrecorded."""
        for name, most_states in needed.items():
            attempt = self._attempts.pop(name)
            if len(state_set.candidates) < most_states:
                state_set.widen(lambda state, attempt=attempt: _unrecorded(state, attempt))
            else:
                self.gave_up = True


def _if_it_ends_plainly(slot: Slot, state: State) -> _Attempt | None:
    """Unless recording it could affect another job, as a retry or an ID that is set free would."""
    job, finish = slot.job, slot.finish
    if not job or not finish or job.key is not None or job.cancelled or slot.batch:
        return None
    alone = Slot(replace(job, name="", serial=0, timer=None), Call(finish.op, outcome=finish.outcome))
    recorded = _recorded(State(state.setup, state.choices, Worker("running", 1, slots=(alone,))))
    if recorded is None:
        return None
    is_timed = job.timer or any(each.timer for each in recorded.store.stored)
    return _Attempt(
        slot, recorded.worker, (clock.earliest_firing(state, job.timer) if job.timer else inf) if is_timed else None
    )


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


def _unrecorded(state: State, attempt: _Attempt) -> State | None:
    """Whatever the state holds of the job is taken out, and the attempt goes back into an empty slot."""
    emptied = _EMPTY_SLOT if _EMPTY_SLOT in state.worker.slots else None
    job = find(state, attempt.slot.name)
    if not _could_hold_an_attempt(state) or job.state not in CLOSED:
        return None
    state, worker = without_result(remove(state, job), job.name), state.worker
    if not worker.crashed:
        successful, failed = worker.successful - attempt.counted.successful, worker.failed - attempt.counted.failed
        state = with_worker(state, successful=successful, failed=failed)
    return with_slot(state, emptied, attempt.slot)
