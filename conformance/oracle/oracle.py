"""The one judge of live runs, races and recorded histories: it follows an instance line by line."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from functools import cache
from math import inf

from msgspec.structs import replace

from ...model import (
    ADAPTER_OPS,
    CHOICES,
    CLOSED,
    OPS,
    OPS_ON_A_JOB,
    PASSIVE_OPS,
    STAGES,
    TRANSITIONS,
    Answer,
    Call,
    Choices,
    Hello,
    Rule,
    Undecided,
    initial,
    ops_that,
)
from ...model.features import observations, topics
from ...model.features.observations import Read
from ...model.tables import ACTING_OPS
from ..protocol.wire import ProtocolError, as_answer, as_call
from ..report import Line
from . import matching
from .blame import blame
from .lookahead import Lookahead
from .real_time import RealTime
from .rule_exercise import RuleExercise
from .state_compaction import StateCompaction
from .state_set import MOST_STATES, Overflow, Refuted, StateSet
from .unacknowledged_attempts import UnacknowledgedAttempts
from .undefined_calls import is_abandoned, is_ever_undefined, may_be_undefined, without_undefined_waits
from .violation import Fault, Unjudgeable, Unreadable, Violation, id_of

EVENTS = frozenset(transition.event for transition in TRANSITIONS if transition.event)
"""Those that are judged. Any other is ignored."""

_KILLING_OPS = ops_that("kills_handlers")
_PLAIN_OPS = ACTING_OPS - ops_that("immediate")
_NO_ANSWER = Answer()
_PLAIN_FIELDS = {"id", "op", "t"}


class Oracle:
    """Follows one instance of a queue from its `reset`. `feed` raises `Violation` at the first impossible line."""

    def __init__(
        self,
        hello: Hello,
        reset: Call,
        choices: Iterable[Choices],
        excused: Collection[Fault] = (),
        most_states: int = MOST_STATES,
        exercise: RuleExercise | None = None,
        optimised: bool = True,
    ) -> None:
        """Waits and readings whose faults are `excused` are not judged, so that a known fault hides no other.

        An oracle that is not `optimised` keeps every candidate and takes no shortcut. Tests compare the two.
        """
        self.state_set = StateSet((initial(hello, reset, each) for each in choices), most_states)
        self.open = {reset.id: reset}
        self.held: dict[str, None] = {}
        """The jobs whose handlers are waiting for their `finish`, oldest first."""
        self._killed: set[str] = set()
        """Those that were held at the last crash. The checker never finishes them, but a history may."""
        self.fields_read: set[str] = set()
        self.returns = 0
        """How many returns of the queue's calls have been judged."""
        self.last_number = 0
        """Of the last line that it began to judge. Those after an `observe` wait for its answer."""
        self._reset, self._faults, self._exercise, self._optimised = reset, excused, exercise, optimised
        self._last_op = self._last_act = reset.op
        self._excused = self._excused_at(reset.op)
        self._time = RealTime(hello, reset.t)
        self._queue_names: set[str | None] = set()
        self._compaction: StateCompaction | None = None
        self._unacknowledged = UnacknowledgedAttempts()
        self._since_settle: dict[int, set[int] | None] = {}
        """For each open `settle`, the calls made since; None if one of them may have given the queue more to do."""
        self._lookahead = Lookahead()
        self._is_at_rest = False
        """Whether the last line that was judged showed it to be, so that nothing is set aside or has to happen."""
        self._reads: dict[int, list[Read] | None] = {}
        """For each open `observe`, what it will report; None if its answer was too far ahead."""
        self._orderings: Sequence[Rule] = ()
        self._hello = hello
        self._called: dict[str, Call] = {}
        """The first call of each op, where some are undefined."""
        self._lagging: tuple[tuple[float, Call, Line], ...] = ()
        """Returns that may have come before their calls took effect, each with the time by which they must have."""

    def feed(self, line: Line, number: int = 0) -> None:
        if "event" in line and str(line["event"]) not in EVENTS:
            return
        if self._is_at_rest and (observe := self._lookahead.lone_observe()) and self._foretold(observe, line, number):
            self._lookahead.clear()
        elif self._lookahead.holds_up(line, number):
            for each in self._lookahead.released(more_will_come=True):
                self._judge(*each)
        else:
            self._judge(line, number)

    def flush(self) -> None:
        """Judge what is queued up, since no more lines will come."""
        for each in self._lookahead.released(more_will_come=False):
            self._judge(*each)
        self.state_set.expect_anything()
        self._end_lag(inf, self.last_number)

    def is_undefined(self, call: Call, after: Call | None = None) -> bool:
        """Whether the library does not define this call, wherever the queue may be now, or `after` another call."""
        return may_be_undefined(self._hello, self.state_set.states, call, self._called, after)

    def compact(self) -> None:
        """Call this now and then through a long history, to keep each line cheap."""
        self.state_set.expect_anything()
        self._compaction, self._is_at_rest = self._compaction or StateCompaction(self.state_set), False
        self._compaction.compact(self.open.values())

    @property
    def gave_up(self) -> bool:
        """Whether a limit has cost it some explanations. It can then accept lines, but not rule anything out."""
        return self._unacknowledged.gave_up

    @property
    def guessed_at_a_timer(self) -> bool:
        """Whether a real timer has fired in a history with no times, so that nobody can say if it was early."""
        return self._time.now == inf and any(each.trigger == "due" for each in self.state_set.certainly_took())

    def likeliest(self) -> Oracle:
        """A copy that takes each open choice to have the first value that is still possible."""
        self.state_set.expect_anything()
        twin = copy(self)
        guess = min((each.likeliest for each in self.state_set.choices()), key=_unlikeliness)
        twin.state_set = self.state_set.assuming(guess)
        twin.open, twin.held, twin._since_settle = dict(self.open), dict(self.held), dict(self._since_settle)
        twin._unacknowledged, twin._lookahead = self._unacknowledged.copy(), self._lookahead.copy()
        twin._time, twin._reads = copy(self._time), dict(self._reads)
        return twin

    def rest(self, line: Line, number: int = 0, spared: Collection[int] = ()) -> None:
        """Take it that the queue has nothing left to do. If no candidate agrees, raise and change nothing."""
        try:
            self._end_lag(inf, number)
            self._drop_undefined_waits()
            self.state_set.rest(self._time.now, self._excused, spared)
        except Refuted as refuted:
            raise self._violation(refuted, line, number) from None
        self._unacknowledged.forget()
        self._is_at_rest = self._optimised and not (spared or self._compaction)
        if self._exercise:
            self._exercise.on_rest(self.state_set)

    def foresaw(self, answer: Line) -> list[Read]:
        """A shortcut: the reads of an answer to `observe`, if they are true of every candidate, and so tell nothing."""
        reads = observations.reads(as_answer("observe", answer))
        return reads if all(observations.all_agree(state, reads) for state in self.state_set.states) else []

    def _foretold(self, observe: Line, answer: Line, number: int) -> bool:
        """Accept a plain `observe` at rest with its answer, if that was foreseen. Any other is judged in full."""
        if observe["id"] != answer.get("id") or "op" in answer or "event" in answer or observe["id"] in self.open:
            return False
        try:
            if not observe.keys() <= _PLAIN_FIELDS or not (reads := self.foresaw(answer)):
                return False
            self._time.reach(max(observe.get("t", 0), answer.get("t", 0)))
        except ProtocolError, TypeError, Undecided:
            return False
        self.last_number, self.returns = number, self.returns + 1
        self.fields_read.update([read.field for read in reads])
        if self._exercise:
            self._exercise.on_observation(self.state_set, reads)
        return True

    def _judge(self, line: Line, number: int) -> None:
        self.last_number, self._is_at_rest = number, False
        try:
            if (t := line.get("t")) is not None:
                self._time.reach(t)
                if self._lagging:
                    self._end_lag(t, number)
            if "event" in line:
                self._event(line["event"], line.get("job"), timed=t is not None)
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

    def _violation(self, refuted: Refuted, line: Line, number: int) -> Violation | Overflow:
        if self.gave_up:
            return Overflow("too many jobs had ended with no settle to follow every way that they could explain it")
        mismatch = refuted.mismatch
        trigger = self._last_act if mismatch.read else self._last_op
        return Violation(*blame(mismatch, self.state_set.placed_by), mismatch, line, number, trigger)

    def _excused_at(self, op: str) -> Collection[Rule]:
        return {rule for rule, trigger in self._faults if trigger == op} if self._faults else ()

    def _call(self, call: Call, timed: bool) -> None:
        if call.id in self.open:
            raise ProtocolError(f"call id {call.id} is already in use")
        if call.op != "settle":
            self._validate(call)
            self._time.note_call(call, timed)
        state_set, now, op = self.state_set, self._time.now, call.op
        state_set.expect_anything()
        if call.queue and not self._reset.queues:
            call = replace(call, queue=None)
        self.open[call.id] = call
        for settle, since in self._since_settle.items():
            self._since_settle[settle] = {*since, call.id} if since is not None and op in PASSIVE_OPS else None
        if op == "settle":
            self._since_settle[call.id] = set()
            return state_set.expect_rest(now) if self._optimised else None
        if op != "observe":
            self._last_op, self._last_act = ("wait", self._last_act) if op in PASSIVE_OPS else (op, op)
            self._excused = self._excused_at(self._last_op)
        if self._exercise and op not in PASSIVE_OPS:
            self._orderings = self._exercise.before_call(state_set)
        if op == "finish":
            self.held.pop(call.job, None)
            worker = topics.worker_of(call.job)
            call = self.open[call.id] = replace(call, worker=worker) if 0 < worker < self._reset.workers else call
        elif op in _KILLING_OPS:
            self._killed = set(self.held)
            self.held.clear()
        reads = self._reads_of(call) if op == "observe" else ()
        self._restore_for(call, reads)
        if self._optimised and op in _PLAIN_OPS and not self._hello.reserves:
            state_set.begin_acting(now, call)
        else:
            state_set.begin(call, reads)
        if self._hello.undefined:
            self._called = dict.fromkeys((op, *STAGES.get(op, ())), call) | self._called
            self._drop_undefined_waits()
        return None

    def _drop_undefined_waits(self) -> None:
        if not self._hello.undefined:
            return
        calls = (*self.open.values(), *(call for _, call, _ in self._lagging))
        if any(is_ever_undefined(self._hello, call) for call in calls):
            self.state_set.expect_anything()
            self.state_set.close(self._time.now)
            self.state_set.change_states(lambda state: without_undefined_waits(state, self._called))

    def _end_lag(self, time: float, number: int) -> None:
        """Judge the returns of the calls that must have taken effect by this time."""
        for lagging in self._lagging:
            deadline, call, line = lagging
            if deadline < time:
                self._lagging = tuple(each for each in self._lagging if each is not lagging)
                try:
                    self._returned(call, as_answer(call.op, line))
                except Refuted as refuted:
                    raise self._violation(refuted, line, number) from None

    def _restore_for(self, call: Call, reads: Sequence[Read]) -> None:
        """Bring back what the optimisations have set aside, as far as it matters to a call."""
        keys = [read.key for read in reads] if reads else ()
        maybe_active = [call.job] if call.op in OPS_ON_A_JOB else keys and [r.key for r in reads if r.value == "active"]

        def decompact(attempts: Iterable[str]) -> None:
            if self._compaction:
                self._compaction.restore_for(call, (*maybe_active, *attempts, *keys))

        self._unacknowledged.restore_for(call, maybe_active, self._time.now, self.state_set, decompact)

    def _validate(self, call: Call) -> None:
        if call.op not in OPS:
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

    def _reads_of(self, observe: Call) -> list[Read]:
        answered = self._lookahead.answer_to(observe.id)
        self._reads[observe.id] = None
        if answered is None:
            return []
        try:
            reads = observations.reads(as_answer("observe", answered[0]))
        except ProtocolError as error:
            raise Unreadable(str(error), answered[1]) from None
        self.fields_read.update(read.field for read in reads)
        if excused := self._excused_at(self._last_act):
            reads = [read for read in reads if observations.READINGS[read.field].rule not in excused]
        self._reads[observe.id] = reads
        return reads

    def _event(self, event: str, job: object, timed: bool) -> None:
        if not isinstance(job, str):
            raise ProtocolError(f"{event} names no job")
        self._time.note_event(timed)
        if self._compaction and self._compaction.holds(job):
            self.state_set.expect_anything()
            self._compaction.restore_for(None, [job])
        self.state_set.see(self._time.now, lambda candidate: matching.reported(candidate, (event, job)))
        if any(call.op in _KILLING_OPS for call in self.open.values()):
            self.state_set.reopen()  # A crash that takes effect now no longer cuts this event off.
        if event == "started":
            self.held.pop(job, None)
            self.held[job] = None
            self._time.note_start(job)
            if not self._since_settle:
                self._unacknowledged.forget_unless_a_slot_is_empty(self.state_set)
            if self._exercise:
                self._exercise.on_start(self.state_set, self._orderings)

    def _return(self, line: Line, number: int) -> None:
        call = self.open.pop(id_of(line, number), None)
        if call is None:
            raise ProtocolError(f"a return for id {line['id']}, but no such call is open")
        self._time.note_return(call)
        if line.get("error") == "adapter" and any(is_abandoned(state, call) for state in self.state_set.states):
            return self._returned(call, Answer("adapter"))  # The library may throw where it promises nothing.
        answer = _NO_ANSWER if call.op == "observe" else as_answer(call.op, line)
        if call.op == "settle":
            if (since := self._since_settle.pop(call.id)) is not None:
                self._time.note_settle(call, self.state_set)
                self.rest(line, number, since)
        elif call.op in self._hello.lag and call.op not in ADAPTER_OPS:
            self._lagging += ((min(self._time.now + self._hello.lag[call.op], 1e15), call, line),)
        elif call.op != "reset":
            self._returned(call, answer)
        return None

    def _returned(self, call: Call, answer: Answer) -> None:
        reads = self._reads.pop(call.id, ())
        if reads is None:
            raise Overflow("an observe returned too long after its call for its answer to be judged")
        self.state_set.see(self._time.now, lambda each: matching.returned(each, call, answer, self._excused))
        self.returns += call.op not in ADAPTER_OPS or bool(reads)
        if call.op == "finish" and self._optimised and not self._since_settle:
            self._unacknowledged.set_aside(self.state_set, call.job, self.open.values())
        if reads:
            self._unacknowledged.note_recorded(read.key for read in reads if read.value in CLOSED)
        if self._exercise and call.op == "observe":
            self._exercise.on_observation(self.state_set, reads)
        elif self._exercise:
            self._exercise.on_return(self.state_set, call)


@cache
def _unlikeliness(fixed: Choices) -> list[int]:
    return [CHOICES[name].values.index(value) for name, value in fixed.items()]
