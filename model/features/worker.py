"""The worker's seven statuses: the calls that change them, and the changes that follow from its work."""

from collections.abc import Callable, Iterator
from itertools import product

from ..core.choices import Choice, declared
from ..core.messages import Call
from ..core.operations import Enabled, Feature, Now, Operation, Targets, by_status, in_any_status, on_a_worker
from ..core.state import PAUSED, STATUSES, STOPPED, WORKING, State, move, with_worker
from ..core.transitions import ANY, PRACTICE, VARMQ, Rule, Transition, Usual, cells, errors_in

START = Rule(
    "start.by-status",
    "start succeeds on an initiated or stopped worker. In any other status it returns an error",
    VARMQ,
)
PAUSE = Rule("pause.by-status", "pause succeeds on a started worker, unless it is stopping or stopped", VARMQ)
RESUME = Rule("resume.by-status", "resume makes a paused worker take jobs again, but never a stopped one", VARMQ)
STOP = Rule("stop.by-status", "stop succeeds on any worker that has been started", VARMQ)
TUNE = Rule("tune.by-status", "tune changes the limit of an idle or running worker, and interrupts no job", VARMQ)
STATUS = Rule("status.follows-work", "the status is running, pausing or stopping only while a job is running", VARMQ)
CONTEXT = Rule("context.stops-worker", "cancelling the parent context stops the worker", VARMQ)

DRAINS = Rule("stop.drains-backlog", "a stop that drains must run every pending job before it ends", PRACTICE)
DROPS = Rule("stop.drops-backlog", "a stop that drops the backlog deletes every pending job, and none runs", PRACTICE)

_BACKLOG = ("kept", "drained", "dropped")
BACKLOG_CHOICES = {"backlog_at_stop": "a stop", "backlog_at_context_end": "cancel_context"}
"""Each with what a target needs for it to matter."""

_CHOICES = (
    Choice("backlog_at_stop", "What does a stop do with the pending jobs?", _BACKLOG, ("dropped",)),
    Choice("backlog_at_context_end", "What does cancel_context do with them?", _BACKLOG, ("dropped",)),
    Choice("start_after_stop", "Can a stopped worker be started again?", ("accepted", "refused")),
    Choice(
        "start_while_stopping",
        "What does start do during a stop?",
        ("refused", "accepted", "ignored", "waits"),
        ("waits",),
    ),
    Choice("stop_before_start", "What does stop do before the first start?", ("refused", "ignored", "accepted")),
    Choice("needless_stop", "What does stop do when already stopping or stopped?", ("accepted", "refused")),
    Choice("pause_before_start", "What do pause and resume do before the first start?", ("refused", "remembered")),
    Choice("resume_while_pausing", "Does resume work while jobs are still running?", ("refused", "accepted")),
    Choice("needless_start", "What does start do when idle or running?", ("refused", "ignored")),
    Choice("start_while_paused", "What does start do when paused or pausing?", ("refused", "ignored")),
    Choice("needless_pause", "What does pause do when already paused or pausing?", ("accepted", "refused")),
    Choice("needless_resume", "What does resume do when not paused?", ("accepted", "refused")),
    Choice("calls_when_stopped", "What do pause and resume do after a stop?", ("refused", "ignored", "remembered")),
    Choice("needless_tune", "What does tune to the present limit do?", ("refused", "accepted")),
    Choice("tune_while_paused", "Does tune work when paused or pausing?", ("refused", "accepted")),
    Choice("tune_while_stopped", "Does tune work before a start or after a stop?", ("refused", "accepted")),
    declared("new_limit", "When does a tuned limit take effect?", "at_once", "at_next_fetch", "lazily"),
)

# A status is a move, `ok` changes nothing, and `!x` is the error x.
_CALL_TABLE = """
        initiated     idle      running   pausing   paused    stopping   stopped
start   idle          !running  !running  !pausing  !paused   !stopping  idle
pause   !not_running  paused    pausing   ok        ok        !stopping  !stopped
resume  !not_running  ok        ok        !pausing  idle      !stopping  !stopped
stop    !not_running  stopping  stopping  stopping  stopping  ok         ok
tune    !not_running  ok        ok        !pausing  !paused   !stopping  !stopped
"""

