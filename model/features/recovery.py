"""Crashes: a new worker takes over the store, and the dead one's jobs come back when their leases run out."""

from dataclasses import replace as amended

from msgspec.structs import replace

from ..core.messages import Call
from ..core.state import Job, State, Timer, move
from ..core.transitions import ANY, ASYNQ, Chances, Feature, Rule, Transition, whatever_the_status
from .clock import has_run_out
from .outcomes import Attempt, failure_transitions

TAKES_OVER = Rule("crash.loses-nothing", "after a crash a new worker carries on with every job", ASYNQ)
RECOVERED = Rule("crash.recovers-job", "a job that was running in a crash must be recovered within its lease", ASYNQ)

_NEEDS = ("crash", "a lease that ends")


def orphans(state: State) -> list[Job]:
    """The jobs that are still active under a worker that crashed."""
    return [job for job in state.stored if job.state == "active"]


def _crash(state: State, call: Call, target: str) -> State:
    lease = state.setup.hello.recovery_time
    for job in [slot.job for slot in state.slots if slot.job]:
        state = move(state, job, "active", None if lease is None else Timer(lease, call.t))
    stays_paused = state.status in ("pausing", "paused") and state.choices["pause_after_crash"] == "yes"
    return replace(
        state,
        status="paused" if stays_paused else "idle",
        limit=state.setup.concurrency,
        pending=tuple(replace(job, holder=None) for job in state.pending),
        slots=(),
        unseen=(),
        calls=tuple(each if each.call is call else replace(each, abandoned=True) for each in state.calls),
        context_cancelled=False,
        counters=None,
    )


def _leases(state: State, now: float) -> Chances:
    """A queue may notice a crash at any moment. The lease only bounds how late."""
    if state.counters is None:
        for job in orphans(state):
            yield "lease lost", "active", Attempt(job, min(job.timer.since if job.timer else 0, now) - state.leeway)


def _requeued(place: str) -> Transition:
    def requeue(state: State, attempt: Attempt, target: str) -> State:
        job = attempt.job
        spent = job.retried < job.max_retry and state.choices["requeue_spends_retry"] == "yes"
        return move(state, job, target, place=place, retried=job.retried + spent)

    choices = {"crashed_job": f"to_{place}"}
    return Transition(
        "job",
        "lease lost",
        "active",
        "pending",
        RECOVERED,
        choices=choices,
        effect=requeue,
        owed=has_run_out,
        needs=_NEEDS,
    )


RECOVERY = Feature(
    "Crashes",
    rules=(TAKES_OVER, RECOVERED),
    calls=(Transition(None, "crash", ANY, ANY, TAKES_OVER, effect=_crash),),
    steps=(
        *(
            amended(transition, choices={"crashed_job": "failed", **transition.choices}, owed=has_run_out)
            for transition in failure_transitions("lease lost", RECOVERED, RECOVERED, _NEEDS)
        ),
        _requeued("front"),
        _requeued("back"),
    ),
    acts={"crash": whatever_the_status},
    chances=(_leases,),
)
