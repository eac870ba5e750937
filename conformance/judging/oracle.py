"""The one judge of live runs, races and recorded histories: it follows an instance line by line."""

from collections import deque
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cache
from math import inf

from msgspec.structs import replace

from ...model import (
    CHOICES,
    MODEL,
    OPS,
    Answer,
    Call,
    Choices,
    Hello,
    Row,
    Rule,
    clock,
    initial,
    readings,
    topics,
    visible,
)
from ...model.visible import Objection
from ..report import Line
from .storeroom import Storeroom
from .stragglers import Stragglers
from .wire import PASSIVE_OPS, ProtocolError, as_answer, as_call
from .worlds import MOST_STATES, Refuted, Worlds

LONGEST_OBSERVE = 10_000
"""So many lines after an `observe`, it is taken not to have returned."""
SETTLE_GRACE = 10.0
"""A `settle` obliges a real timer to have fired only if it was due so many seconds before."""

Fault = tuple[Rule, str]
"""A rule, and the op of the call at which it is broken."""


@dataclass
class Violation(Exception):
    """A line that no state of the model explains."""

    rule: Rule
    row: Row | None
    objection: Objection
    line: Line
    number: int
    trigger: str
    """The op of the last call before it, and for a reading, of the last that could change anything."""

    @property
    def fault(self) -> Fault:
        return self.rule, self.trigger

    @property
    def is_omission(self) -> bool:
        """Whether something failed to happen, which mere slowness could also look like."""
        return self.objection.kind in ("no start", "no return", "read")


@dataclass
class Unreadable(ProtocolError):
    problem: str
    number: int

    def __str__(self) -> str:
        return self.problem


class Unjudgeable(Exception):
    """The history is well formed, but holds something that the model cannot speak of."""


