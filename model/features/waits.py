"""Calls that block: the condition of each wait in each status, and the calls made of several stages."""

from collections.abc import Callable

from ..core.choices import Choice, declared
from ..core.messages import Call
from ..core.operations import Feature, Operation, by_status, on_a_job, on_a_worker
from ..core.state import CLOSED, JOB_STATES, PAUSED, STATUSES, STOPPED, TIMED, WORKING, Job, State, find
from ..core.transitions import VARMQ, Rule, Transition, never

_STAGES = {
    "wait_and_pause": ("wait", "pause"),
    "pause_and_wait": ("pause", "wait_until_paused"),
    "wait_and_stop": ("wait", "stop"),
    "stop_and_wait": ("stop", "wait_until_stopped"),
    "restart": ("stop", "wait_until_stopped", "start"),
}

_NOT_BEFORE = {
    "wait": "no job is running and, unless the worker is paused or stopped, none is pending",
    "wait_until_idle": "the worker is idle and no job is pending or running",
    "wait_until_paused": "the status is paused",
    "wait_until_stopped": "the status is stopped",
    "wait_job": "its job is completed, archived or deleted",
}


def _blocked(op: str) -> Callable[[State], bool]:
    return lambda state: any(each.call.op == op and not each.abandoned for each in state.calls)


NOT_EARLY = {
    op: Rule(f"{op}.not-early", f"{op} must not return until {condition}", VARMQ, (op,), _blocked(op))
    for op, condition in _NOT_BEFORE.items()
}
IN_STAGES = {
    op: Rule(f"{op}.in-stages", f"{op} must act as {', then '.join(stages)}, and return the first error", VARMQ)
    for op, stages in _STAGES.items()
}

DRAINED = Rule("wait.returns-when-drained", "wait must return once no job is pending or running", VARMQ)
HALTED = Rule("wait.returns-when-halted", "on a paused or stopped worker, wait must return once no job runs", VARMQ)
IDLE = Rule("wait_until_idle.returns-when-idle", "wait_until_idle must return once the worker is drained", VARMQ)
IS_PAUSED = Rule("wait_until_paused.returns-when-paused", "wait_until_paused must return once paused", VARMQ)
IS_STOPPED = Rule("wait_until_stopped.returns-when-stopped", "wait_until_stopped must return once stopped", VARMQ)
JOB_CLOSED = Rule("wait_job.returns-when-closed", "wait_job must return once its job has ended or is deleted", VARMQ)
RETURNS = Rule("call.returns", "a call that is not a wait must return", VARMQ)

WHICH_TIMED = ("no", "yes", "retrying_only")
_IDLE_WAIT = "What does wait_until_idle do on an empty {} queue?"

_CHOICES = (
    Choice("idle_wait_while_paused", _IDLE_WAIT.format("paused"), ("blocks", "returns")),
    Choice("idle_wait_while_stopped", _IDLE_WAIT.format("stopped or unstarted"), ("blocks", "returns")),
    Choice("timed_jobs_hold_waits", "Do scheduled and retrying jobs keep a wait blocked?", WHICH_TIMED),
    Choice(
        "wait_job_after_cancel", "When does wait_job return once a running job is cancelled?", ("at_end", "at_once")
    ),
    declared("wait_job_on_retry", "May wait_job report an attempt that will be retried?", "blocks", "may_return"),
)


def timed_jobs(state: State, choice: str) -> int:
    """How many scheduled and retrying jobs this choice takes into account."""
    timed = [job.state for job in state.store.stored if job.state in TIMED]
    return {"no": 0, "yes": len(timed), "retrying_only": timed.count("retry")}[state.choices[choice]] if timed else 0


def _drained(state: State, call: Call) -> bool:
    return not (state.worker.slots or state.store.pending or timed_jobs(state, "timed_jobs_hold_waits"))


def _drained_by_choice(state: State, call: Call) -> bool:
    choice = "idle_wait_while_paused" if state.worker.status in PAUSED else "idle_wait_while_stopped"
    return _drained(state, call) and state.choices[choice] == "returns"


def is_given_up(state: State, job: Job) -> bool:
    """Whether a running job has been cancelled, so that those who wait for it do not wait for its handler."""
    is_cancelled = job.state == "active" and (job.cancelled or state.worker.context_cancelled)
    return is_cancelled and state.choices["wait_job_after_cancel"] == "at_once"


def may_report_early(state: State, job: Job) -> bool:
    return job.retried > 0 and state.choices["wait_job_on_retry"] == "may_return"


def _wait_for_a_live_job(source: str) -> Transition:
    def must(state: State, call: Call) -> bool:
        return is_given_up(state, find(state, call.job))

    def may(state: State, call: Call) -> bool:
        job = find(state, call.job)
        return is_given_up(state, job) or may_report_early(state, job)

    return Transition(None, "wait_job", source, source, JOB_CLOSED, guard="blocks", when=may, required=must)


_CONDITIONS: dict[str, Callable[[State, Call], bool]] = {
    "at once": lambda state, call: True,
    "blocks": never,
    "quiet": lambda state, call: not state.worker.slots,
    "drained": _drained,
    "blocks, or drained by choice": _drained_by_choice,
}


def _wait(op: str, source: str, condition: str, rule: Rule) -> Transition:
    return Transition(None, op, source, source, rule, guard=condition, when=_CONDITIONS[condition])


_HALTS = (*PAUSED, *STOPPED)

WAITS = (
    _wait("wait", "initiated", "at once", HALTED),
    *(_wait("wait", status, "drained", DRAINED) for status in WORKING),
    *(_wait("wait", status, "quiet", HALTED) for status in _HALTS),
    _wait("wait_until_idle", "idle", "drained", IDLE),
    _wait("wait_until_idle", "running", "blocks", IDLE),
    *(_wait("wait_until_idle", status, "blocks, or drained by choice", IDLE) for status in ("initiated", *_HALTS)),
    *(_wait("wait_until_paused", each, "at once" if each == "paused" else "blocks", IS_PAUSED) for each in STATUSES),
    *(_wait("wait_until_stopped", each, "at once" if each == "stopped" else "blocks", IS_STOPPED) for each in STATUSES),
    *(_wait("wait_job", s, "at once", JOB_CLOSED) if s in CLOSED else _wait_for_a_live_job(s) for s in JOB_STATES),
    *(Transition(None, op, status, status, IN_STAGES[op]) for op in _STAGES for status in STATUSES),
)
"""A transition for each blocking call where it can be made. A wait's `when` is its condition, by the status now."""

WAITING = Feature(
    "Waits",
    rules=(DRAINED, HALTED, IDLE, IS_PAUSED, IS_STOPPED, JOB_CLOSED, *NOT_EARLY.values(), *IN_STAGES.values(), RETURNS),
    operations=(
        *((on_a_job if op == "wait_job" else on_a_worker)(op, "waits", "passive") for op in _NOT_BEFORE),
        *(Operation(op, by_status, options=("worker",), stages=stages) for op, stages in _STAGES.items()),
    ),
    choices=_CHOICES,
)
