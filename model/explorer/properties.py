"""What must be true of the model. None of it uses a guard or a condition, so a wrong one cannot excuse itself."""

from ..core.state import (
    CLOSED,
    PAUSED,
    RESERVED,
    STOPPED,
    TIMED,
    TOPIC,
    WORKING,
    Job,
    OpenCall,
    State,
    highest_limit,
    nodes,
)
from ..engine import under_each_choice
from ..tables import BLOCKING_OPS, OPS_MAKING_A_JOB, OPS_ON_A_JOB, ops_that
from .snapshot import Action, Snapshot, placed_jobs
from .system import Always, AlwaysOnStep, AlwaysPossible, Eventually, Property, Sometimes

_STORED = (*TIMED, "completed", "archived", "active")  # Active, if its worker crashed.
_STATUS_AFTER = {
    "start": (*WORKING, *PAUSED),  # A queue may remember a pause.
    "resume": WORKING,
    "pause": PAUSED,
    "stop": STOPPED,
}
_UNSTARTED = ("initiated", *STOPPED)


def _running(node: State) -> set[str]:
    return {slot.job.name for slot in node.worker.slots if slot.job}


def _unfinished(node: State) -> bool:
    return bool(_running(node) or node.store.pending or any(job.state not in CLOSED for job in node.store.stored))


def _each_job_is_in_one_state(snapshot: Snapshot) -> bool:
    placed = placed_jobs(snapshot.state)
    return len({job.name for job in placed}) == len(placed) and all(
        all(slot.job.state == "active" for slot in node.worker.slots if slot.job)
        and all(job.state in ("pending", "cancelled") for job in node.store.pending)
        and all(job.state in _STORED for job in node.store.stored)
        for node in nodes(snapshot.state)
    )


def _no_job_is_lost(before: Snapshot, action: Action, after: Snapshot) -> bool:
    if action.op in OPS_MAKING_A_JOB and not action.is_refused:
        copies = 1 if action.op == "add" else sum(node.worker.subscribed for node in nodes(before.state))
        return 0 < copies == len(after.jobs) - len(before.jobs) and before.jobs.keys() <= after.jobs.keys()
    if after.jobs is before.jobs:
        return True
    return all(
        _may_end(before, action, job)
        for name, job in before.jobs.items()
        if name not in after.jobs or (after.jobs[name].state in CLOSED and after.jobs[name].state != job.state)
    )


def _backlog(state: State, op: str | None = None) -> str:
    by_context = op == "cancel_context" or (op is None and state.worker.context_cancelled)
    return state.choices["backlog_at_context_end" if by_context else "backlog_at_stop"]


def _may_end(before: Snapshot, action: Action, job: Job) -> bool:
    """Whether anything that happened is a reason for a job to be completed, archived or deleted."""
    if (
        job.cancelled
        or job.recovered > 1
        or (action.op in ("stop", "cancel_context") and _backlog(before.state, action.op) == "dropped")
    ):
        return True
    if job.state == "active":
        slots = (slot for node in nodes(before.state) for slot in node.worker.slots)
        outcome = next((slot.finish.outcome for slot in slots if slot.finish and slot.name == job.name), None)
        has_failed = outcome or action.op == "lease lost" or (job.timer and job.timer.left <= 0)
        is_exhausted = has_failed and (job.retried >= job.max_retry or job.recovered)
        return action.kind == "step" and bool(outcome in ("ok", "revoke", "skip_retry") or is_exhausted)
    if action.call and action.op in OPS_ON_A_JOB and action.op not in ops_that("makes_work"):
        return action.call.job == job.name
    if job.state in CLOSED:
        return job.state == "completed" and job.timer is not None and job.timer.left <= 0
    return action.op == "purge" or (action.op == "unsubscribe" and job.queue == TOPIC)


def _starts(before: Snapshot, after: Snapshot) -> list[tuple[State, State]]:
    """Each worker that starts a job, before and after."""
    pairs = zip(nodes(before.state), nodes(after.state), strict=True)
    return [
        (old, new) for old, new in pairs if old.worker.slots is not new.worker.slots and _running(new) - _running(old)
    ]


def _none_starts_over_the_limit(before: Snapshot, action: Action, after: Snapshot) -> bool:
    return after.jobs is before.jobs or all(
        len(_running(new)) <= highest_limit(old)
        or (len(new.worker.slots) == len(old.worker.slots) and old.choices["prefetch"] == "on")
        for old, new in _starts(before, after)
    )


def _none_starts_while_halted(before: Snapshot, action: Action, after: Snapshot) -> bool:
    """But for a stop that drains, and for the jobs that were reserved before a pause."""

    def may_start(old: State, new: State) -> bool:
        if old.worker.status in PAUSED:
            return all(before.jobs[name].holder == RESERVED for name in _running(new) - _running(old))
        return old.worker.status in WORKING or (old.worker.status == "stopping" and _backlog(old) == "drained")

    return after.jobs is before.jobs or all(may_start(old, new) for old, new in _starts(before, after))


def _status_obeys_calls(before: Snapshot, action: Action, after: Snapshot) -> bool:
    """Only a call sets a halted worker going, only `start` a stopped one, and a refused call changes nothing."""
    old, new = before.state.worker.status, after.state.worker.status
    if action.is_refused:
        return old == new and after.jobs is before.jobs
    if old in _UNSTARTED and (action.op not in ("start", "crash") or new == old != "stopped"):
        return new == old or (new == "stopped" and (old == "stopping" or action.op == "stop"))
    if action.op in _STATUS_AFTER:
        return new in _STATUS_AFTER[action.op]
    return action.op == "crash" or before.state.worker.context_cancelled or (old in WORKING) == (new in WORKING)


