"""One instance of the queue, from its `reset`: sending it lines, and logging and judging all that is said."""

import time
from collections.abc import Collection

from ...model import ADAPTER_OPS, BLOCKING_OPS, Call, Choices
from ...model.features.topics import payload_of
from ..oracle.oracle import EVENTS, Oracle
from ..oracle.rule_exercise import RuleExercise
from ..oracle.violation import Fault
from ..protocol.wire import ProtocolError, as_call
from ..report import Line
from .call_resolver import CallResolver
from .link import MOST_STRAY_LINES, SILENCE_LIMIT, Link

SETTLE_ADVICE = (
    "settle must wait until the queue has nothing left to do and every line is written. "
    "If the adapter cannot know that, take settle out of its ops."
)
_NO_CALL: Line = {"op": None}


class Instance:
    def __init__(
        self, link: Link, reset: Call, choices: Choices, excused: Collection[Fault], exercise: RuleExercise | None
    ) -> None:
        self.link = link
        self.reset = reset
        self.resolver = CallResolver(link, reset)
        [line] = self._sent(self.resolver.lines_for((reset,)))
        self.lines = [line]
        self.oracle = Oracle(link.hello, as_call(line), [choices], excused, exercise=exercise)
        self._unanswered: dict[int, Line] = {line["id"]: line}
        self._first_id: int = line["id"]
        self._sent_ahead: int | None = None
        """The id of a call that is not logged yet, and never will be if a violation comes first."""
        self._last_return = 0
        self._await_return(line)

    @property
    def has_unjudged_answer(self) -> bool:
        """After an overflow: whether the oracle has not judged all that the queue said."""
        return any("op" not in line or "event" in line for line in self.lines[self.oracle.last_number :])

    def ask(self, op: str) -> Line:
        return {"id": next(self.link.ids), "op": op}

    def exchange(self, lines: list[Line]) -> None:
        """Send calls, and hear what comes until those that are the adapter's own work have returned."""
        self._follow(self._sent(lines))

    def exchange_and_observe(self, lines: list[Line]) -> None:
        """`exchange`, and then an `observe`, in one round trip. The adapter must serve chains."""
        *calls, last, observe = self._sent([*lines[:-1], {**lines[-1], "chained": True}, self.ask("observe")])
        del last["chained"]
        self._sent_ahead = observe["id"]
        self._follow([*calls, last])
        self._sent_ahead = None
        self.follow([observe])

    def follow(self, calls: list[Line]) -> None:
        """`exchange`, for calls that were sent before their turn."""
        for call in calls:
            call["t"] = self.lines[-1]["t"]
        self._follow(calls)

    def follow_until_return(self, call: Line) -> bool:
        """The same for the first call of a chain. False if it blocks, so that a later call returns first."""
        self.follow([call])
        while call["id"] in self._unanswered:
            line = self.receive_unjudged(SILENCE_LIMIT)
            if not line or line.get("id", 0) > call["id"]:
                return False
            self._take(line)
        return True

    def chain(self, first: Line, second: Line) -> None:
        """Have one call made the moment that another returns: by the adapter if it can, and otherwise from here.

        The second is logged just after that return, or earlier if none comes, and so never later than it was made.
        """
        by_the_adapter = self.link.hello.chains
        self._open(self._sent([first, second] if by_the_adapter else [first])[0])
        while first["id"] in self._unanswered and self.hear(self.link.pace.suspicion):
            pass
        if not by_the_adapter:
            self._sent([second])
        elif not self.link.hello.sets_real_timer(as_call(second)):  # A timer must count from the earliest moment.
            second["t"] = self.lines[-1]["t"]
        self._open(second)

    def log(self, line: Line) -> None:
        self.lines.append(line)
        try:
            self.oracle.feed(line, len(self.lines) - 1)
        except ProtocolError as error:
            raise self.link.broken(f"the adapter broke the protocol: {error}") from None

    def hear(self, timeout: float) -> Line | None:
        """Log and return the next line that bears on this instance, or None if there is none in time."""
        line = self.receive_unjudged(timeout)
        if line is not None:
            self._take(line)
        return line

    def call_unjudged(self, op: str, fields: Line) -> Line:
        """The fields that an op returns. The model knows nothing of it, so neither of its lines is logged."""
        call = {**fields, **self.ask(op)}
        if call.get("job") in self.resolver.names:
            call["job"] = self.resolver.names[call["job"]]
        self.link.connection.send([call])
        while line := self.receive_unjudged(SILENCE_LIMIT):
            if "event" in line or line["id"] != call["id"]:
                self._take(line)
            elif line.get("error") == "adapter":
                raise self.link.broken(f"the adapter failed in {op}: {line.get('message')}")
            else:
                return {field: value for field, value in line.items() if field not in ("id", "t")}
        raise self.link.broken(f"the adapter hung: no answer to {op} within {SILENCE_LIMIT:g} s")

    def receive_unjudged(self, timeout: float) -> Line | None:
        """Like `hear`, but the line is neither logged nor judged."""
        deadline = time.monotonic() + timeout
        for _ in range(MOST_STRAY_LINES):
            line = self.link.connection.receive(deadline - time.monotonic())
            if line is None:
                return None
            if self._bears_on_this(line):
                line["t"] = self.link.now()
                return line
            if time.monotonic() > deadline + 0.1:
                return None
        raise self.link.broken(f"the adapter wrote {MOST_STRAY_LINES:,} lines in a row that answer nothing")

    def skip_to_rest(self) -> None:
        """After a violation, pass over what was on its way, up to the return of an open `settle`."""
        settles = {id for id, call in self._unanswered.items() if call["op"] == "settle"}
        while settles and (line := self.receive_unjudged(SILENCE_LIMIT)):
            settles.discard(line.get("id"))
        self._unanswered.clear()

    def skip_past(self, id: int) -> None:
        """Pass over what is on its way, up to the return of a call that was sent before its turn."""
        while self._last_return < id and self.receive_unjudged(SILENCE_LIMIT):
            pass

    def _sent(self, lines: list[Line]) -> list[Line]:
        t = self.link.now()
        self.link.connection.send(lines)
        for line in lines:
            line["t"] = t
        return lines

    def _follow(self, calls: list[Line]) -> None:
        for call in calls:
            self._open(call)
        for call in calls:
            if call["op"] in ADAPTER_OPS:
                self._await_return(call)

    def _open(self, call: Line) -> None:
        self._unanswered[call["id"]] = call
        self.log(call)

    def _take(self, line: Line) -> None:
        call = self._unanswered.pop(line["id"], _NO_CALL) if "event" not in line else _NO_CALL
        if call["op"] == "add" and "error" not in line:
            self.resolver.note_accepted(call["job"])
        elif call["op"] == "settle":
            self._check_settle()
        self.log(line)

    def _await_return(self, call: Line) -> None:
        limit = max(SILENCE_LIMIT, self.link.pace.deadline)
        while call["id"] in self._unanswered:
            if not self.hear(limit):
                raise self.link.broken(
                    f"the adapter hung: no answer to {call['op']} within {limit:g} s{self._holdup()}"
                )

    def _check_settle(self) -> None:
        for call in list(self._unanswered.values()):
            if call["op"] == "observe":
                self._await_return(call)
            elif call["op"] in ADAPTER_OPS:
                raise self.link.broken(f"settle returned before the {call['op']} that came before it. {SETTLE_ADVICE}")

    def _holdup(self) -> str:
        blocked = [call.op for call in self.oracle.open.values() if call.op in BLOCKING_OPS]
        if self.oracle.held and not blocked and any(call["op"] == "add" for call in self._unanswered.values()):
            return ". A handler is being held: it must run on a thread or a task of the queue's, and not inside add"
        advice = "a call that blocks must not keep the adapter from serving others"
        return f". A {blocked[-1]} call is open: {advice}" if blocked else ""

    def _bears_on_this(self, line: Line) -> bool:
        if "event" in line:
            if str(line["event"]) not in EVENTS:
                return False
            name = line.get("job")
            if not isinstance(name, str) or not payload_of(name)[1:].isdecimal():
                raise self.link.broken(f"{line['event']} must give the job's name as add did, not {str(name)[:80]!r}")
            return self.resolver.knows(name)
        if "op" in line or type(line.get("id")) is not int:
            raise self.link.broken(f"the adapter wrote a line that is no return and no event: {str(line)[:120]}")
        self._last_return = max(self._last_return, line["id"])
        return line["id"] >= self._first_id and line["id"] != self._sent_ahead
