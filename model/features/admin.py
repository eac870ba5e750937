"""An administrator's calls on one job: run_now, archive and delete."""

from collections.abc import Iterator

from ..core.choices import Choice, declared
from ..core.operations import Feature, on_a_job
from ..core.state import Job, State, move, move_by_call, remove, without_result
from ..core.transitions import INSPECTOR, Rule, Transition, Usual, cells, errors_in
from .clock import rejoining
from .queues import is_duplicate

RUN_NOW = Rule("run_now.by-state", "run_now makes a delayed or ended job pending, and it must then start", INSPECTOR)
ARCHIVE = Rule("archive.by-state", "archive archives a job that is not running, and it does not run", INSPECTOR)
DELETE = Rule("delete.by-state", "delete removes a job that is not running, and it never runs", INSPECTOR)

_CHOICES = (
    rejoining("run_now_rejoins", "Where does run_now put a job in its queue?"),
    Choice("needless_run_now", "What does run_now do to a pending or running job?", ("refused", "ignored")),
    Choice(
        "run_now_retries", "What does run_now do to an archived job's retry count?", ("kept", "reset", "one_more_spent")
    ),
    Choice("run_now_duplicate", "Does run_now take an archived job whose key is in use?", ("accepted", "refused")),
    declared(
        "success_spends_retry",
        "Does a success use up a retry, if the job is run again?",
        "no",
        "yes",
        "with_the_same_back_off",
    ),
    Choice("moves_from_completed", "Do run_now and archive take a completed job?", ("accepted", "refused")),
)

# A state is a move, and `!x` is the error x.
_TABLE = """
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
    state = without_result(state, job.name)
    if target != "pending":
        return move_by_call(state, job, target)
    retried, max_retry = job.retried, job.max_retry
    if job.state == "archived" and job.max_retry:
        spent = min(retried + (not job.archived_by_call), job.max_retry)
        retried = {"kept": retried, "reset": 0, "one_more_spent": spent}[state.choices["run_now_retries"]]
    elif job.state == "completed" and retried < job.max_retry:
        retried += state.choices["success_spends_retry"] == "yes"
        max_retry -= state.choices["success_spends_retry"] == "with_the_same_back_off"
    matters = state.store.pending or state.choices.declares("run_now_rejoins", "anywhere")
    place = state.choices["run_now_rejoins"] if matters else "back"
    return move(state, job, target, place=place, retried=retried, max_retry=max_retry, cancelled=job.cancelled)


def _transitions() -> Iterator[Transition]:
    yield Transition(
        "job",
        "run_now",
        "archived",
        "archived",
        RUN_NOW,
        guard="key in use",
        when=lambda state, job: bool(job.key) and is_duplicate(remove(state, job), job),
        choices={"run_now_duplicate": "refused"},
        errors=("refused", "wrong_state"),
        needs=("key",),
        transient=True,
    )
    for source, op, cell in cells(_TABLE):
        rule = _RULES[op]
        errors = errors_in(cell)
        if op == "run_now" and source in ("pending", "active"):
            yield Transition(
                "job", op, source, source, rule, choices={"needless_run_now": Usual("refused")}, errors=errors
            )
            yield Transition("job", op, source, source, rule, choices={"needless_run_now": "ignored"})
        elif errors:
            yield Transition("job", op, source, source, rule, errors=errors)
        elif source == "completed" and cell != "deleted":
            accepted, refused = {"moves_from_completed": "accepted"}, {"moves_from_completed": "refused"}
            yield Transition("job", op, source, cell, rule, choices=accepted, effect=_administer)
            yield Transition("job", op, source, source, rule, choices=refused, errors=("wrong_state", "job_closed"))
        else:
            yield Transition("job", op, source, cell, rule, effect=_administer)


ADMIN = Feature(
    "Administering",
    rules=tuple(_RULES.values()),
    operations=(on_a_job("run_now", "makes_work"), on_a_job("archive"), on_a_job("delete")),
    choices=_CHOICES,
    calls=tuple(_transitions()),
)