def _status_tells_of_running_jobs(snapshot: Snapshot) -> bool:
    return all(
        each.worker.status in ("running", "pausing", "stopping") for each in nodes(snapshot.state) if _running(each)
    )


def _attempts_are_within_budget(snapshot: Snapshot) -> bool:
    return all(count <= snapshot.jobs[name].max_retry + 1 for name, count in snapshot.attempts.items())


def _is_over(snapshot: Snapshot, opened: OpenCall) -> list[bool]:
    """Whether the call's present stage has what it waits for, under each choice that bears on it."""

    def condition(state: State) -> bool:
        if opened.stages[0] == "wait" and state.worker.status not in WORKING:
            return not _running(state)
        if opened.stages[0] == "wait_until_idle" and state.worker.status != "idle":
            is_halted = state.worker.status != "running"
            choice = "idle_wait_while_paused" if state.worker.status.startswith("paus") else "idle_wait_while_stopped"
            return is_halted and _is_drained(state) and state.choices[choice] == "returns"
        return _is_drained(state)

    def has_ended(state: State) -> bool:
        job = snapshot.jobs.get(opened.call.job)
        if job and job.state == "active" and (job.cancelled or state.worker.context_cancelled):
            return state.choices["wait_job_after_cancel"] == "at_once"
        return not job or job.state in CLOSED

    match opened.stages[:1]:
        case ("wait" | "wait_until_idle",):
            return [answer for _, answer in under_each_choice(snapshot.state, condition)]
        case ("wait_until_paused" | "wait_until_stopped" as stage,):
            return [snapshot.state.worker.status == stage.removeprefix("wait_until_")]
        case ("wait_job",):
            return [answer for _, answer in under_each_choice(snapshot.state, has_ended)]
        case ("add",):
            return [snapshot.state.worker.status in STOPPED or not snapshot.jobs]
        case ("start",):
            return [snapshot.state.worker.status != "stopping"]
        case _:
            return [True]


def _is_drained(state: State) -> bool:
    if _running(state) or state.store.pending:
        return False
    timed = {job.state for job in state.store.stored if job.state in TIMED}
    holding = {"no": (), "yes": TIMED, "retrying_only": ("retry",)}
    return not timed or timed.isdisjoint(holding[state.choices["timed_jobs_hold_waits"]])


def _no_wait_ends_early(before: Snapshot, action: Action, after: Snapshot) -> bool:
    """The model may note that a condition has held only while it does, and may end a wait only after that."""
    if after.state.calls is before.state.calls:
        return True
    earlier = {opened.call.id: opened for opened in before.state.calls}
    for new in after.state.calls:
        old = earlier.get(new.call.id)
        if old and old.stages == new.stages:
            del earlier[new.call.id]
        if new.held and not (old and old.held and old.stages == new.stages) and not any(_is_over(after, new)):
            return False
    waits = [old for old in earlier.values() if BLOCKING_OPS.issuperset(old.stages[:1])]
    return action.op == "crash" or all(old.held or any(_is_over(before, old)) for old in waits)


def _all_is_done(snapshot: Snapshot) -> bool:
    """A cancelled context is final, and may leave the backlog where it is."""
    state = snapshot.state
    is_over_for_good = state.worker.context_cancelled and state.worker.status == "stopped"
    return is_over_for_good or (not state.calls and not any(map(_unfinished, nodes(state))))


def _halts_under_way(snapshot: Snapshot) -> list[str]:
    return [snapshot.state.worker.status] if snapshot.state.worker.status in ("pausing", "stopping") else []


def _workers_with_work(snapshot: Snapshot) -> list[int]:
    return [
        index for index, each in enumerate(nodes(snapshot.state)) if each.worker.status in WORKING and _unfinished(each)
    ]


def _calls_due(snapshot: Snapshot) -> list[int]:
    return [opened.call.id for opened in snapshot.state.calls if all(_is_over(snapshot, opened))]


def _limit_holds_a_job_back(snapshot: Snapshot) -> bool:
    return (
        bool(snapshot.state.store.pending)
        and snapshot.state.worker.status in WORKING
        and len(snapshot.state.worker.slots) >= snapshot.state.worker.limit
    )


PROPERTIES: tuple[Property[Snapshot, Action], ...] = (
    AlwaysOnStep("no job is lost", _no_job_is_lost),
    Always("no job is in two states", _each_job_is_in_one_state),
    AlwaysOnStep("no job starts over the limit", _none_starts_over_the_limit),
    AlwaysOnStep("no job starts while halted", _none_starts_while_halted),
    AlwaysOnStep("the status obeys the calls", _status_obeys_calls),
    Always("no job runs while idle, paused or stopped", _status_tells_of_running_jobs),
    Always("attempts are at most retries + 1", _attempts_are_within_budget),
    AlwaysOnStep("no wait returns without its condition", _no_wait_ends_early),
    AlwaysPossible("no deadlock: every job can still end, and every call return", _all_is_done),
    Eventually("pausing and stopping end", _halts_under_way),
    Eventually("a job on a running worker reaches a final state", _workers_with_work),
    Eventually("a wait whose condition stays true returns", _calls_due),
    Sometimes("the limit holds a job back", _limit_holds_a_job_back),
    Sometimes("a job is attempted again", lambda snapshot: any(count > 1 for count in snapshot.attempts.values())),
    Sometimes("a wait is blocked", lambda snapshot: len(_calls_due(snapshot)) < len(snapshot.state.calls)),
)
