"""The one judge of live runs, races and recorded histories: it follows an instance line by line."""

from collections.abc import Collection, Iterable
from copy import copy
from functools import cache
from math import inf

from msgspec.structs import replace

from ...model import CHOICES, MODEL, OPS, Answer, Call, Choices, Hello, Rule, initial, visible
from ...model.features import observations, topics
from ..protocol.wire import PASSIVE_OPS, ProtocolError, as_answer, as_call
from ..report import Line
from .lookahead import Lookahead
from .real_time import RealTime
from .state_compaction import StateCompaction
from .state_set import MOST_STATES, Refuted, StateSet
from .unacknowledged_attempts import UnacknowledgedAttempts
from .violation import Fault, Unjudgeable, Unreadable, Violation, id_of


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
        self.state_set = StateSet((initial(hello, reset, each) for each in choices), most_states)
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
        self._time = RealTime(hello, reset.t)
        self._queue_names: set[str | None] = set()
        self._compaction: StateCompaction | None = None
        self._unacknowledged = UnacknowledgedAttempts()
        self._since_settle: dict[int, set[int] | None] = {}
        """For each open `settle`, the calls made since; None if one of them may have stirred the queue again."""
        self._lookahead = Lookahead()

    def feed(self, line: Line, number: int = 0) -> None:
        if "event" in line and line["event"] != "started":
            return
        if self._lookahead.holds_up(line, number):
            for each in self._lookahead.released(more_will_come=True):
                self._judge(*each)
        else:
            self._judge(line, number)

    def flush(self) -> None:
        """Judge what is queued up, since no more lines will come."""
        for each in self._lookahead.released(more_will_come=False):
            self._judge(*each)
        self.state_set.expect_anything()

    def tidy(self) -> None:
        """Call this now and then through a long history, to keep each line cheap."""
        self.state_set.expect_anything()
        self._compaction = self._compaction or StateCompaction(self.state_set)
        self._compaction.put_away(self.open.values())

    @property
    def guessed_at_a_timer(self) -> bool:
        """Whether a real timer has fired in a history with no times, so that nobody can say if it was early."""
        return self._time.now == inf and any(
            transition.trigger == "due" for transition in self.state_set.certainly_took()
        )

    def likeliest(self) -> "Oracle":
        """A copy that takes each open choice to have the first value that is still possible."""
        self.state_set.expect_anything()
        twin = copy(self)
        guess = min((each.likeliest for each in self.state_set.choices()), key=_unlikeliness)
        twin.state_set = self.state_set.assuming(guess)
        twin.open, twin.held, twin._since_settle = dict(self.open), dict(self.held), dict(self._since_settle)
        twin._unacknowledged, twin._lookahead = self._unacknowledged.copy(), self._lookahead.copy()
        twin._time = copy(self._time)
        return twin

    def rest(self, line: Line, number: int = 0, spared: Collection[int] = ()) -> None:
        """Take it that the queue has nothing left to do. If no state agrees, raise and change nothing."""
        try:
            self.state_set.rest(self._time.now, self._excused, spared)
        except Refuted as refuted:
            raise self._violation(refuted, line, number) from None
        self._unacknowledged.forget()
        self.rests += 1

    def foresaw(self, answer: Line) -> bool:
        """A shortcut: whether the answer to an `observe` is true of every state, and so would tell nothing."""
        reads = observations.reads(as_answer("observe", answer))
        return all(observations.agrees(state, read) for state in self.state_set.states for read in reads)

    def _judge(self, line: Line, number: int) -> None:
        try:
            if (t := line.get("t")) is not None:
                self._time.reach(t)
            if "event" in line:
                self._started(line.get("job"), timed=t is not None)
            elif "op" in line:
                self._call(as_call(line), timed=t is not None)
            elif "id" in line:
                self._return(line, number)
            elif "quiet" in line:
                self._time.note_quiet(line["quiet"], t is not None, self.state_set)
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
        mismatch = refuted.mismatch
        trigger = self._last_act if mismatch.read else self._last_op
        return Violation(*visible.blame(mismatch, self.state_set.placed_by), mismatch, line, number, trigger)

    def _excused_at(self, op: str) -> Collection[Rule]:
        return {rule for rule, trigger in self._faults if trigger == op} if self._faults else ()

    def _call(self, call: Call, timed: bool) -> None:
        self._vet(call)
        self._time.note_call(call, timed)
        self.state_set.expect_anything()
        if call.queue and not self._reset.queues:
            call = replace(call, queue=None)
        self.open[call.id] = call
        for settle, since in self._since_settle.items():
            self._since_settle[settle] = {*since, call.id} if since is not None and call.op in PASSIVE_OPS else None
        if call.op == "settle":
            self._since_settle[call.id] = set()
            self.state_set.expect_rest(self._time.now)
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
        if self._compaction:
            self._compaction.fetch_for(call, (call.job, *(read.key for read in reads)))
        still_active = (read.key for read in reads if read.value == "active")
        self._unacknowledged.bring_back(self.state_set, call, (call.job, *still_active))
        self.state_set.begin(call, reads)

    def _vet(self, call: Call) -> None:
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

    def _reads(self, call: Call) -> list[observations.Read]:
        answered = self._lookahead.answer_to(call.id)
        if answered is None:
            return []
        try:
            reads = observations.reads(as_answer("observe", answered[0]))
        except ProtocolError as error:
            raise Unreadable(str(error), answered[1]) from None
        self.fields_read.update(read.field for read in reads)
        excused = self._excused_at(self._last_act)
        return [read for read in reads if observations.READINGS[read.field].rule not in excused] if excused else reads

    def _worker_of(self, job: str) -> int:
        return index if (index := topics.worker_of(job)) < self._reset.workers else 0

    def _started(self, job: object, timed: bool) -> None:
        if not isinstance(job, str):
            raise ProtocolError("started names no job")
        self._time.note_start(timed)
        index = self._worker_of(job)
        if self._compaction and self._compaction.needs_fetching(job):
            self.state_set.expect_anything()
            self._compaction.fetch_for(None, (job,))
        self.state_set.see(self._time.now, lambda state: visible.started(state, job, index))
        self.held.pop(job, None)
        self.held[job] = None

    def _return(self, line: Line, number: int) -> None:
        call = self.open.pop(id_of(line, number), None)
        if call is None:
            raise ProtocolError(f"a return for id {line['id']}, but no such call is open")
        self._time.note_return(call)
        answer = _NO_ANSWER if call.op == "observe" else as_answer(call.op, line)
        if call.op == "settle":
            if (since := self._since_settle.pop(call.id)) is not None:
                self._time.note_settle(call, self.state_set)
                self.rest(line, number, since)
        elif call.op != "reset":
            self.state_set.see(
                self._time.now, lambda state: visible.returned(MODEL, state, call, answer, self._excused)
            )
            if call.op == "finish" and not self._since_settle:
                self._unacknowledged.set_aside(self.state_set, self.open.values())


_NO_ANSWER = Answer()


@cache
def _unlikeliness(fixed: Choices) -> list[int]:
    return [CHOICES[name].values.index(value) for name, value in fixed.items()]
