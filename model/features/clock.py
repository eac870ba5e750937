"""The clock, and what falls due: delays, back-offs, retention and timeouts."""

from collections.abc import Callable
from dataclasses import replace as amended
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from ..core.state import TIMED, Job, State, Timer, move
from ..core.transitions import ANY, ASYNQ, Chances, Feature, Rule, Transition, whatever_the_status
from .dispatch import surely_has_room
from .outcomes import Attempt, failure_transitions
from .waits import RETURNS

DUE = Rule("delay.runs-when-due", "a scheduled job must become pending once it is due, and then start", ASYNQ)
RETRIED = Rule("retry.runs-again", "a retrying job must become pending after its back-off, and then start", ASYNQ)
EXPIRES = Rule("retention.expires", "a completed job must be deleted once its retention is over", ASYNQ)
TIMEOUT = Rule("timeout.is-failure", "an attempt that outlasts its timeout fails at once, and frees its slot", ASYNQ)

_ROUNDING = 1e-6


class Due(NamedTuple):
    """A job whose timer may fire, and where in the line it would go."""

    job: Job
    place: str

    @property
    def name(self) -> str:
        return self.job.name


def elapse(state: State, seconds: float) -> State:
    def later(job: Job) -> Job:
        return replace(job, timer=Timer(job.timer.left - seconds, job.timer.since)) if job.timer else job

    slots = tuple(replace(slot, job=later(slot.job)) if slot.job else slot for slot in state.slots)
    return replace(state, slots=slots, stored=tuple(map(later, state.stored)), leeway=seconds)


def outlasted(state: State, now: float) -> State:
    """Make due the real timers that had run out by `now`."""

    def judged(job: Job) -> Job:
        if job.timer and job.timer.since + job.timer.left <= now:
            return replace(job, timer=Timer(-state.setup.hello.timer_resolution))
        return job

    return replace(state, stored=tuple(map(judged, state.stored)))


def next_ripening(state: State, now: float) -> float:
    """The first real time after `now` at which another timer may fire."""
    times = (job.timer.since + job.timer.left - state.setup.hello.timer_resolution for job in state.stored if job.timer)
    return min((time for time in times if time > now), default=inf)


def _may_fire(state: State, timer: Timer, now: float) -> bool:
    """Real time counts too, even where the clock is advanced, since many such clocks also run by themselves."""
    return timer.since + timer.left <= now + state.setup.hello.timer_resolution + _ROUNDING


def is_due(state: State, job: Job) -> bool:
    return job.timer is not None and job.timer.left <= -state.setup.hello.timer_resolution


def has_run_out(state: State, attempt: Attempt) -> bool:
    return is_due(state, attempt.job)


def _has_its_turn(state: State, job: Job, timer: Timer) -> bool:
    if job.state not in TIMED or state.choices["timer_order"] == "any":
        return True
    clearly_before = timer.since + timer.left - state.setup.hello.timer_resolution - 1
    rivals = (other.timer for other in state.stored if other.state == job.state and other.queue == job.queue)
    return not any(rival and rival.since + rival.left < clearly_before for rival in rivals)


def _falling_due(state: State, now: float) -> Chances:
    for job in state.stored:
        if job.timer and _may_fire(state, job.timer, now) and _has_its_turn(state, job, job.timer):
            places = state.choices[f"{job.state}_rejoins"] if job.state in TIMED and state.pending else "back"
            for place in places.split("_or_"):
                yield "due", job.state, Due(job, place)
    for slot in state.slots:
        if slot.job and slot.job.timer and _may_fire(state, slot.job.timer, now):
            yield "timeout", "active", Attempt(slot.job, -state.leeway)


def _must_join(state: State, due: Due) -> bool:
    return is_due(state, due.job) and (surely_has_room(state) or state.choices["timers_fire"] == "always")


def _fire(state: State, due: Due, target: str) -> State:
    return move(state, due.job, target, place=due.place)


def _expiry(value: str, owed: Callable[[State, Due], bool]) -> Transition:
    choices = {"expiry": value}
    passing = value == "lazily"
    transition = Transition(
        "job", "due", "completed", "deleted", EXPIRES, choices=choices, effect=_fire, owed=owed, passing=passing
    )
    return amended(transition, needs=("a way to see a completed job",))


CLOCK = Feature(
    "The clock",
    rules=(DUE, RETRIED, EXPIRES, TIMEOUT),
    calls=(
        Transition(
            None,
            "advance",
            ANY,
            ANY,
            RETURNS,
            effect=lambda state, call, _: elapse(state, call.seconds),
            needs=("timers",),
        ),
    ),
    steps=(
        Transition("job", "due", "scheduled", "pending", DUE, effect=_fire, owed=_must_join),
        Transition(
            "job", "due", "retry", "pending", RETRIED, effect=_fire, owed=_must_join, needs=("a back-off that ends",)
        ),
        _expiry("promptly", lambda state, due: is_due(state, due.job)),
        _expiry("lazily", lambda state, due: False),
        *(
            amended(transition, owed=has_run_out)
            for transition in failure_transitions("timeout", TIMEOUT, TIMEOUT, needs=("timeout", "advance"))
        ),
    ),
    acts={"advance": whatever_the_status},
    chances=(_falling_due,),
)
