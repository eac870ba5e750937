"""Naming the rule that was broken, when no candidate explains a line. These are heuristics, and decide no verdict."""

from collections.abc import Mapping

from ...model import BLOCKING_OPS, CLOSED, MODEL, Job, Rule, State, Transition, under_each_choice
from ...model.core.state import TIMED, TOPIC
from ...model.features import cancelling, dispatch, observations, outcomes, queues, recovery, topics, waits
from .matching import Mismatch

PlacedBy = Mapping[tuple[str, str], Transition]
"""For a job and a state, the last transition that could have put it there."""


def nearness(mismatch: Mismatch) -> int:
    """Of several candidates, the one that came nearest to explaining the line is the one to report."""
    job = mismatch.job
    if mismatch.kind == "event" and job and job.state != "active":
        return 2 * (1 + _unmet_condition(mismatch.node, job)[0]) if job.state == "pending" else 1
    return 1 if mismatch.kind in ("answer", "result", "no return") else -mismatch.missing


def _unmet_condition(node: State, job: Job) -> tuple[int, Rule]:
    """How many conditions a pending job meets, and the rule of the first that keeps it from starting."""
    jobs = node.store.pending
    for met, condition in enumerate(dispatch.START_CONDITIONS):
        jobs = under_each_choice(node, lambda state, may=condition.may, jobs=jobs: may(state, jobs))[0][1]
        if job not in jobs:
            return met, condition.rule
    return 0, dispatch.ONCE


def blame(mismatch: Mismatch, placed_by: PlacedBy) -> tuple[Rule, Transition | None]:
    """The rule that was broken, and the transition that went wrong, if one did."""
    if mismatch.event == "cancelled":
        return cancelling.TOLD, None
    if mismatch.job:
        return _blame_for_job(mismatch, mismatch.job, placed_by)
    if mismatch.read:
        return observations.READINGS[mismatch.read.field].rule, None
    opened = mismatch.opened
    assert opened
    call, transition = opened.call, opened.transition
    if not transition and call.op in BLOCKING_OPS:
        transition = MODEL.wait_transition(mismatch.node, call.op, call)
    if mismatch.kind == "result":
        return outcomes.RESULT, transition
    if call.op in waits.IN_STAGES:
        return waits.IN_STAGES[call.op], transition
    if call.op in waits.NOT_EARLY and transition:
        return transition.rule if mismatch.kind == "no return" else waits.NOT_EARLY[call.op], transition
    if transition and transition.blocks:
        return transition.rule, transition
    if mismatch.kind == "no return" and (blocked := placed_by.get((call.job, "blocked"))):
        return blocked.rule, blocked
    if mismatch.kind == "answer" and transition:
        return transition.answer_rule or transition.rule, transition
    return waits.RETURNS, transition


def _blame_for_job(mismatch: Mismatch, job: Job, placed_by: PlacedBy) -> tuple[Rule, Transition | None]:
    if mismatch.kind == "no event":
        transition = placed_by.get((job.name, "pending"))
        if transition and transition.source != "new":
            return transition.rule, transition
        if (taken := placed_by.get((job.name, "active"))) and taken.rule is not dispatch.FILLS:
            return taken.rule, taken
        return topics.DELIVERS if job.queue == TOPIC else dispatch.FILLS, None
    transition = placed_by.get((job.name, job.state))
    if read := mismatch.read:
        is_lost = read.value == "deleted" and job.state not in CLOSED
        if is_lost and mismatch.node.worker.crashed:
            return recovery.TAKES_OVER, None
        was_moved = transition and transition.rule is not queues.ACCEPTED and job.state != "active"
        if transition and was_moved and not (is_lost and job.state in TIMED):
            return transition.rule, transition
        return observations.JOB_STATE, None
    if job.cancelled and job.state != "active":
        return cancelling.CANCEL, None
    if job.state == "pending":
        return _unmet_condition(mismatch.node, job)[1], None
    return (transition.rule, transition) if transition and job.state != "active" else (dispatch.ONCE, None)
