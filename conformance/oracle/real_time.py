"""What the times on a history's lines say of timers, where the queue's clock cannot be advanced."""

from math import inf

from msgspec.structs import replace

from ...model import Call, Hello, Job, State
from ...model.core.state import Timer, with_store, with_worker
from ..protocol.wire import ProtocolError
from .state_set import StateSet

SETTLE_GRACE = 10.0
"""A `settle` obliges a real timer to have fired only if it was due so many seconds before."""


class RealTime:
    def __init__(self, hello: Hello, now: float) -> None:
        self.now = now
        """Infinite once a line that needed a time has come without one: then any timer may have fired."""
        self._hello = hello
        self._has_timers = False
        self._slowest = 0.0
        """The longest that a call has taken, and so how long after its call a timer may have been set."""
        self._started: dict[str, float] = {}
        """For each running job, a time by which its timeout had been set."""

    def reach(self, t: object) -> None:
        if (time := _seconds(t, "t")) > self.now:
            self.now = time

    def note_call(self, call: Call, timed: bool) -> None:
        if self._hello.sets_real_timer(call):
            self._has_timers = True
            self.note_event(timed)
        if call.op == "finish":
            self._started.pop(call.job, None)

    def note_start(self, job: str) -> None:
        if self._has_timers:
            self._started[job] = self.now

    def note_event(self, timed: bool) -> None:
        if self._has_timers and not timed:
            self.now = inf

    def note_return(self, call: Call) -> None:
        if call.op in ("add", "finish") and call.t:
            self._slowest = max(self._slowest, self.now - call.t)

    def note_settle(self, settle: Call, state_set: StateSet) -> None:
        self._outlast(settle.t - SETTLE_GRACE, state_set)

    def note_quiet(self, quiet: object, timed: bool, state_set: StateSet) -> None:
        """A timer must have fired if it was due for the second half of the silence."""
        silence = _seconds(quiet, "quiet")
        self.now += 0 if timed else silence
        self._outlast(self.now - silence / 2, state_set)

    def _outlast(self, time: float, state_set: StateSet) -> None:
        if self._has_timers and self.now != inf:
            state_set.expect_anything()
            state_set.close(self.now)
            state_set.change_states(lambda state: _with_timers_due(state, time - self._slowest, self._started))


def _with_timers_due(state: State, time: float, started: dict[str, float]) -> State:
    """Make due the real timers that had run out by `time`."""

    def judged(job: Job, set_by: float = -inf) -> Job:
        if job.timer and max(job.timer.since, set_by) + job.timer.left <= time:
            return replace(job, timer=Timer(-state.setup.hello.timer_resolution))
        return job

    slots = (replace(s, job=judged(s.job, started.get(s.name, inf))) if s.job else s for s in state.worker.slots)
    return with_store(with_worker(state, slots=tuple(slots)), stored=tuple(map(judged, state.store.stored)))


def _seconds(value: object, field: str) -> float:
    if not isinstance(value, (int, float)) or not 0 <= value < 1e15:
        raise ProtocolError(f"{field} must be a number of seconds")
    return value
