"""Crashes: a new worker takes over the store, and the dead one's jobs come back when their leases run out."""

from collections.abc import Iterator
from dataclasses import replace as amended

from msgspec.structs import replace

from ..core.choices import Choice, declared
from ..core.messages import Call
from ..core.operations import Enabled, Feature, Now, Operation, Targets
from ..core.state import PAUSED, Job, State, Timer, Worker, jobs, move, running
from ..core.transitions import ANY, ASYNQ, PRACTICE, Rule, Transition
from .clock import is_due
from .dispatch import Start, must_take
from .outcomes import Attempt, ends_cancelled, failure_transitions, final_failures, was_cancelled
from .reserving import give_back

TAKES_OVER = Rule("crash.loses-nothing", "after a crash, a new worker must run every job that was waiting", ASYNQ)
RECOVERED = Rule("crash.recovers-job", "a job that was running in a crash must be recovered within its lease", ASYNQ)
BOUNDED = Rule(
    "crash.recoveries-bounded",
    "a job that crashes more often than the queue allows has ended, and never runs",
    PRACTICE,
)

_CHOICES = (
    Choice("crashed_job", "What does recovery do with a crashed job?", ("failed", "to_front", "to_back")),
    declared("recovered_order", "Does a recovered job keep to its priority?", "by_priority", "anywhere"),
    Choice("requeue_spends_retry", "Does putting a crashed job back in its queue use up a retry?", ("no", "yes")),
    Choice("crashed_too_often", "When does a job end that is past max_recoveries?", ("at_once", "when_reached")),
    Choice("cancel_after_crash", "Does the cancel of a running job outlast a crash?", ("forgotten", "kept")),
    Choice("pause_after_crash", "Is the new worker paused if the crashed one was?", ("no", "yes")),
)
_NEEDS = ("crash", "a lease that ends")


def orphans(state: State) -> list[Job]:
    """The jobs that are still active under a worker that crashed."""
    return [job for job in state.store.stored if job.state == "active"] if state.worker.crashed else []


def _worker_and_jobs(state: State, call: Call) -> Targets:
    return ((ANY, call), *[("with jobs", call)] * bool(jobs(state)))


def _crash(state: State, call: Call, target: str) -> State:
    lease, dead = state.setup.hello.recovery_time, state.worker
    for job in running(state):
        is_cancelled = job.cancelled and state.choices["cancel_after_crash"] == "kept"
        state = move(state, job, "active", None if lease is None else Timer(lease, call.t), cancelled=is_cancelled)
    was_paused = dead.status in PAUSED or dead.pause_remembered
    status = "paused" if was_paused and state.choices["pause_after_crash"] == "yes" else "idle"
    return replace(
        give_back(state),
        worker=Worker(
            status, state.setup.concurrency, last_source=dead.last_source, subscribed=dead.subscribed, crashed=True
        ),
        calls=tuple(each if each.call is call else replace(each, abandoned=True) for each in state.calls),
    )


def _leases(state: State, now: Now) -> Enabled:
    """A queue may notice a crash at any moment. The lease only bounds how late."""
    return (
        [
            ("lease lost", "active", Attempt(job, min(job.timer.since if job.timer else 0, now.time) + now.earliest))
            for job in orphans(state)
        ]
        if state.worker.crashed
        else ()
    )


def _crashed_too_often(state: State, attempt: Attempt) -> bool:
    return attempt.job.recovered == state.setup.hello.max_recoveries


def _given_up(place: str) -> Iterator[Transition]:
    for transition in final_failures("lease lost", BOUNDED, "crashed too often", (*_NEEDS, "max_recoveries")):
        choices = {"crashed_job": f"to_{place}", "crashed_too_often": "at_once", **transition.choices}
        yield amended(transition, when=_crashed_too_often, choices=choices, required=is_due)


def _not_requeued(place: str) -> Iterator[Transition]:
    """A queue that stops a cancelled job, and does not retry it, does not put it back after a crash either."""
    choices = {"crashed_job": f"to_{place}", "cancel_when_active": "signals", "retry_after_cancel": "no"}
    for transition in ends_cancelled("lease lost", "cancelled", was_cancelled, choices, *_NEEDS):
        yield amended(transition, required=is_due)


def _is_doomed(state: State, start: Start) -> bool:
    return start.job.recovered > (state.setup.hello.max_recoveries or 0)


def _give_up(state: State, start: Start, target: str) -> State:
    """The crash that ended the job is paid for, so run_now gives it an attempt."""
    return move(state, start.job, target, recovered=state.setup.hello.max_recoveries or 0)


def _requeued(place: str) -> Transition:
    def requeue(state: State, attempt: Attempt, target: str) -> State:
        job = attempt.job
        spent = job.retried < job.max_retry and state.choices["requeue_spends_retry"] == "yes"
        recovered = job.recovered + (state.setup.hello.max_recoveries is not None)
        is_unordered = job.priority and state.choices.declares("recovered_order", "anywhere")
        where = "anywhere" if is_unordered else place
        return move(state, job, target, place=where, retried=job.retried + spent, recovered=recovered)

    transition = Transition("job", "lease lost", "active", "pending", RECOVERED, effect=requeue, needs=_NEEDS)
    return amended(transition, choices={"crashed_job": f"to_{place}"}, required=is_due)


RECOVERY = Feature(
    "Crashes",
    rules=(TAKES_OVER, RECOVERED, BOUNDED),
    operations=(Operation("crash", _worker_and_jobs, ("by_adapter", "makes_work", "kills_handlers")),),
    choices=_CHOICES,
    calls=(
        Transition(None, "crash", ANY, ANY, TAKES_OVER, effect=_crash),
        Transition(None, "crash", "with jobs", "with jobs", TAKES_OVER),
    ),
    steps=(
        *(
            amended(transition, choices={"crashed_job": "failed", **transition.choices}, required=is_due)
            for transition in failure_transitions("lease lost", RECOVERED, RECOVERED, *_NEEDS)
        ),
        *_given_up("front"),
        *_given_up("back"),
        *_not_requeued("front"),
        *_not_requeued("back"),
        *(
            Transition(
                "job",
                "take",
                "pending",
                target,
                BOUNDED,
                guard="crashed too often",
                when=_is_doomed,
                choices={"crashed_too_often": "when_reached", "exhausted": value},
                reached_under={"crashed_job": ("to_front", "to_back")},
                effect=_give_up,
                required=must_take,
                needs=(*_NEEDS, "max_recoveries"),
            )
            for value, target in (("archived", "archived"), ("dropped", "deleted"))
        ),
        _requeued("front"),
        _requeued("back"),
    ),
    enabled=_leases,
)