_TUNE_WHILE = {
    **dict.fromkeys(PAUSED, "tune_while_paused"),
    **dict.fromkeys(("initiated", *STOPPED), "tune_while_stopped"),
}

# The cells where sound queues differ: the choice, and then the cell under each of its values but the first.
_OTHER_CELLS: dict[tuple[str, str], tuple[str, ...]] = {
    ("pause", "pausing"): ("needless_pause", "!pausing|paused|wrong_state"),
    ("pause", "paused"): ("needless_pause", "!paused|wrong_state"),
    **dict.fromkeys(product(["resume"], WORKING), ("needless_resume", "!running|wrong_state")),
    ("resume", "pausing"): ("resume_while_pausing", "running"),
    **dict.fromkeys(product(["pause", "resume"], STOPPED), ("calls_when_stopped", "ignored", "remembered")),
    **dict.fromkeys(product(["pause", "resume"], ["initiated"]), ("pause_before_start", "remembered")),
    **dict.fromkeys(product(["start"], PAUSED), ("start_while_paused", "ignored")),
    ("start", "stopping"): ("start_while_stopping", "running", "ignored", "blocks"),
    ("start", "stopped"): ("start_after_stop", "!stopped"),
    ("stop", "initiated"): ("stop_before_start", "ignored", "stopped"),
    ("stop", "stopping"): ("needless_stop", "!stopping|stopped"),
    ("stop", "stopped"): ("needless_stop", "!stopped"),
    **dict.fromkeys(product(["start"], WORKING), ("needless_start", "ignored")),
    **{("tune", status): (choice, "ok") for status, choice in _TUNE_WHILE.items()},
}

_ON_STARTING_AND_STOPPING = (
    "start_after_stop",
    "start_while_paused",
    "start_while_stopping",
    "stop_before_start",
    "needless_stop",
    "pause_before_start",
)
_RULES = {"start": START, "pause": PAUSE, "resume": RESUME, "stop": STOP, "tune": TUNE}


def _become(state: State, subject: object, target: str) -> State:
    worker = state.worker
    if target in STOPPED and worker.status in PAUSED and state.choices["calls_when_stopped"] == "remembered":
        return with_worker(state, status=target, pause_remembered=True)
    if worker.pause_remembered and target not in STOPPED:
        return with_worker(state, status=target, pause_remembered=False)
    return with_worker(state, status=target)


def backlog_choice(state: State) -> str:
    return "backlog_at_context_end" if state.worker.context_cancelled else "backlog_at_stop"


def is_draining(state: State) -> bool:
    return state.worker.status == "stopping" and state.choices[backlog_choice(state)] == "drained"


def _and_dropped_jobs(targets: Callable[[State, Call], Targets], choice: str) -> Callable[[State, Call], Targets]:
    def with_jobs(state: State, call: Call) -> Targets:
        drops = state.choices.declares(choice, "dropped") and (
            state.worker.status in (*WORKING, *PAUSED) or (call.op == "cancel_context" and is_draining(state))
        )
        return (*targets(state, call), *(("pending", job) for job in state.store.pending if drops))

    return with_jobs


def _tune(state: State, call: Call, target: str) -> State:
    if state.choices["new_limit"] != "at_once":
        state = with_worker(state, old_limits=state.worker.old_limits | {state.worker.limit})
    return with_worker(state, status=target, limit=call.concurrency)


def _cell(op: str, status: str, cell: str, choices: dict[str, str]) -> Transition:
    if cell == "blocks":
        return Transition("worker", op, status, status, _RULES[op], choices=choices, blocks=True)
    if cell == "remembered":
        return Transition(
            "worker",
            op,
            status,
            status,
            _RULES[op],
            choices=choices,
            effect=lambda state, call, target: with_worker(state, pause_remembered=op == "pause"),
            may_fail=("paused", "running", "wrong_state"),
            ends_call=True,
        )
    if cell == "ignored" or errors_in(cell):
        return Transition("worker", op, status, status, _RULES[op], choices=choices, errors=errors_in(cell))
    target, effect = status if cell == "ok" else cell, _tune if op == "tune" else _become
    return Transition("worker", op, status, target, _RULES[op], choices=choices, effect=effect)


