"""Attempts that have ended, but that the queue may not have recorded yet.

Without a `settle`, any of the jobs that ever finished could be the one still holding a slot, and the oracle would keep
a state for each way to choose them. Nothing but a line that names such a job can tell these states from the one in
which it is recorded and its slot merely not yet free. So only that one is kept, until such a line comes.
"""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...model import Call, State
from ...model.core.state import Counters, Slot, find, remove, with_slot
from .state_set import StateSet

MOST_UNACKNOWLEDGED = 1_000
"""An attempt is taken to have been recorded once so many later ones have ended."""


class UnacknowledgedAttempts:
    def __init__(self, slots: dict[str, Slot] | None = None) -> None:
        self._slots = dict(slots or {})

    def copy(self) -> "UnacknowledgedAttempts":
        return UnacknowledgedAttempts(self._slots)

    def forget(self) -> None:
        """The queue has come to rest, so all are recorded."""
        self._slots.clear()

    def set_aside(self, state_set: StateSet, open_calls: Collection[Call]) -> None:
        """`state_set` must be closed, so that it holds the recorded twin of each state that is dropped."""
        if any(call.op in ("observe", "crash") for call in open_calls):
            return
        named = {call.job for call in open_calls if call.op != "finish"}
        slots = {
            s.name: s for state in state_set.states for s in state.slots if _ends_plainly(s) and s.name not in named
        }
        if slots:
            state_set.drop(lambda state: any(slot.finish and slot.name in slots for slot in state.slots))
            self._slots |= slots
            while len(self._slots) > MOST_UNACKNOWLEDGED:
                del self._slots[next(iter(self._slots))]

    def bring_back(self, state_set: StateSet, call: Call, names: Iterable[str]) -> None:
        """Add the states in which the jobs that a call names, or that a crash could catch, are still unrecorded."""
        if self._slots:
            for name in list(self._slots)[-8:] if call.op == "crash" else names:
                if slot := self._slots.pop(name, None):
                    state_set.widen(lambda state, slot=slot: _unrecorded(state, slot))


def _ends_plainly(slot: Slot) -> bool:
    """Whether recording the attempt sets no timer and frees no ID."""
    job, finish = slot.job, slot.finish
    if not job or not finish or job.timer or job.key is not None or slot.batch:
        return False
    return not job.retention if finish.outcome == "ok" else job.retried >= job.max_retry


def _unrecorded(state: State, slot: Slot) -> State | None:
    emptied = next((each for each in state.slots if not each.job and not each.batch), None)
    if not emptied or not slot.finish:
        return None
    if (job := find(state, slot.name)).state == "archived":
        state = remove(state, job)
    elif job.state != "deleted":
        return None
    if counters := state.counters:
        good = slot.finish.outcome in ("ok", "revoke")
        state = replace(state, counters=Counters(counters.successful - good, counters.failed - (not good)))
    endings = tuple(ending for ending in state.endings if ending.name != slot.name)
    return with_slot(replace(state, endings=endings), emptied, slot)
