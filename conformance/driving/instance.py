"""One instance of the queue, from its `reset`: turning a program's calls into lines, and logging what is said."""

import time
from collections.abc import Collection

import msgspec
from msgspec.structs import replace

from ...model import BLOCKING_OPS, STAGES, Call, Choices
from ...model.messages import OPS_MAKING_A_JOB, OPS_ON_A_JOB
from ...model.topics import payload_of, renamed
from ..judging.oracle import Oracle
from ..judging.violation import Fault
from ..judging.wire import ADAPTER_OPS, ProtocolError, as_call
from ..report import Line
from .link import MOST_STRAY_LINES, SILENCE_LIMIT, Link
from .programs import Step, fit, is_chain, is_race, without

MOST_STAGED_CALLS = 3
MOST_BLOCKED_CALLS = 24
SETTLE_ADVICE = (
    "settle must wait until the queue has nothing left to do and every line is written. "
    "If the adapter cannot know that, take settle out of its ops."
)
_NO_CALL: Line = {"op": None}
_SETTINGS_OPS = ("tune", "stop", "stop_and_wait", "wait_and_stop", "restart", "cancel_context", "close_queue")


class Instance:
    def __init__(self, link: Link, reset: Call, choices: Choices, excused: Collection[Fault]) -> None:
        self.link = link
        self.reset = reset
        self.names: dict[str, str] = {}
        """For each label, its job's name."""
        self._labels: dict[str, str] = {}
        self._accepted: dict[str, None] = {}
        self._subscribed: set[int] = set()
        line: Line = {**self._line(reset), "t": link.now()}
        self.lines = [line]
        self.oracle = Oracle(link.hello, as_call(line), [choices], excused)
        self._unanswered: dict[int, Line] = {line["id"]: line}
        self._first_id: int = line["id"]
        self._sent_ahead: int | None = None
        """The id of a call that is not logged yet, and never will be if a violation comes first."""
        link.connection.send([{name: value for name, value in line.items() if name != "t"}])
        self._await_return(line)

    def makeable(self, step: Step) -> Step:
        """The calls of a step that can be made now, each with a plain label."""
        calls: list[Call] = []
        for call in step:
            if (fitted := fit(call, self.link.hello)) and (made := self._resolved(fitted, calls)):
                calls.append(made)
        if not any(call.chained for call in calls):
            return tuple(calls)
        plain = [without(call, "chained") for call in calls]
        return (calls[0], plain[1]) if is_chain(tuple(calls)) else tuple(plain)

    def lines_for(self, step: Step) -> list[Line]:
        lines = [self._line(call) for call in step]
        return [{**line, "burst": len(step)} for line in lines] if is_race(step) and not step[0].chained else lines

    def ask(self, op: str) -> Line:
        return {"id": next(self.link.ids), "op": op}

    def exchange(self, lines: list[Line]) -> None:
        """Send calls, and hear what comes until those that are the adapter's own work have returned."""
        self._follow(self._sent(lines))

    def exchange_and_observe(self, lines: list[Line]) -> None:
        """`exchange`, and then an `observe`, in one round trip. The adapter must serve chains."""
        *calls, last, look = self._sent([*lines[:-1], {**lines[-1], "chained": True}, self.ask("observe")])
        del last["chained"]
        self._sent_ahead = look["id"]
        self._follow([*calls, last])
        self._sent_ahead = None
        self._follow([look])

    def chain(self, first: Line, second: Line) -> None:
        """Have one call made the moment that another returns: by the adapter if it can, and otherwise from here.

        The second is logged just after that return, or earlier if none comes, and so never later than it was made.
        """
        by_the_adapter = self.link.hello.chains
        self._open(self._sent([first, second] if by_the_adapter else [first])[0])
        while first["id"] in self._unanswered and self.hear(self.link.pace.suspicion):
            pass
        self._open(second if by_the_adapter else self._sent([second])[0])

    def log(self, line: Line) -> None:
        self.lines.append(line)
        try:
            self.oracle.feed(line, len(self.lines) - 1)
        except ProtocolError as error:
            raise self.link.broken(f"the adapter broke the protocol: {error}") from None

    def hear(self, timeout: float) -> Line | None:
        """Log and return the next line that bears on this instance, or None if there is none in time."""
        line = self.overhear(timeout)
        if line is not None:
            self._take(line)
        return line

    def consult(self, op: str, fields: Line) -> Line:
        """The fields that an op returns. The model knows nothing of it, so neither of its lines is logged."""
        call = {**fields, **self.ask(op)}
        if call.get("job") in self.names:
            call["job"] = self.names[call["job"]]
        self.link.connection.send([call])
        while line := self.overhear(SILENCE_LIMIT):
            if "event" in line or line["id"] != call["id"]:
                self._take(line)
            elif line.get("error") == "adapter":
                raise self.link.broken(f"the adapter failed in {op}: {line.get('message')}")
            else:
                return {field: value for field, value in line.items() if field not in ("id", "t")}
        raise self.link.broken(f"the adapter hung: no answer to {op} within {SILENCE_LIMIT:g} s")

    def overhear(self, timeout: float) -> Line | None:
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
        while settles and (line := self.overhear(SILENCE_LIMIT)):
            settles.discard(line.get("id"))
        self._unanswered.clear()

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
            self._accepted[self._labels[call["job"]]] = None
        elif call["op"] == "settle":
            self._vet_settle()
        self.log(line)

    def _await_return(self, call: Line) -> None:
        limit = max(SILENCE_LIMIT, self.link.pace.deadline)
        while call["id"] in self._unanswered:
            if not self.hear(limit):
                raise self.link.broken(
                    f"the adapter hung: no answer to {call['op']} within {limit:g} s{self._holdup()}"
                )

    def _vet_settle(self) -> None:
        for call in list(self._unanswered.values()):
            if call["op"] == "observe":
                self._await_return(call)
            elif call["op"] in ADAPTER_OPS:
                raise self.link.broken(f"settle returned before the {call['op']} that came before it. {SETTLE_ADVICE}")

    def _holdup(self) -> str:
        blocked = [call.op for call in self.oracle.open.values() if call.op in BLOCKING_OPS]
        if self.oracle.held and not blocked:
            return ". A handler is being held: it must run on a thread or a task of the queue's, and not inside add"
        advice = "a call that blocks must not keep the adapter from serving others"
        return f". A {blocked[-1]} call is open: {advice}" if blocked else ""

    def _bears_on_this(self, line: Line) -> bool:
        if "event" in line:
            if line["event"] != "started":
                return False
            name = line.get("job")
            if not isinstance(name, str) or not payload_of(name)[1:].isdecimal():
                raise self.link.broken(f"started must give the job's name as add did, not {str(name)[:80]!r}")
            return payload_of(name) in self._labels
        if "op" in line or type(line.get("id")) is not int:
            raise self.link.broken(f"the adapter wrote a line that is no return and no event: {str(line)[:120]}")
        return line["id"] >= self._first_id and line["id"] != self._sent_ahead

    def _line(self, call: Call) -> Line:
        line: Line = msgspec.to_builtins(replace(call, id=next(self.link.ids), t=0))
        if call.op in OPS_MAKING_A_JOB:
            self.names[call.job] = name = next(self.link.names)
            self._labels[name] = call.job
        if call.job:
            line["job"] = renamed(call.job, self.names)
        if call.op == "finish":
            line["value"] = f"v{line['id']}."
        elif call.op == "advance":
            line["seconds"] = call.seconds
        elif call.op in ("subscribe", "unsubscribe"):
            line["worker"] = call.worker
            self._subscribed ^= {call.worker}
        elif call.op == "reset" and "start" in self.link.hello.ops:
            line["auto_run"] = call.auto_run
        return {"id": line.pop("id"), **line}

    def _resolved(self, call: Call, alongside: list[Call]) -> Call | None:
        op = call.op
        if call.worker >= self.reset.workers:
            return None
        if call.queue and all(queue.name != call.queue for queue in self.reset.queues):
            call = without(call, "queue")
        if op in BLOCKING_OPS and not self._has_room_to_block(call, alongside):
            return None
        if op in OPS_MAKING_A_JOB:
            if call.job in self.names or any(other.job == call.job for other in alongside):
                return None
            return replace(call, priority=(call.priority or 5) if self.reset.priority and op == "add" else 0)
        if op == "finish":
            busy = [other.job for other in alongside if other.op == "finish"]
            held = (renamed(name, self._labels) for name in self.oracle.held)
            return _naming(call, [label for label in held if label not in busy])
        if op in OPS_ON_A_JOB:
            return _naming(call, self._accepted)
        if op == "crash" and self.link.hello.lease is None:  # Such an adapter has not said what the new worker is like.
            return None if any(line.get("op") in _SETTINGS_OPS for line in self.lines) else call
        if op in ("subscribe", "unsubscribe"):
            needless = (call.worker in self._subscribed) == (op == "subscribe")
            return None if needless or any("subscribe" in other.op for other in alongside) else call
        return call

    def _has_room_to_block(self, call: Call, alongside: list[Call]) -> bool:
        """Each call of several stages multiplies the states that the oracle must keep."""
        calls = (*self.oracle.open.values(), *alongside)
        staged = sum(each.op in STAGES for each in calls) if call.op in STAGES else 0
        return len(calls) < MOST_BLOCKED_CALLS and staged < MOST_STAGED_CALLS


def _naming(call: Call, labels: Collection[str]) -> Call | None:
    if not call.job.startswith("#"):
        return call if call.job in labels else None
    return replace(call, job=list(labels)[int(call.job[1:]) % len(labels)]) if labels else None
