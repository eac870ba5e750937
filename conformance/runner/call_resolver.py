"""From a program's calls to lines: which calls can be made now, and what their jobs are called on the wire."""

from collections.abc import Collection, Iterable, Sequence
from itertools import starmap

import msgspec
from msgspec.structs import replace

from ...model import (
    ADAPTER_OPS,
    BLOCKING_OPS,
    MODEL,
    OPS_MAKING_A_JOB,
    OPS_ON_A_JOB,
    PASSIVE_OPS,
    STAGES,
    Call,
    Hello,
    State,
    blocking_ops,
    ops_that,
    under_each_choice,
)
from ...model.features.topics import payload_of, renamed
from ...model.tables import ACTING_OPS
from ..oracle.oracle import Oracle
from ..protocol.programs import Step, fit, is_chain, is_race, without
from ..report import Line
from .link import Link

MOST_STAGED_CALLS = 3
MOST_BLOCKED_CALLS = 24
MOST_BLOCKED_ALIKE = 3
"""Calls of one op, such as `add`, that block until they can act. They may then act in any order."""
MOST_UNORDERED_JOBS = 6
"""Pending jobs in a queue that promises no order."""
_SETTINGS_OPS = ops_that("changes_settings")


class CallResolver:
    """The jobs and subscribers of one instance."""

    def __init__(self, link: Link, reset: Call) -> None:
        self.names: dict[str, str] = {}
        """For each label, its job's name."""
        self.accepted: dict[str, None] = {}
        """The labels of those whose `add` has succeeded."""
        self._link, self._reset = link, reset
        self._labels: dict[str, str] = {}
        self._subscribed: set[int] = set()
        self._called: set[str] = set()
        self._blocking = blocking_ops(link.choices)
        self._is_unordered = link.choices["order"] == "any"

    def makeable(self, step: Step, oracle: Oracle) -> Step:
        """The calls of a step that can be made now, each with a plain label."""
        calls: list[Call] = []
        for call in step:
            if (fitted := fit(call, self._link.hello)) and (made := self._resolved(fitted, calls, oracle, step)):
                calls += [made] * (not self._link.hello.undefined or self._is_defined(made, calls, oracle))
        return self.joined(tuple(calls))

    def joined(self, calls: Step) -> Step:
        """As a chain if they ask to be one and can be, and otherwise with no call `chained`."""
        if not any(call.chained for call in calls):
            return calls
        plain = [without(call, "chained") for call in calls]
        return (calls[0], plain[1]) if is_chain(calls) and calls[0].op not in self._blocking else tuple(plain)

    def could_make(self, step: Step, oracle: Oracle) -> bool:
        """For a step that was sent before its turn: whether it names no missing job, and makes no call out of place."""
        return all(
            self._resolved(call, step[:at], oracle, step)
            for at, call in enumerate(step)
            if call.op in OPS_ON_A_JOB or call.op in ADAPTER_OPS
        )

    def lines_for(self, step: Step) -> list[Line]:
        lines = [self._line(call) for call in step]
        return [{**line, "burst": len(step)} for line in lines] if is_race(step) and not step[0].chained else lines

    def note_accepted(self, name: str) -> None:
        self.accepted[self._labels[name]] = None

    def knows(self, name: str) -> bool:
        return payload_of(name) in self._labels

    def _is_defined(self, call: Call, alongside: list[Call], oracle: Oracle) -> bool:
        """Calls that race may act in either order, and neither may leave the other undefined."""
        this, *others = (replace(each, job=renamed(each.job, self.names)) for each in (call, *alongside))
        orders = [(this, other) for other in others] + [(other, this) for other in others if not other.chained]
        return not any(
            starmap(oracle.is_undefined, [(this,), *(each for each in orders if each[1].op not in PASSIVE_OPS)])
        )

    def _is_surely_accepted(self, call: Call, oracle: Oracle) -> bool:
        """Whether the call that is chained to this one can name its job. No timer or open call may change that."""
        is_plain = call.op == "add" and call.op not in self._blocking and not (call.key or self._reset.capacity)
        return is_plain and self._link.hello.chains and all(_accepts(each, call) for each in oracle.state_set.states)

    def _line(self, call: Call) -> Line:
        line: Line = msgspec.to_builtins(replace(call, id=next(self._link.ids), t=0))
        self._called.add(call.op)
        if call.op in OPS_MAKING_A_JOB:
            self.names[call.job] = name = next(self._link.names)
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
        elif call.op == "reset" and "start" in self._link.hello.ops:
            line["auto_run"] = call.auto_run
        return {"id": line.pop("id"), **line}

    def _resolved(self, call: Call, alongside: Sequence[Call], oracle: Oracle, step: Step) -> Call | None:
        op = call.op
        if call.worker >= self._reset.workers:
            return None
        if call.queue and all(queue.name != call.queue for queue in self._reset.queues):
            call = without(call, "queue")
        if op in BLOCKING_OPS and not _has_room_to_block(call, (*oracle.open.values(), *alongside)):
            return None
        if (
            op in self._blocking - BLOCKING_OPS
            and _count(op, (*oracle.open.values(), *alongside)) >= MOST_BLOCKED_ALIKE
        ):
            return None
        if op in OPS_MAKING_A_JOB:
            if self._is_unordered and max(len(s.store.pending) for s in oracle.state_set.states) >= MOST_UNORDERED_JOBS:
                return None
            if call.job in self.names or any(other.job == call.job for other in alongside):
                return None
            return replace(
                call,
                priority=min(call.priority or 5, self._link.hello.priorities)
                if self._reset.priority and op == "add"
                else 0,
            )
        if op == "finish":
            busy = [other.job for other in alongside if other.op == "finish"]
            held = (renamed(name, self._labels) for name in oracle.held)
            return _naming(call, [label for label in held if label not in busy])
        if op in OPS_ON_A_JOB:
            just_added = [each.job for each in alongside if is_chain(step) and self._is_surely_accepted(each, oracle)]
            return _naming(call, [*self.accepted, *just_added])
        if op == "crash":
            return call if may_crash(self._link.hello, self._called, oracle.open.values()) else None
        if op in ("subscribe", "unsubscribe"):
            needless = (call.worker in self._subscribed) == (op == "subscribe")
            return None if needless or any("subscribe" in other.op for other in alongside) else call
        return call


