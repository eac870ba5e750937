"""Moving jobs from outside: cancel and purge, and the administrative run_now, archive and delete."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..core.messages import Call
from ..core.state import CLOSED, TIMED, Job, State, find, move, updated
from ..core.transitions import ANY, INSPECTOR, VARMQ, Feature, Rule, Subjects, Transition, cells

CANCEL = Rule("cancel.deletes-waiting-job", "cancel deletes a job that is waiting, and that job never runs", VARMQ)
TOO_LATE = Rule("cancel.too-late", "cancel leaves a running or ended job alone, and says which it is", VARMQ)
PURGE = Rule("purge.deletes-waiting-jobs", "purge deletes every waiting job at once, and none of them runs", VARMQ)
RUN_NOW = Rule("run_now.by-state", "run_now makes a resting job pending, and it must then start", INSPECTOR)
ARCHIVE = Rule("archive.by-state", "archive shelves a job that is not running, and it does not run", INSPECTOR)
DELETE = Rule("delete.by-state", "delete removes a job that is not running, and it never runs", INSPECTOR)

# A state is a move, and `!x` is the error x. Errors after a bar mean the same there.
_ADMIN_TABLE = """
           run_now                  archive                  delete
scheduled  pending                  archived                 deleted
retry      pending                  archived                 deleted
pending    !wrong_state             archived                 deleted
active     !wrong_state|job_active  !wrong_state|job_active  !wrong_state|job_active
archived   pending                  !wrong_state|job_closed  deleted
completed  pending                  archived                 deleted
deleted    !not_found|job_closed    !not_found|job_closed    !not_found|job_closed
"""

_RULES = {"run_now": RUN_NOW, "archive": ARCHIVE, "delete": DELETE}


def _administer(state: State, job: Job, target: str) -> State:
    state = replace(state, endings=tuple(ending for ending in state.endings if ending.name != job.name))
    if target != "pending":
        return move(state, job, target)
    retried = job.retried
    if job.state == "archived" and job.max_retry:
        spent = min(retried + 1, job.max_retry)
        retried = {"kept": retried, "reset": 0, "one_more_spent": spent}[state.choices["run_now_retries"]]
    place = state.choices["run_now_rejoins"] if state.pending else "back"
    return move(state, job, target, place=place, retried=retried)


def _admin_transitions() -> Iterator[Transition]:
    for source, op, cell in cells(_ADMIN_TABLE):
        rule = _RULES[op]
        if cell.startswith("!"):
            yield Transition("job", op, source, source, rule, errors=tuple(cell[1:].split("|")))
        elif source == "completed" and op != "delete":
            accepted, refused = {"moves_from_completed": "accepted"}, {"moves_from_completed": "refused"}
            yield Transition("job", op, source, cell, rule, choices=accepted, effect=_administer)
            yield Transition("job", op, source, source, rule, choices=refused, errors=("wrong_state", "job_closed"))
        else:
            yield Transition("job", op, source, cell, rule, effect=_administer)


def _too_late(source: str, choice: str, *errors: str) -> tuple[Transition, Transition]:
    return (
        Transition("job", "cancel", source, source, TOO_LATE, choices={choice: "refused"}, errors=errors),
        Transition("job", "cancel", source, source, TOO_LATE, choices={choice: "ignored"}),
    )


def _leave_in_line(state: State, job: Job, target: str) -> State:
    return updated(state, job, replace(job, state="cancelled"))


def _named_job(state: State, call: Call) -> Subjects:
    job = find(state, call.job)
    return ((job.state, job),)


def _waiting_jobs(state: State, call: Call) -> Subjects:
    queues = (call.queue,) if call.queue else state.setup.queues
    waiting = (*state.pending, *(job for job in state.stored if job.state in TIMED))
    return ((ANY, call), *((job.state, job) for job in waiting if job.queue in queues))


ADMIN = Feature(
    "Cancelling and administering",
    rules=(CANCEL, TOO_LATE, PURGE, *_RULES.values()),
    calls=(
        Transition("job", "cancel", "pending", "deleted", CANCEL, choices={"cancelled_counted": "no"}, effect=move),
        Transition(
            "job",
            "cancel",
            "pending",
            "deleted",
            CANCEL,
            choices={"cancelled_counted": "until_reached"},
            effect=_leave_in_line,
        ),
        *(Transition("job", "cancel", source, "deleted", CANCEL, effect=move) for source in TIMED),
        *_too_late("active", "cancel_when_active", "job_active", "wrong_state"),
        *(
            transition
            for source in CLOSED
            for transition in _too_late(
                source, "cancel_when_closed", "job_closed", "not_found" if source == "deleted" else "wrong_state"
            )
        ),
        Transition(None, "purge", ANY, ANY, PURGE),
        *(Transition("job", "purge", source, "deleted", PURGE, effect=move) for source in ("pending", *TIMED)),
        Transition(
            None,
            "purge",
            "cancelled",
            "deleted",
            PURGE,
            choices={"cancelled_counted": "until_reached"},
            effect=move,
            needs=("cancel",),
        ),
        *_admin_transitions(),
    ),
    acts={**dict.fromkeys(("cancel", *_RULES), _named_job), "purge": _waiting_jobs},
)
