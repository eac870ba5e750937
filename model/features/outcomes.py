"""How an attempt ends: success, retries and their budget, skip-retry and revoke, and the result that it leaves."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from ..core.choices import Choice
from ..core.messages import Answer, Call
from ..core.operations import Enabled, Feature, Now, Operation, in_any_status
from ..core.state import BY_NAME, Job, Result, State, Timer, move, with_slot, with_store, with_worker
from ..core.transitions import ANY, ASYNQ, VARMQ, Rule, Transition
from .waits import RETURNS

SUCCESS = Rule("success.ends-job", "a job that succeeds without retention is deleted, and never runs again", ASYNQ)
RETAINED = Rule(
    "retention.keeps-job", "a job that succeeds stays completed for its retention, and never runs again", ASYNQ
)
BACKS_OFF = Rule("retry.backs-off", "a failed job with retries left must wait in retry for its back-off", ASYNQ)
BUDGET = Rule("retry.within-budget", "a job that fails with no retries left has ended, and never runs again", ASYNQ)
PANIC = Rule("panic.is-failure", "a panic is an ordinary failure of its attempt", ASYNQ)
SKIP = Rule("skip_retry.ends-job", "skip_retry ends a job, even if it has retries left", ASYNQ)
REVOKE = Rule("revoke.deletes-job", "revoke deletes a job, even if it has retries or retention", ASYNQ)
RESULT = Rule(
    "wait_job.reports-result",
    "wait_job must return the value or the failure that its job ended with",
    VARMQ,
    ("wait_job", "results"),
)


def _end_handler(state: State, call: Call, target: str) -> State:
    """An attempt that has timed out is in no slot, and its finish changes nothing."""
    for slot in state.worker.slots:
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


def is_success(finish: Call | None) -> bool:
    return finish is not None and finish.outcome in ("ok", "revoke")


def _record(state: State, attempt: Attempt, target: str) -> State:
    job, finish, worker = attempt.job, attempt.finish, state.worker
    if not worker.crashed:
        good = is_success(finish)
        state = with_worker(state, successful=worker.successful + good, failed=worker.failed + (not good))
    if target == "retry":
        return move(state, job, target, Timer(state.setup.hello.retry_delay, attempt.since), retried=job.retried + 1)
    if finish and finish.value and finish.outcome and finish.outcome != "revoke" and state.setup.hello.results:
        results = (*state.store.results, Result(job.name, finish.outcome, finish.value))
        state = with_store(state, results=tuple(sorted(results, key=BY_NAME)))
    return move(state, job, target, Timer(job.retention, attempt.since) if target == "completed" else None)


def result_of(state: State, name: str) -> Result | None:
    return next((result for result in state.store.results if result.name == name), None)


def reports(answer: Answer, result: Result) -> bool:
    if result.outcome == "ok":
        return answer.result == result.value and answer.failure is None
    return result.value in str(answer.failure)


def _ending(trigger: str, target: str, rule: Rule, guard: str = "", **details: Any) -> Transition:
    return Transition("job", trigger, "active", target, rule, guard, effect=_record, **details)


def _final_failures(trigger: str, rule: Rule, guard: str, needs: tuple[str, ...]) -> tuple[Transition, ...]:
    return tuple(
        _ending(trigger, target, rule, guard, choices={"exhausted": value}, needs=needs)
        for value, target in (("archived", "archived"), ("dropped", "deleted"))
    )


def _has_retries(state: State, attempt: Attempt) -> bool:
    return attempt.job.retried < attempt.job.max_retry


def _has_retention(state: State, attempt: Attempt) -> bool:
    return attempt.job.retention > 0


def failure_transitions(trigger: str, retried: Rule, ended: Rule, *needs: str) -> tuple[Transition, ...]:
    """The retry table, which every kind of failure follows."""
    return (
        _ending(trigger, "retry", retried, "retries left", when=_has_retries, needs=(*needs, "max_retry")),
        *_final_failures(trigger, ended, "no retries left", needs),
    )


def _finished(state: State, now: Now) -> Enabled:
    for slot in state.worker.slots:
        if slot.job and (finish := slot.finish):
            trigger = "success" if finish.outcome == "ok" else str(finish.outcome)
            yield trigger, "active", Attempt(slot.job, finish.t, finish)


OUTCOMES = Feature(
    "Outcomes",
    rules=(SUCCESS, RETAINED, BACKS_OFF, BUDGET, PANIC, SKIP, REVOKE, RESULT),
    operations=(Operation("finish", in_any_status, ("by_adapter", "immediate"), ("job", "outcome"), ("value",)),),
    choices=(Choice("exhausted", "What becomes of a job with no retries left?", ("archived", "dropped")),),
    calls=(Transition(None, "finish", ANY, ANY, RETURNS, effect=_end_handler),),
    steps=(
        _ending("success", "completed", RETAINED, "retention", when=_has_retention, needs=("retention",)),
        _ending("success", "deleted", SUCCESS, "no retention"),
        *failure_transitions("error", BACKS_OFF, BUDGET),
        *failure_transitions("panic", PANIC, PANIC, "panic"),
        *_final_failures("skip_retry", SKIP, "", needs=("skip_retry",)),
        _ending("revoke", "deleted", REVOKE, needs=("revoke",)),
    ),
    enabled=_finished,
)