class Oracle:
    """Follows one instance of a queue from its `reset`. `feed` raises `Violation` at the first impossible line."""

    def __init__(
        self,
        hello: Hello,
        reset: Call,
        choices: Iterable[Choices],
        excused: Collection[Fault] = (),
        most_states: int = MOST_STATES,
    ) -> None:
        """Waits and readings whose faults are `excused` are not judged, so that a known fault hides no other."""
        self.worlds = Worlds((initial(hello, reset, each) for each in choices), most_states)
        self.open = {reset.id: reset}
        self.held: dict[str, None] = {}
        """The jobs whose handlers are waiting at their gates, oldest first."""
        self._killed: set[str] = set()
        """Those that were held at the last crash. The checker never finishes them, but a history may."""
        self.fields_read: set[str] = set()
        self.rests = 0
        self._reset, self._faults = reset, excused
        self._last_op = self._last_act = reset.op
        self._excused = self._excused_at(reset.op)
        self._real_time = "advance" not in hello.ops
        self._now = reset.t
        self._retry_delay = hello.retry_delay
        self._has_real_timers = False
        self._slowest = 0.0
        """The longest that a call has taken, and so how long after its call a timer may have been set."""
        self._queue_names: set[str | None] = set()
        self._storeroom: Storeroom | None = None
        self._stragglers = Stragglers()
        self._since_settle: dict[int, set[int] | None] = {}
        """For each open `settle`, the calls made since; None if one of them may have stirred the queue again."""
        self._queued: deque[tuple[Line, int]] = deque()
        self._observed: dict[object, tuple[Line, int] | None] = {}

    def feed(self, line: Line, number: int = 0) -> None:
        """An `observe` is judged with its answer in hand, so lines after one queue up until that has come."""
        if "event" in line and line["event"] != "started":
            return None
        if line.get("op") == "observe":
            self._observed[_id(line, number)] = None
        elif not self._queued:
            return self._judge(line, number)
        elif "op" not in line and "event" not in line and "id" in line and _id(line, number) in self._observed:
            self._observed[line["id"]] = line, number
        self._queued.append((line, number))
        return self._work_off(patient=len(self._queued) < LONGEST_OBSERVE)

    def flush(self) -> None:
        """Judge what is queued up, since no more lines will come."""
        self._work_off(patient=False)
        self.worlds.expect_anything()

    def tidy(self) -> None:
        """Call this now and then through a long history, to keep each line cheap."""
        self.worlds.expect_anything()
        self._storeroom = self._storeroom or Storeroom(self.worlds)
        self._storeroom.put_away(self.open.values())

    @property
    def guessed_at_a_timer(self) -> bool:
        """Whether a real timer has fired in a history with no times, so that nobody can say if it was early."""
        return self._now == inf and any(row.trigger == "due" for row in self.worlds.certainly_took())

    def likeliest(self) -> "Oracle":
        """A copy that takes each open choice to have the first value that is still possible."""
        self.worlds.expect_anything()
        twin = copy(self)
        guess = min((each.likeliest for each in self.worlds.choices()), key=_unlikeliness)
        twin.worlds = self.worlds.assuming(guess)
        twin.open, twin.held, twin._since_settle = dict(self.open), dict(self.held), dict(self._since_settle)
        twin._stragglers = self._stragglers.copy()
        twin._queued, twin._observed = deque(self._queued), dict(self._observed)
        return twin

    def rest(self, line: Line, number: int = 0, spared: Collection[int] = ()) -> None:
        """Take it that the queue has nothing left to do. If no state agrees, raise and change nothing."""
        try:
            self.worlds.rest(self._now, self._excused, spared)
        except Refuted as refuted:
            raise self._violation(refuted, line, number) from None
        self._stragglers.forget()
        self.rests += 1

    def _work_off(self, patient: bool) -> None:
        while self._queued:
            line, number = self._queued[0]
            if patient and line.get("op") == "observe" and self._observed.get(line["id"], line) is None:
                return
            self._queued.popleft()
            self._judge(line, number)

    def _judge(self, line: Line, number: int) -> None:
        try:
            if (t := line.get("t")) is not None:
                self._now = max(self._now, _seconds(t, "t"))
            if "event" in line:
                self._started(line.get("job"), timed=t is not None)
            elif "op" in line:
                self._call(as_call(line), timed=t is not None)
            elif "id" in line:
                self._return(line, number)
            elif "quiet" in line:
                silence = _seconds(line["quiet"], "quiet")
                self._now += silence if t is None else 0
                self._outlast(self._now - silence / 2)
                self.rest(line, number)
            else:
                raise ProtocolError("the line is no call, return, event or quiet")
        except Refuted as refuted:
            raise self._violation(refuted, line, number) from None
        except Unreadable:
            raise
        except ProtocolError as error:
            raise Unreadable(str(error), number) from None

    def _violation(self, refuted: Refuted, line: Line, number: int) -> Violation:
        objection = refuted.objection
        trigger = self._last_act if objection.read else self._last_op
        return Violation(*visible.blame(objection, self.worlds.placed_by), objection, line, number, trigger)

    def _excused_at(self, op: str) -> Collection[Rule]:
        return {rule for rule, trigger in self._faults if trigger == op} if self._faults else ()

    def _call(self, call: Call, timed: bool) -> None:
        self._vet(call, timed)
        self.worlds.expect_anything()
        if call.queue and not self._reset.queues:
            call = replace(call, queue=None)
        self.open[call.id] = call
        for settle, since in self._since_settle.items():
            self._since_settle[settle] = {*since, call.id} if since is not None and call.op in PASSIVE_OPS else None
        if call.op == "settle":
            self._since_settle[call.id] = set()
            self.worlds.expect_rest(self._now)
            return
        if call.op != "observe":
            passive = call.op in PASSIVE_OPS
            self._last_op, self._last_act = ("wait", self._last_act) if passive else (call.op, call.op)
            self._excused = self._excused_at(self._last_op)
        if call.op == "finish":
            self.held.pop(call.job, None)
            call = self.open[call.id] = replace(call, worker=self._worker_of(call.job))
        elif call.op == "crash":
            self._killed = set(self.held)
            self.held.clear()
        reads = self._reads(call) if call.op == "observe" else ()
        if self._storeroom:
            self._storeroom.fetch_for(call, (call.job, *(read.key for read in reads)))
        still_active = (read.key for read in reads if read.value == "active")
        self._stragglers.bring_back(self.worlds, call, (call.job, *still_active))
        self.worlds.begin(call, reads)

    def _vet(self, call: Call, timed: bool) -> None:
        if call.id in self.open:
            raise ProtocolError(f"call id {call.id} is already in use")
        if call.op not in OPS and call.op != "settle":
            raise Unjudgeable(f"the model does not know the op {call.op[:80]!r}")
        if call.op == "finish" and call.job not in self.held and call.job not in self._killed:
            raise ProtocolError(f"finish names {call.job[:80]!r}, whose handler is not running")
        if call.worker >= self._reset.workers:
            raise ProtocolError(f"there is no worker {call.worker}")
        if call.queue and self._reset.queues and all(queue.name != call.queue for queue in self._reset.queues):
            raise ProtocolError(f"there is no queue {call.queue[:80]!r}")
        if call.op == "add" and not self._reset.queues:
            self._queue_names.add(call.queue)
            if len(self._queue_names) > 1:
                raise Unjudgeable("jobs are added to several queues, but reset does not say how the worker picks one")
        if self._real_time and (
            call.delay or call.retention or (call.max_retry and self._retry_delay) or call.op == "crash"
        ):
            self._has_real_timers = True
            if not timed:
                self._now = inf  # With no times to go by, any timer may have fired.

    def _reads(self, call: Call) -> list[readings.Read]:
        answered = self._observed.pop(call.id, None)
        if answered is None:
            return []
        try:
            reads = readings.reads(as_answer("observe", answered[0]))
        except ProtocolError as error:
            raise Unreadable(str(error), answered[1]) from None
        self.fields_read.update(read.field for read in reads)
        excused = self._excused_at(self._last_act)
        return [read for read in reads if readings.READINGS[read.field].rule not in excused] if excused else reads

    def _worker_of(self, job: str) -> int:
        return index if (index := topics.worker_of(job)) < self._reset.workers else 0

    def _started(self, job: object, timed: bool) -> None:
        if not isinstance(job, str):
            raise ProtocolError("started names no job")
        if self._has_real_timers and not timed:
            self._now = inf
        index = self._worker_of(job)
        if self._storeroom and self._storeroom.needs_fetching(job):
            self.worlds.expect_anything()
            self._storeroom.fetch_for(None, (job,))
        self.worlds.see(self._now, lambda state: visible.started(state, job, index))
        self.held.pop(job, None)
        self.held[job] = None

    def _return(self, line: Line, number: int) -> None:
        call = self.open.pop(_id(line, number), None)
        if call is None:
            raise ProtocolError(f"a return for id {line['id']}, but no such call is open")
        if call.op in ("add", "finish") and call.t:
            self._slowest = max(self._slowest, self._now - call.t)
        answer = _NO_ANSWER if call.op == "observe" else as_answer(call.op, line)
        if call.op == "settle":
            if (since := self._since_settle.pop(call.id)) is not None:
                self._outlast(call.t - SETTLE_GRACE)
                self.rest(line, number, since)
        elif call.op != "reset":
            self.worlds.see(self._now, lambda state: visible.returned(MODEL, state, call, answer, self._excused))
            if call.op == "finish" and not self._since_settle:
                self._stragglers.set_aside(self.worlds, self.open.values())

    def _outlast(self, time: float) -> None:
        if self._has_real_timers and self._now != inf:
            self.worlds.expect_anything()
            self.worlds.close(self._now)
            self.worlds.change(lambda state: clock.outlasted(state, time - self._slowest))


_NO_ANSWER = Answer()


@cache
def _unlikeliness(fixed: Choices) -> list[int]:
    return [CHOICES[name].values.index(value) for name, value in fixed.items()]


def _id(line: Line, number: int) -> int:
    if type(found := line.get("id")) is not int:
        raise Unreadable("an id must be a whole number", number)
    return found


def _seconds(value: object, field: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise ProtocolError(f"{field} must be a number of seconds")
    return value
