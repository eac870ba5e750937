"""The worker's seven statuses: the calls that change them, and the changes that follow from its work."""

from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from ..core.choices import CHOICES
from ..core.messages import Call
from ..core.state import STATUSES, WORKING, State
from ..core.transitions import ANY, VARMQ, Chances, Feature, Rule, Subjects, Transition, cells, whatever_the_status

START = Rule("start.by-status", "start works on an initiated or stopped worker, and names any other status", VARMQ)
PAUSE = Rule("pause.by-status", "pause works on a started worker that is not stopping or stopped", VARMQ)
RESUME = Rule("resume.by-status", "resume sets a paused worker going, and never a stopped one", VARMQ)
STOP = Rule("stop.by-status", "stop works on any worker that has been started", VARMQ)
TUNE = Rule("tune.by-status", "tune changes the limit of an idle or running worker, and interrupts nothing", VARMQ)
STATUS = Rule("status.follows-work", "the status is running, pausing or stopping just while a job runs", VARMQ)
CONTEXT = Rule("context.stops-worker", "cancelling the parent context stops the worker", VARMQ)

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
    **dict.fromkeys(("pausing", "paused"), "tune_while_paused"),
    **dict.fromkeys(("initiated", "stopping", "stopped"), "tune_while_stopped"),
}

# The cells where sound queues differ: the choice, its other value, and the cell under that value.
_OTHER_CELLS = {
    ("pause", "pausing"): ("needless_pause", "refused", "!pausing|paused|wrong_state"),
    ("pause", "paused"): ("needless_pause", "refused", "!paused|wrong_state"),
    ("resume", "idle"): ("needless_resume", "refused", "!running|wrong_state"),
    ("resume", "running"): ("needless_resume", "refused", "!running|wrong_state"),
    ("resume", "pausing"): ("resume_while_pausing", "accepted", "running"),
    **dict.fromkeys(
        product(("pause", "resume"), ("stopping", "stopped")), ("calls_when_stopped", "ignored", "ignored")
    ),
    **{("start", status): ("needless_start", "ignored", "ignored") for status in WORKING},
    **{("tune", status): (choice, "accepted", "ok") for status, choice in _TUNE_WHILE.items()},
}

_RULES = {"start": START, "pause": PAUSE, "resume": RESUME, "stop": STOP, "tune": TUNE}


def _become(state: State, subject: object, target: str) -> State:
    return replace(state, status=target)


def _tune(state: State, call: Call, target: str) -> State:
    if state.choices["new_limit"] == "at_next_fetch":
        state = replace(state, old_limits=state.old_limits | {state.limit})
    return replace(state, status=target, limit=call.concurrency)


def _cell(op: str, status: str, cell: str, choices: dict[str, str]) -> Transition:
    if cell == "ignored" or cell.startswith("!"):
        errors = tuple(cell[1:].split("|")) if cell != "ignored" else ()
        return Transition("worker", op, status, status, _RULES[op], choices=choices, errors=errors)
    effect = _tune if op == "tune" else _become
    return Transition(
        "worker", op, status, status if cell == "ok" else cell, _RULES[op], choices=choices, effect=effect
    )


def _cells() -> Iterator[Transition]:
    for op, status, cell in cells(_CALL_TABLE):
        if (op, status) in _OTHER_CELLS:
            choice, value, other = _OTHER_CELLS[op, status]
            yield _cell(op, status, cell, {choice: CHOICES[choice].values[0]})
            yield _cell(op, status, other, {choice: value})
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
        when=lambda state, call: call.concurrency == state.limit,
        choices={**({} if status in WORKING else {_TUNE_WHILE[status]: "accepted"}), "needless_tune": "refused"},
        errors=("same_concurrency",),
        passing=status not in WORKING,
    )
    for status in STATUSES
)

WAKES = Transition("worker", "job taken", "idle", "running", STATUS, effect=_become)
"""The one transition that is part of another step: a worker that holds a job is never seen idle."""


def _by_status(state: State, call: Call) -> Subjects:
    return ((state.status, call),)


def _changes(state: State, now: float) -> Chances:
    if not state.slots:
        yield "no job runs", state.status, None
    if state.context_cancelled:
        yield "context ends", state.status, None


def _cancel_context(state: State, call: Call, target: str) -> State:
    return replace(state, context_cancelled=True)


WORKER = Feature(
    "Statuses",
    rules=(*_RULES.values(), STATUS, CONTEXT),
    calls=(*_NEEDLESS_TUNE, *_cells(), Transition(None, "cancel_context", ANY, ANY, CONTEXT, effect=_cancel_context)),
    steps=(
        WAKES,
        Transition("worker", "no job runs", "running", "idle", STATUS, effect=_become),
        Transition("worker", "no job runs", "pausing", "paused", STATUS, effect=_become),
        Transition("worker", "no job runs", "stopping", "stopped", STATUS, effect=_become),
        *(
            Transition("worker", "context ends", status, "stopping", CONTEXT, effect=_become, needs=("cancel_context",))
            for status in ("idle", "running", "pausing", "paused")
        ),
    ),
    acts={**dict.fromkeys(_RULES, _by_status), "cancel_context": whatever_the_status},
    chances=(_changes,),
)
