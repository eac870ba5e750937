"""Whether a candidate explains a line: an event, a return, or that the queue is at rest."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...model import MODEL, Answer, Call, Job, Rule, State, Transition
from ...model.core.state import OpenCall, find, nodes, with_node
from ...model.features import cancelling, observations, outcomes, recovery, topics, waits
from ...model.features.observations import Read
from .candidate import Candidate, Event


class Mismatch(Struct, frozen=True):
    """Why a candidate cannot explain a line. `blame` turns it into a broken rule."""

    kind: Literal["event", "no event", "early", "answer", "result", "read", "no return"]
    node: State
    job: Job | None = None
    opened: OpenCall | None = None
    event: str = ""
    read: Read | None = None
    values: observations.Values = None
    """What that read could have given."""
    missing: int = 0
    """How many reads were never true, or how many stages the call has left."""


def node_of(state: State, job: str) -> State:
    index = topics.worker_of(job) if state.peers else 0
    return nodes(state)[index] if index <= len(state.peers) else state


def reported(candidate: Candidate, event: Event) -> Candidate | Mismatch:
    unreported = candidate.unreported
    if event in unreported:
        at = unreported.index(event)
        return replace(candidate, unreported=unreported[:at] + unreported[at + 1 :])
    node = node_of(candidate.state, event[1])
    job = find(node, event[1])
    if event[0] == "cancelled" and cancelling.may_be_told(node, job):
        return candidate
    return Mismatch("event", node, job, event=event[0])


def returned(candidate: Candidate, call: Call, answer: Answer, excused: Container[Rule]) -> Candidate | Mismatch:
    state = candidate.state
    node = state.peers[call.worker - 1] if call.worker else state
    calls, at = node.calls, 0
    while calls[at].call is not call:
        at += 1
    opened = calls[at]
    if candidate.unread and (unread := [read for observe, read in candidate.unread if observe is call]):
        job = find(node, unread[0].key) if unread[0].field == "jobs" else None
        values = candidate.values(call.worker, unread[0])
        return Mismatch("read", node, job, opened, read=unread[0], values=values, missing=len(unread))
    if not opened.abandoned and (mismatch := _wrong_return(node, opened, answer, excused)):
        return mismatch
    return candidate.with_state(with_node(state, call.worker, replace(node, calls=calls[:at] + calls[at + 1 :])))


def _wrong_return(node: State, opened: OpenCall, answer: Answer, excused: Container[Rule]) -> Mismatch | None:
    call = opened.call
    if not MODEL.can_return(opened):
        is_excused = call.op in waits.NOT_EARLY and waits.NOT_EARLY[call.op] in excused
        return None if is_excused else Mismatch("early", node, opened=opened, missing=len(opened.stages))
    may_fail = opened.transition.may_fail if opened.transition else ()
    if answer.error not in (opened.errors or (None, *may_fail)):
        return Mismatch("answer", node, opened=opened)
    if call.op in outcomes.RESULT.needs and outcomes.RESULT not in excused:
        result = outcomes.result_of(node, call.job)
        if result and not outcomes.reports(answer, result):
            return Mismatch("result", node, opened=opened)
    return None


def at_rest(candidate: Candidate, excused: Container[Rule], spared: Container[int] = ()) -> Candidate | Mismatch:
    """For a candidate with no move left to make: it must have nothing left to say.

    The calls whose ids are `spared` may take their time.
    """
    state = candidate.state
    for event, job in candidate.unreported:
        node = node_of(state, job)
        return Mismatch("no event", node, find(node, job), event=event)
    for index, node in enumerate(nodes(state)):
        for opened in node.calls:
            if not opened.abandoned and opened.call.id not in spared and _must_return(node, opened, excused):
                return Mismatch("no return", node, opened=opened)
        if any(each.held for each in node.calls):
            calls = tuple(each if each.call.id in spared else _still_blocked(node, each) for each in node.calls)
            state = with_node(state, index, replace(node, calls=calls))
    return candidate if state is candidate.state else candidate.with_state(state)


def _must_return(node: State, opened: OpenCall, excused: Container[Rule]) -> bool:
    """No manual says whether a crashed worker's jobs keep another worker's waits blocked."""
    if not opened.stages:
        return True
    transition = _required_to_return(node, opened) if opened.held else None
    return transition is not None and transition.rule not in excused and not recovery.orphans(node)


def _required_to_return(node: State, opened: OpenCall) -> Transition | None:
    transition = MODEL.holds(node, opened)
    return transition if transition and (not transition.required or transition.required(node, opened.call)) else None


def _still_blocked(node: State, opened: OpenCall) -> OpenCall:
    """A wait that is blocked at rest has missed what held for a moment, and must see its condition again.

    If that condition holds even now, the wait was excused from returning, and nothing more is asked of it.
    """
    if not opened.held:
        return opened
    if _required_to_return(node, opened):
        return replace(opened, held=False, abandoned=True)
    return opened if MODEL.holds(node, opened) else replace(opened, held=False)
