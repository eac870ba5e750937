"""How an attempt ends: success, retries and their budget, skip-retry and revoke, and the result that it leaves."""

from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from ..core.messages import Answer, Call
from ..core.state import Counters, Ending, Job, State, Timer, move, with_slot
from ..core.transitions import ANY, ASYNQ, VARMQ, Chances, Feature, Rule, Transition, whatever_the_status
from .waits import RETURNS

SUCCESS = Rule("success.ends-job", "a job that succeeds without retention is deleted, and never runs again", ASYNQ)
RETAINED = Rule("retention.keeps-job", "a job that succeeds is completed for its retention, and runs no more", ASYNQ)
BACKS_OFF = Rule("retry.backs-off", "a failed job with retries left must wait in retry for its back-off", ASYNQ)
BUDGET = Rule("retry.within-budget", "a job that fails with no retries left has ended, and runs no more", ASYNQ)
PANIC = Rule("panic.is-failure", "a panic is an ordinary failure of its attempt", ASYNQ)
SKIP = Rule("skip_retry.ends-job", "skip_retry ends a job, whatever retries it has left", ASYNQ)
REVOKE = Rule("revoke.deletes-job", "revoke deletes a job, whatever its retries and retention", ASYNQ)
RESULT = Rule(
    "wait_job.reports-result",
    "wait_job must give the value or the failure that its job ended with",
    VARMQ,
    ("wait_job", "results"),
    lambda state: state.endings,
)

REMEMBERED_ENDINGS = 32
"""Only the results of so many of the jobs that ended last are judged, which keeps the state small."""


def _open_gate(state: State, call: Call, target: str) -> State:
    """An attempt that has timed out is in no slot, and its finish changes nothing."""
    for slot in state.slots:
        if slot.name == call.job and not slot.finish:
            return with_slot(state, slot, replace(slot, finish=call))
    return state


class Attempt(NamedTuple):
    """An attempt that is over, though the queue has not recorded it."""

    job: Job
    since: float
    finish: Call | None = None

    @property
    def name(self) -> str:
        return self.job.name


def _record(state: State, attempt: Attempt, target: str) -> State:
    job, finish = attempt.job, attempt.finish
    if counters := state.counters:
        good = finish is not None and finish.outcome in ("ok", "revoke")
        state = replace(state, counters=Counters(counters.successful + good, counters.failed + (not good)))
    if target == "retry":
        return move(state, job, target, Timer(state.setup.hello.retry_delay, attempt.since), retried=job.retried + 1)
    if finish and finish.value and finish.outcome and finish.outcome != "revoke" and state.setup.hello.results:
        endings = (*state.endings, Ending(finish.id, job.name, finish.outcome, finish.value))
        state = replace(state, endings=tuple(sorted(endings, key=attrgetter("finish_id"))[-REMEMBERED_ENDINGS:]))
    return move(state, job, target, Timer(job.retention, attempt.since) if target == "completed" else None)


def gives_result(state: State, call: Call, answer: Answer) -> bool:
    for ending in state.endings:
        if ending.name == call.job:
            if ending.outcome == "ok":
                return answer.result == ending.value and answer.failure is None
            return ending.value in str(answer.failure)
    return True


def _ending_transitions(trigger: str, rule: Rule, guard: str, needs: tuple[str, ...]) -> tuple[Transition, ...]:
    return tuple(
        Transition(
            "job", trigger, "active", target, rule, guard, choices={"exhausted": fate}, effect=_record, needs=needs
        )
        for fate, target in (("archived", "archived"), ("dropped", "deleted"))
    )


def _has_retries(state: State, attempt: Attempt) -> bool:
    return attempt.job.retried < attempt.job.max_retry


def failure_transitions(
    trigger: str, retried: Rule, ended: Rule, needs: tuple[str, ...] = ()
) -> tuple[Transition, ...]:
    """The retry table, which every kind of failure follows."""
    retry_needs = (*needs, "max_retry")
    return (
        Transition(
            "job", trigger, "active", "retry", retried, "retries left", _has_retries, effect=_record, needs=retry_needs
        ),
        *_ending_transitions(trigger, ended, "no retries left", needs),
    )


def _finished(state: State, now: float) -> Chances:
    for slot in state.slots:
        if slot.job and (finish := slot.finish):
            trigger = "success" if finish.outcome == "ok" else str(finish.outcome)
            yield trigger, "active", Attempt(slot.job, finish.t, finish)


OUTCOMES = Feature(
    "Outcomes",
    rules=(SUCCESS, RETAINED, BACKS_OFF, BUDGET, PANIC, SKIP, REVOKE, RESULT),
    calls=(Transition(None, "finish", ANY, ANY, RETURNS, effect=_open_gate),),
    steps=(
        Transition(
            "job",
            "success",
            "active",
            "completed",
            RETAINED,
            guard="retention",
            when=lambda state, attempt: attempt.job.retention,
            effect=_record,
            needs=("retention",),
        ),
        Transition("job", "success", "active", "deleted", SUCCESS, guard="no retention", effect=_record),
        *failure_transitions("error", BACKS_OFF, BUDGET),
        *failure_transitions("panic", PANIC, PANIC, needs=("panic",)),
        *_ending_transitions("skip_retry", SKIP, "", needs=("skip_retry",)),
        Transition("job", "revoke", "active", "deleted", REVOKE, effect=_record, needs=("revoke",)),
    ),
    acts={"finish": whatever_the_status},
    chances=(_finished,),
)
