"""Cancelling one job, waiting or running, or every waiting job of a queue."""

from collections.abc import Iterator
from dataclasses import replace as amended
from typing import Any

from ..core.choices import Choice
from ..core.messages import Call
from ..core.operations import Enabled, Feature, Now, Operation, Targets, on_a_job
from ..core.state import CLOSED, RESERVED, STOPPED, TIMED, Job, State, is_handling, move, move_by_call, updated
from ..core.transitions import ANY, PRACTICE, VARMQ, Rule, Transition, Usual
from .outcomes import STOPS_JOB, Attempt, failure_transitions

CANCEL = Rule("cancel.deletes-waiting-job", "cancel removes a job that is waiting, and that job never runs", VARMQ)
TOO_LATE = Rule("cancel.too-late", "cancel leaves a running or ended job alone, and its error says which", VARMQ)
PURGE = Rule("purge.deletes-waiting-jobs", "purge deletes every waiting job at once, and none of them runs", VARMQ)
TOLD = Rule(
    "handler.told-to-stop",
    "a handler must be told when its job is cancelled or times out, and no other handler may be",
    PRACTICE,
)

_CHOICES = (
    Choice("cancel_takes_effect", "When does a cancelled job leave its queue?", ("at_once", "when_reached")),
    Choice("cancelled_job", "What becomes of a cancelled job?", ("deleted", "archived")),
    Choice("cancelled_counted", "Does a cancelled job still count as pending?", ("no", "until_reached")),
    Choice("cancel_when_active", "What does cancel do to a running job?", ("refused", "ignored", "signals", "aborts")),
    Choice(
        "cancel_when_closed",
        "What does cancel do to a job that has ended?",
        ("refused", "ignored", "either"),
        lax="either",
    ),
    Choice("retry_after_cancel", "Is a job retried if it fails after it was cancelled?", ("yes", "no")),
    Choice("success_after_cancel", "Does a job succeed if it was cancelled while running?", ("kept", "discarded")),
)
_AT_ONCE: dict[str, str] = {"cancel_takes_effect": Usual("at_once")}
_DELETED = {**_AT_ONCE, "cancelled_job": Usual("deleted")}
UNTIL_REACHED = {**_DELETED, "cancelled_counted": "until_reached"}
WHEN_REACHED = {"cancel_takes_effect": "when_reached"}


def may_be_told(state: State, job: Job) -> bool:
    """Whether a job's handler may have been told to stop, where nothing says that it must be."""
    worker = state.worker
    is_halting = worker.status in STOPPED or worker.context_cancelled or worker.crashed
    return is_halting or job.cancelled or bool(job.timeout or job.retried) or not is_handling(state, job)


def _mark(state: State, job: Job, target: str) -> State:
    return updated(state, job, cancelled=True)


def _leave_in_place(state: State, job: Job, target: str) -> State:
    return updated(state, job, state="cancelled")


def _is_marked(state: State, job: Job) -> bool:
    return job.cancelled


def _cancel(source: str, target: str, rule: Rule, choices: dict[str, str], **details: Any) -> Transition:
    return Transition("job", "cancel", source, target, rule, choices=choices, **details)


def _again(source: str, choices: dict[str, str]) -> Transition:
    again = _cancel(source, source, TOO_LATE, choices, guard="cancelled before", when=_is_marked, transient=True)
    return amended(again, may_fail=("job_closed",))


def _of_a_waiting_job() -> Iterator[Transition]:
    yield from (_again(source, WHEN_REACHED) for source in ("pending", *TIMED))
    yield _cancel("pending", "deleted", CANCEL, {**_DELETED, "cancelled_counted": "no"}, effect=move)
    yield _cancel("pending", "deleted", CANCEL, UNTIL_REACHED, effect=_leave_in_place)
    yield from (_cancel(source, "deleted", CANCEL, _DELETED, effect=move) for source in TIMED)
    for source in ("pending", *TIMED):
        yield _cancel(source, "archived", CANCEL, {**_AT_ONCE, "cancelled_job": "archived"}, effect=move_by_call)
        yield _cancel(source, source, CANCEL, WHEN_REACHED, effect=_mark)


def _of_a_running_job() -> Iterator[Transition]:
    def under(value: str, rule: Rule, **details: Any) -> Transition:
        return _cancel("active", "active", rule, {"cancel_when_active": value}, **details)

    yield from (_again("active", {"cancel_when_active": value}) for value in ("ignored", "signals", "aborts"))
    yield under("refused", TOO_LATE, errors=("job_active", "wrong_state"))
    yield under("ignored", TOO_LATE, effect=_mark)
    yield under("signals", TOLD, guard="handler running", when=is_handling, effect=_mark, event="cancelled")
    yield under("signals", TOLD, effect=_mark, transient=True)
    yield under("aborts", STOPS_JOB, effect=_mark)


def _of_an_ended_job() -> Iterator[Transition]:
    errors = ("job_closed", "wrong_state", "not_found")
    for source in CLOSED:
        yield _cancel(source, source, TOO_LATE, {"cancel_when_closed": "refused"}, errors=errors)
        yield _cancel(source, source, TOO_LATE, {"cancel_when_closed": "ignored"}, may_fail=("not_found",))
        yield _cancel(source, source, TOO_LATE, {"cancel_when_closed": "either"}, may_fail=errors)


def _waiting_jobs(state: State, call: Call) -> Targets:
    queues = (call.queue,) if call.queue else state.setup.queues
    waiting = (*state.store.pending, *(job for job in state.store.stored if job.state in TIMED))
    return ((ANY, call), *((job.state, job) for job in waiting if job.queue in queues and job.holder != RESERVED))


def _aborted(state: State, now: Now) -> Enabled:
    for slot in state.worker.slots:
        if slot.job and slot.job.cancelled:
            yield "abort", "active", Attempt(slot.job, now.earliest)


CANCELLING = Feature(
    "Cancelling",
    rules=(CANCEL, TOO_LATE, STOPS_JOB, TOLD, PURGE),
    operations=(on_a_job("cancel"), Operation("purge", _waiting_jobs, options=("queue",))),
    choices=_CHOICES,
    calls=(
        *_of_a_waiting_job(),
        *_of_a_running_job(),
        *_of_an_ended_job(),
        Transition(None, "purge", ANY, ANY, PURGE),
        Transition("job", "purge", "pending", "deleted", PURGE, effect=move),
        *(
            Transition(
                "job", "purge", source, "deleted", PURGE, effect=move, needs=("timed jobs that stay in the store",)
            )
            for source in TIMED
        ),
        Transition(None, "purge", "cancelled", "deleted", PURGE, choices=UNTIL_REACHED, effect=move, needs=("cancel",)),
    ),
    steps=tuple(
        amended(transition, choices={"cancel_when_active": "aborts", **transition.choices})
        for transition in failure_transitions("abort", STOPS_JOB, STOPS_JOB, "cancel")
    ),
    enabled=_aborted,
)