def _cells() -> Iterator[Transition]:
    values = {choice.name: choice.values for choice in _CHOICES}
    for op, status, cell in cells(_CALL_TABLE):
        if (op, status) in _OTHER_CELLS:
            choice, *others = _OTHER_CELLS[op, status]
            for value, each in zip(values[choice], (cell, *others), strict=True):
                is_usual = value == values[choice][0] and choice in _ON_STARTING_AND_STOPPING
                yield _cell(op, status, each, {choice: Usual(value) if is_usual else value})
        else:
            yield _cell(op, status, cell, {})


_NEEDLESS_TUNE = tuple(
    Transition(
        "worker",
        "tune",
        status,
        status,
        TUNE,
        guard="same limit",
        when=lambda state, call: call.concurrency == state.worker.limit,
        choices={**({} if status in WORKING else {_TUNE_WHILE[status]: "accepted"}), "needless_tune": "refused"},
        errors=("same_concurrency",),
        transient=status not in WORKING,
    )
    for status in STATUSES
)


_STARTS_PAUSED = tuple(
    Transition(
        "worker",
        "start",
        status,
        target,
        START,
        guard="pause remembered",
        when=lambda state, call: state.worker.pause_remembered,
        choices=choices,
        effect=_become,
        needs=("pause",),
    )
    for status, target, choices in (
        ("initiated", "paused", {"pause_before_start": "remembered"}),
        ("stopping", "pausing", {"calls_when_stopped": "remembered", "start_while_stopping": "accepted"}),
        ("stopped", "paused", {"calls_when_stopped": "remembered", "start_after_stop": "accepted"}),
    )
)


def _changes(state: State, now: Now) -> Enabled:
    worker = state.worker
    if not worker.slots and not (state.store.pending and is_draining(state)):
        yield "no job runs", worker.status, None
    if worker.context_cancelled:
        yield "context ends", worker.status, None


def _cancel_context(state: State, call: Call, target: str) -> State:
    return with_worker(state, context_cancelled=True)


WORKER = Feature(
    "Statuses",
    rules=(*_RULES.values(), STATUS, CONTEXT, DRAINS, DROPS),
    operations=(
        *map(on_a_worker, ("start", "pause", "resume")),
        Operation("stop", _and_dropped_jobs(by_status, "backlog_at_stop"), ("changes_settings",), options=("worker",)),
        on_a_worker("tune", "changes_settings", fields=("concurrency",)),
        Operation(
            "cancel_context",
            _and_dropped_jobs(in_any_status, "backlog_at_context_end"),
            ("changes_settings",),
            options=("worker",),
        ),
    ),
    choices=_CHOICES,
    calls=(
        *_NEEDLESS_TUNE,
        *_STARTS_PAUSED,
        *_cells(),
        Transition(None, "cancel_context", ANY, ANY, CONTEXT, effect=_cancel_context),
        *(
            Transition("job", op, "pending", "deleted", DROPS, choices={choice: "dropped"}, effect=move)
            for op, choice in zip(("stop", "cancel_context"), BACKLOG_CHOICES, strict=True)
        ),
    ),
    steps=(
        Transition("worker", "job taken", "idle", "running", STATUS, effect=_become),
        Transition(
            "worker", "job taken", "paused", "pausing", STATUS, effect=_become, needs=("reserves",), transient=True
        ),
        Transition("worker", "no job runs", "running", "idle", STATUS, effect=_become),
        Transition("worker", "no job runs", "pausing", "paused", STATUS, effect=_become),
        Transition("worker", "no job runs", "stopping", "stopped", STATUS, effect=_become),
        *(
            Transition("worker", "context ends", status, "stopping", CONTEXT, effect=_become, needs=("cancel_context",))
            for status in (*WORKING, *PAUSED)
        ),
    ),
    enabled=_changes,
)
