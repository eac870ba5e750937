"""The clock, and what falls due: delays, back-offs, retention and timeouts."""

from dataclasses import replace as amended
from math import inf
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core.choices import Choice, declared
from ..core.messages import Call
from ..core.operations import Enabled, Feature, Now, Operation, in_any_status
from ..core.state import TIMED, Job, State, Timer, is_handling, move, updated, with_store, with_worker
from ..core.transitions import ANY, ASYNQ, Rule, Transition, Usual, never
from .cancelling import TOLD
from .dispatch import startable
from .outcomes import Attempt, failure_transitions
from .waits import RETURNS

DUE = Rule("delay.runs-when-due", "a scheduled job must become pending once it is due, and then start", ASYNQ)
RETRIED = Rule("retry.runs-again", "a retrying job must become pending after its back-off, and then start", ASYNQ)
EXPIRES = Rule("retention.expires", "a completed job must be deleted once its retention is over", ASYNQ)
TIMEOUT = Rule("timeout.is-failure", "an attempt that runs past its timeout fails at once, and frees its slot", ASYNQ)

_EITHER, _WHEN_NEEDED = "back_or_original", "when_it_could_start"


def rejoining(name: str, question: str, lax: str | None = None) -> Choice:
    return Choice(name, question, ("back", "front", "original", *filter(None, [lax]), "anywhere"), ("anywhere",), lax)


_CHOICES = (
    rejoining("scheduled_rejoins", "Where does a scheduled job join its queue?", _EITHER),
    rejoining("retry_rejoins", "Where does a retried job rejoin its queue?", _EITHER),
    Choice("timers_fire", "When must a job that is due become pending?", ("always", _WHEN_NEEDED), lax=_WHEN_NEEDED),
    Choice("timeout_effect", "Does a timeout end the attempt, or only tell its handler?", ("aborts", "signals")),
    declared("timer_order", "In what order do jobs that fall due together join?", "any", "by_due"),
    declared("expiry", "When is a job deleted once its retention is over?", "promptly", "lazily"),
)

_ROUNDING = 1e-6


class Due(Struct, frozen=True):
    """A job whose timer may fire, and where in its queue it would go."""

    name: str
    job: Job
    place: str


def later(job: Job, seconds: float) -> Job:
    return replace(job, timer=replace(job.timer, left=job.timer.left - seconds)) if job.timer else job


def elapse(state: State, seconds: float) -> State:
    slots = tuple(replace(slot, job=later(slot.job, seconds)) if slot.job else slot for slot in state.worker.slots)
    pending = tuple(replace(job, ready=job.ready - seconds) if job.timeout else job for job in state.store.pending)
    calls = tuple(
        replace(each, waited=each.waited + seconds) if each.call.delay and each.stages else each for each in state.calls
    )
    return with_store(
        with_worker(replace(state, calls=calls), slots=slots),
        pending=pending,
        stored=tuple(later(job, seconds) for job in state.store.stored),
    )


def earliest_firing(state: State, timer: Timer) -> float:
    """Real time counts too, even where the clock is advanced, since many such clocks also run by themselves."""
    return timer.since + timer.left - timer.early - state.setup.hello.timer_resolution - _ROUNDING


def next_firing(state: State, now: float) -> float:
    """The first real time after `now` at which another timer may fire."""
    first = inf
    for job in (*state.store.stored, *[slot.job for slot in state.worker.slots]):
        if job and job.timer and now < (time := earliest_firing(state, job.timer)) < first:
            first = time
    return first


def is_due(state: State, subject: Due | Attempt) -> bool:
    timer = subject.job.timer
    return timer is not None and timer.left <= -state.setup.hello.timer_resolution


def _has_its_turn(state: State, job: Job, timer: Timer) -> bool:
    if job.state not in TIMED or state.choices["timer_order"] == "any":
        return True
    clearly_before = earliest_firing(state, timer) - 1
    rivals = (other.timer for other in state.store.stored if other.state == job.state and other.queue == job.queue)
    return not any(rival and rival.since + rival.left < clearly_before for rival in rivals)


def _places(state: State, job: Job) -> str:
    """A worker that reserves jobs may have had this one in hand, or some of those that are pending."""
    choice = f"{job.state}_rejoins"
    if job.state in TIMED and (state.setup.hello.reserves or state.choices.declares(choice, "anywhere")):
        return "anywhere"
    return state.choices[choice] if job.state in TIMED and state.store.pending else "back"


def _falling_due(state: State, now: Now) -> Enabled:
    for job in state.store.stored:
        if job.timer and earliest_firing(state, job.timer) <= now.time and _has_its_turn(state, job, job.timer):
            for place in _places(state, job).split("_or_"):
                yield "due", job.state, Due(job.name, job, place)
    for slot in state.worker.slots:
        if slot.job and slot.job.timer and (since := earliest_firing(state, slot.job.timer)) <= now.time:
            yield "timeout", "active", Attempt(slot.job, max(since, now.earliest))


def _must_join(state: State, due: Due) -> object:
    return is_due(state, due) and (
        startable(state, (due.job,), surely=True) or state.choices["timers_fire"] == "always"
    )


def _fire(state: State, due: Due, target: str) -> State:
    job = due.job
    ready = earliest_firing(state, job.timer) if job.timer and job.timeout else -inf
    return move(state, job, target, place=due.place, ready=ready, cancelled=job.cancelled, holder=job.holder)


def _advance(state: State, call: Call, target: str) -> State:
    return elapse(state, call.seconds)


def _expiry(value: str, **details: Any) -> Transition:
    details |= {"choices": {"expiry": value}, "needs": ("retention", "a way to see a completed job")}
    return Transition("job", "due", "completed", "deleted", EXPIRES, effect=_fire, **details)


CLOCK = Feature(
    "The clock",
    rules=(DUE, RETRIED, EXPIRES, TIMEOUT),
    operations=(Operation("advance", in_any_status, ("by_adapter",), ("seconds",)),),
    choices=_CHOICES,
    calls=(Transition(None, "advance", ANY, ANY, RETURNS, effect=_advance, needs=("timers",)),),
    steps=(
        Transition("job", "due", "scheduled", "pending", DUE, effect=_fire, required=_must_join),
        Transition(
            "job",
            "due",
            "retry",
            "pending",
            RETRIED,
            effect=_fire,
            required=_must_join,
            needs=("a back-off that ends",),
        ),
        _expiry("promptly", required=is_due),
        _expiry("lazily", required=never, transient=True),
        Transition(
            "job",
            "timeout",
            "active",
            "active",
            TOLD,
            when=lambda state, attempt: is_handling(state, attempt.job),
            choices={"timeout_effect": "signals"},
            effect=lambda state, attempt, target: updated(state, attempt.job, timer=None),
            required=is_due,
            event="cancelled",
            needs=("timeout",),
        ),
        *(
            amended(
                transition,
                choices={"timeout_effect": Usual("aborts"), **transition.choices},
                required=is_due,
                needs=(*transition.needs, *["advance"] * ("max_retry" in transition.needs)),
            )
            for transition in failure_transitions("timeout", TIMEOUT, TIMEOUT, "timeout")
        ),
    ),
    enabled=_falling_due,
)
