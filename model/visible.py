"""What a queue says aloud (a return, a `started`, that it is at rest), and the rule that forbids it when one does."""

from collections.abc import Container, Mapping
from typing import Literal, NamedTuple

from msgspec.structs import replace

from .core.engine import MODEL, Model
from .core.messages import Answer, Call
from .core.state import CLOSED, TIMED, TOPIC, Job, Open, Read, State, find, with_worker, workers
from .core.transitions import Rule, Transition
from .features import dispatch, observations, outcomes, queues, recovery, topics, waits
from .tables import BLOCKING_OPS


class Mismatch(NamedTuple):
    """Why a state cannot explain a line."""

    kind: Literal["start", "no start", "early", "answer", "result", "read", "no return"]
    rule: Rule | None
    """None if it is the rule of the transition that put `job` in its state: see `blame`."""
    worker: State
    job: Job | None = None
    opened: Open | None = None
    read: Read | None = None
    nearness: int = 0
    """Of several states' mismatchs, the one that came nearest to allowing the line is the one to report."""


def started(state: State, name: str, index: int) -> State | Mismatch:
    worker = workers(state)[index]
    if name in worker.unseen:
        at = worker.unseen.index(name)
        return with_worker(state, index, replace(worker, unseen=worker.unseen[:at] + worker.unseen[at + 1 :]))
    job = find(worker, name)
    if job.state == "pending":
        nearness, rule = dispatch.mismatch(worker, job)
        return Mismatch("start", rule, worker, job, nearness=2 * nearness)
    if job.state == "active":
        return Mismatch("start", dispatch.ONCE, worker, job)
    return Mismatch("start", None, worker, job, nearness=1)


def returned(model: Model, state: State, call: Call, answer: Answer, excused: Container[Rule]) -> State | Mismatch:
    worker = state.peers[call.worker - 1] if call.worker else state
    calls, at = worker.calls, 0
    while calls[at].call is not call:
        at += 1
    if mismatch := _objection_to_return(model, worker, calls[at], answer, excused):
        return mismatch
    return with_worker(state, call.worker, replace(worker, calls=calls[:at] + calls[at + 1 :]))


def _objection_to_return(
    model: Model, worker: State, opened: Open, answer: Answer, excused: Container[Rule]
) -> Mismatch | None:
    op = opened.call.op
    if opened.abandoned:
        return None
    if opened.unread:
        read = opened.unread[0]
        rule = observations.READINGS[read.field].rule
        job = find(worker, read.key) if read.field == "jobs" else None
        return Mismatch("read", rule, worker, job, opened, read, nearness=-len(opened.unread))
    own_rule = waits.IN_STAGES.get(op) or waits.NOT_EARLY.get(op)
    if not model.can_return(opened):
        if op in waits.NOT_EARLY and waits.NOT_EARLY[op] in excused:
            return None
        return Mismatch("early", own_rule or waits.RETURNS, worker, opened=opened, nearness=-len(opened.stages))
    errors = opened.transition.errors if opened.transition else ()
    if answer.error not in (errors or (None,)):
        rule = own_rule or (opened.transition.rule if opened.transition else waits.RETURNS)
        rule = queues.ACCEPTED if rule is queues.DELAYED else rule
        return Mismatch("answer", rule, worker, opened=opened, nearness=1)
    if op == "wait_job" and outcomes.RESULT not in excused and not outcomes.gives_result(worker, opened.call, answer):
        return Mismatch("result", outcomes.RESULT, worker, opened=opened, nearness=1)
    return None


def unsaid(model: Model, state: State, excused: Container[Rule], spared: Container[int] = ()) -> Mismatch | None:
    """What a queue with no move left to make has still to say. The calls whose ids are `spared` may take their time."""
    for worker in workers(state):
        if worker.unseen:
            return Mismatch("no start", None, worker, find(worker, worker.unseen[0]))
        for opened in worker.calls:
            if opened.abandoned or opened.call.id in spared:
                continue
            own_rule = waits.IN_STAGES.get(opened.call.op)
            if not opened.stages:
                return Mismatch("no return", own_rule or waits.RETURNS, worker, opened=opened, nearness=1)
            # Whether a crashed worker's jobs hold up another's waits is nowhere promised.
            if (
                opened.held
                and (transition := model.holds(worker, opened))
                and transition.rule not in excused
                and not recovery.orphans(worker)
            ):
                return Mismatch("no return", own_rule or transition.rule, worker, opened=opened, nearness=1)
    return None


def rested(model: Model, state: State, spared: Container[int] = ()) -> State:
    """A wait that is still blocked at rest has missed whatever held in passing, and must see its condition anew.

    If that condition holds even now, the wait was excused from returning, and nothing more is asked of it.
    """
    for index, worker in enumerate(workers(state)):
        if any(each.held for each in worker.calls):
            calls = tuple(
                replace(each, held=False, abandoned=each.abandoned or model.holds(worker, each) is not None)
                if each.held and each.call.id not in spared
                else each
                for each in worker.calls
            )
            state = with_worker(state, index, replace(worker, calls=calls))
    return state


def blame(mismatch: Mismatch, placed_by: Mapping[tuple[str, str], Transition]) -> tuple[Rule, Transition | None]:
    """The rule broken, and the transition at fault. `placed_by` has the last to put each job in each state."""
    job, opened = mismatch.job, mismatch.opened
    if job is None:
        assert mismatch.rule
        return mismatch.rule, opened.transition if opened and opened.transition else _wait_transition(mismatch)
    if mismatch.kind == "no start":
        transition = placed_by.get((job.name, "pending"))
        if transition and transition.source != "new":
            return transition.rule, transition
        return topics.DELIVERS if job.queue == TOPIC else dispatch.FILLS, None
    transition = placed_by.get((job.name, job.state))
    if mismatch.read and mismatch.read.value == "deleted" and job.state not in CLOSED:
        if mismatch.worker.counters is None:
            return recovery.TAKES_OVER, None
        if job.state in TIMED:
            return observations.JOB_STATE, None
    if mismatch.read and transition and job.state != "active" and transition.rule is not queues.ACCEPTED:
        return transition.rule, transition
    if mismatch.rule:
        return mismatch.rule, None
    return (transition.rule, transition) if transition else (dispatch.ONCE, None)


def _wait_transition(mismatch: Mismatch) -> Transition | None:
    call = mismatch.opened.call if mismatch.opened else None
    return MODEL.wait_transition(mismatch.worker, call.op, call) if call and call.op in BLOCKING_OPS else None
