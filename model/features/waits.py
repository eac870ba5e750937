"""Calls that block: the condition of each wait in each status, and the calls made of several stages."""

from collections.abc import Callable

from ..core.messages import Call
from ..core.state import CLOSED, JOB_STATES, STATUSES, State, find, timed_jobs
from ..core.transitions import VARMQ, Feature, Rule, Transition

STAGES = {
    "wait_and_pause": ("wait", "pause"),
    "pause_and_wait": ("pause", "wait_until_paused"),
    "wait_and_stop": ("wait", "stop"),
    "stop_and_wait": ("stop", "wait_until_stopped"),
    "restart": ("stop", "wait_until_stopped", "start"),
}
"""The stages are not atomic, and the first to give an error ends the call."""

_NOT_BEFORE = {
    "wait": "nothing runs and, unless the worker is halted, nothing is pending",
    "wait_until_idle": "the worker is idle with nothing pending or running",
    "wait_until_paused": "the status is paused",
    "wait_until_stopped": "the status is stopped",
    "wait_job": "its job is completed, archived or deleted",
}


def _blocked(op: str) -> Callable[[State], bool]:
    return lambda state: any(each.call.op == op for each in state.calls)


NOT_EARLY = {
    op: Rule(f"{op}.not-early", f"{op} must not return until {condition}", VARMQ, (op,), _blocked(op))
    for op, condition in _NOT_BEFORE.items()
}
IN_STAGES = {
    op: Rule(f"{op}.in-stages", f"{op} must act as {', then '.join(stages)}, and give the first error", VARMQ)
    for op, stages in STAGES.items()
}

DRAINED = Rule("wait.returns-when-drained", "wait must return once nothing is pending or running", VARMQ)
HALTED = Rule("wait.returns-when-halted", "wait on a halted worker must return once nothing is running", VARMQ)
IDLE = Rule("wait_until_idle.returns-when-idle", "wait_until_idle must return once the worker is drained", VARMQ)
PAUSED = Rule("wait_until_paused.returns-when-paused", "wait_until_paused must return once paused", VARMQ)
STOPPED = Rule("wait_until_stopped.returns-when-stopped", "wait_until_stopped must return once stopped", VARMQ)
JOB_CLOSED = Rule("wait_job.returns-when-closed", "wait_job must return once its job has ended or is gone", VARMQ)
RETURNS = Rule("call.returns", "a call that is not a wait must return", VARMQ, tested_by=lambda state: True)


def _always(state: State, call: Call) -> bool:
    return True


def _never(state: State, call: Call) -> bool:
    return False


def _quiet(state: State, call: Call) -> bool:
    return not state.slots


def _drained(state: State, call: Call) -> bool:
    return not (state.slots or state.pending or timed_jobs(state, "timed_jobs_hold_waits"))


def _drained_by_choice(state: State, call: Call) -> bool:
    choice = "idle_wait_while_paused" if state.status in ("pausing", "paused") else "idle_wait_while_stopped"
    return _drained(state, call) and state.choices[choice] == "returns"


_CONDITIONS = {
    "at once": _always,
    "blocks": _never,
    "quiet": _quiet,
    "drained": _drained,
    "blocks, or drained by choice": _drained_by_choice,
}


def _transition(op: str, source: str, condition: str, rule: Rule) -> Transition:
    return Transition(None, op, source, source, rule, guard=condition, when=_CONDITIONS[condition])


_HALTS = ("pausing", "paused", "stopping", "stopped")

WAITS = (
    _transition("wait", "initiated", "at once", HALTED),
    *(_transition("wait", status, "drained", DRAINED) for status in ("idle", "running")),
    *(_transition("wait", status, "quiet", HALTED) for status in _HALTS),
    _transition("wait_until_idle", "idle", "drained", IDLE),
    _transition("wait_until_idle", "running", "blocks", IDLE),
    *(
        _transition("wait_until_idle", status, "blocks, or drained by choice", IDLE)
        for status in ("initiated", *_HALTS)
    ),
    *(
        _transition("wait_until_paused", status, "at once" if status == "paused" else "blocks", PAUSED)
        for status in STATUSES
    ),
    *(
        _transition("wait_until_stopped", each, "at once" if each == "stopped" else "blocks", STOPPED)
        for each in STATUSES
    ),
    *(_transition("wait_job", state, "at once" if state in CLOSED else "blocks", JOB_CLOSED) for state in JOB_STATES),
    *(Transition(None, op, status, status, IN_STAGES[op]) for op in STAGES for status in STATUSES),
)
"""A transition for each blocking call where it can be made. A wait's `when` is its condition, by the status now."""


def looks_at(state: State, op: str, call: Call) -> str:
    """The source under which a wait's transition is found."""
    return find(state, call.job).state if op == "wait_job" else state.status


WAITING = Feature(
    "Waits",
    rules=(DRAINED, HALTED, IDLE, PAUSED, STOPPED, JOB_CLOSED, *NOT_EARLY.values(), *IN_STAGES.values(), RETURNS),
)
