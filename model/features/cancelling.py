"""Cancelling one job, or every waiting job of a queue."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..core.choices import Choice
from ..core.messages import Call
from ..core.operations import Feature, Operation, Targets, on_a_job
from ..core.state import TIMED, Job, State, move, with_store
from ..core.transitions import ANY, VARMQ, Rule, Transition

CANCEL = Rule("cancel.deletes-waiting-job", "cancel deletes a job that is waiting, and that job never runs", VARMQ)
TOO_LATE = Rule("cancel.too-late", "cancel leaves a running or ended job alone, and its error says which", VARMQ)
PURGE = Rule("purge.deletes-waiting-jobs", "purge deletes every waiting job at once, and none of them runs", VARMQ)

_CHOICES = (
    Choice("cancelled_counted", "Does a cancelled job still count as pending?", ("no", "until_reached")),
    Choice("cancel_when_active", "What does cancel do to a running job?", ("refused", "ignored")),
    Choice("cancel_when_closed", "What does cancel do to a job that has ended?", ("refused", "ignored")),
)
_UNTIL_REACHED = {"cancelled_counted": "until_reached"}

_TOO_LATE = {
    "active": ("cancel_when_active", "job_active", "wrong_state"),
    "completed": ("cancel_when_closed", "job_closed", "wrong_state"),
    "archived": ("cancel_when_closed", "job_closed", "wrong_state"),
    "deleted": ("cancel_when_closed", "job_closed", "not_found"),
}


def _too_late() -> Iterator[Transition]:
    for source, (choice, *errors) in _TOO_LATE.items():
        yield Transition("job", "cancel", source, source, TOO_LATE, choices={choice: "refused"}, errors=tuple(errors))
        yield Transition("job", "cancel", source, source, TOO_LATE, choices={choice: "ignored"})


def _leave_in_place(state: State, job: Job, target: str) -> State:
    pending = (replace(job, state="cancelled") if other is job else other for other in state.store.pending)
    return with_store(state, pending=tuple(pending))


def _waiting_jobs(state: State, call: Call) -> Targets:
    queues = (call.queue,) if call.queue else state.setup.queues
    waiting = (*state.store.pending, *(job for job in state.store.stored if job.state in TIMED))
    return ((ANY, call), *((job.state, job) for job in waiting if job.queue in queues))


CANCELLING = Feature(
    "Cancelling",
    rules=(CANCEL, TOO_LATE, PURGE),
    operations=(on_a_job("cancel"), Operation("purge", _waiting_jobs, options=("queue",))),
    choices=_CHOICES,
    calls=(
        Transition("job", "cancel", "pending", "deleted", CANCEL, choices={"cancelled_counted": "no"}, effect=move),
        Transition("job", "cancel", "pending", "deleted", CANCEL, choices=_UNTIL_REACHED, effect=_leave_in_place),
        *(Transition("job", "cancel", source, "deleted", CANCEL, effect=move) for source in TIMED),
        *_too_late(),
        Transition(None, "purge", ANY, ANY, PURGE),
        *(Transition("job", "purge", source, "deleted", PURGE, effect=move) for source in ("pending", *TIMED)),
        Transition(
            None, "purge", "cancelled", "deleted", PURGE, choices=_UNTIL_REACHED, effect=move, needs=("cancel",)
        ),
    ),
)