def _accepts(state: State, add: Call) -> bool:
    if any(not ACTING_OPS.isdisjoint(each.stages) for each in state.calls):
        return False
    answers = (move.taken[0][0] for _, move in under_each_choice(state, lambda each: MODEL.perform(each, add)))
    return not any(answer.errors or answer.may_fail or answer.blocks for answer in answers)


def _count(op: str, calls: Collection[Call]) -> int:
    return sum(call.op == op for call in calls)


def may_crash(hello: Hello, called: Collection[str], open_calls: Iterable[Call]) -> bool:
    """An adapter that names no lease has not said which of the old worker's settings the new one has.

    Nor does anything say whether a call that is blocked until it can act, such as an `add`, acts on the new worker.
    """
    if any(call.op not in BLOCKING_OPS and call.op not in ADAPTER_OPS for call in open_calls):
        return False
    return hello.lease is not None or all(_SETTINGS_OPS.isdisjoint(STAGES.get(op, (op,))) for op in called)


def _has_room_to_block(call: Call, others: Collection[Call]) -> bool:
    """Each call of several stages multiplies the states that the oracle must keep."""
    staged = sum(each.op in STAGES for each in others) if call.op in STAGES else 0
    return len(others) < MOST_BLOCKED_CALLS and staged < MOST_STAGED_CALLS


def _naming(call: Call, labels: Collection[str]) -> Call | None:
    if not call.job.startswith("#"):
        return call if call.job in labels else None
    return replace(call, job=list(labels)[int(call.job[1:]) % len(labels)]) if labels else None
