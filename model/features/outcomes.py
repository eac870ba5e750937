"""How an attempt ends: success, retries and their budget, skip-retry and revoke, and the result that it leaves."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core.choices import Choice
from ..core.messages import Answer, Call
from ..core.operations import Enabled, Feature, Now, Operation, in_any_status
from ..core.state import BY_NAME, Job, Result, Slot, State, Timer, move, with_slot, with_store, with_worker
from ..core.transitions import ANY, ASYNQ, PRACTICE, VARMQ, Guard, Rule, Transition, Usual
from .waits import RETURNS, is_given_up, may_report_early

SUCCESS = Rule("success.ends-job", "a job that succeeds has ended, and never runs again", ASYNQ)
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
STOPS_JOB = Rule(
    "cancel.stops-running-job",
    "a running job that is cancelled must end as the queue's choices say, every time",
    PRACTICE,
)

_NEVER = 1e12
"""Seconds for a back-off with no known bound."""


def _end_handler(state: State, call: Call, target: str) -> State:
    """An attempt that has timed out is in no slot, and its finish changes nothing."""
    for slot in state.worker.slots:
        if slot.name == call.job and not slot.finish:
            return with_slot(state, slot, replace(slot, finish=call))
    return state


class Attempt(Struct, frozen=True):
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
    job, worker, hello = attempt.job, state.worker, state.setup.hello
    if not worker.crashed:
        good = is_success(attempt.finish)
        state = with_worker(state, successful=worker.successful + good, failed=worker.failed + (not good))
    if target == "retry":
        shortest, longest = hello.back_off(job.retried)
        timer = Timer(min(longest, _NEVER), attempt.since, min(longest, _NEVER) - shortest)
        is_doomed = job.cancelled and state.choices["retry_after_cancel"] == "no"
        state = move(state, job, target, timer, retried=job.retried + 1, cancelled=is_doomed)
    else:
        timer = Timer(job.retention, attempt.since) if target == "completed" and job.retention else None
        serial = job.serial if "run_now" in hello.ops else 0  # Only a job that can run again has a place to go back to.
        state = move(_with_result(state, attempt) if hello.results else state, job, target, timer, serial=serial)
    return with_slot(state, Slot(None), None) if "finish" in hello.lag and Slot(None) in state.worker.slots else state


def _with_result(state: State, attempt: Attempt) -> State:
    """Nothing is promised of the result of a job that was cancelled or revoked, or that was reported early."""
    job, finish = attempt.job, attempt.finish
    if job.cancelled or is_given_up(state, job) or may_report_early(state, job):
        return state
    if finish and (not finish.value or finish.outcome == "revoke"):
        return state
    result = Result(job.name, finish.outcome or "ok", finish.value) if finish else Result(job.name, "error", None)
    return with_store(state, results=tuple(sorted((*state.store.results, result), key=BY_NAME)))


def result_of(state: State, name: str) -> Result | None:
    return next((result for result in state.store.results if result.name == name), None)


def reports(answer: Answer, result: Result) -> bool:
    if result.outcome == "ok":
        return answer.result == result.value and answer.failure is None
    return answer.result is None if result.value is None else result.value in str(answer.failure)


def _ending(trigger: str, target: str, rule: Rule, guard: str = "", **details: Any) -> Transition:
    return Transition("job", trigger, "active", target, rule, guard, effect=_record, **details)


def final_failures(trigger: str, rule: Rule, guard: str, needs: tuple[str, ...]) -> tuple[Transition, ...]:
    return tuple(
        _ending(trigger, target, rule, guard, choices={"exhausted": value}, needs=needs)
        for value, target in (("archived", "archived"), ("dropped", "deleted"))
    )


def _has_retries(state: State, attempt: Attempt) -> bool:
    return attempt.job.retried < attempt.job.max_retry


def was_cancelled(state: State, attempt: Attempt) -> bool:
    return attempt.job.cancelled


def ends_cancelled(trigger: str, guard: str, when: Guard, choices: dict[str, str], *needs: str) -> Iterator[Transition]:
    for target in ("deleted", "archived"):
        transient = trigger not in ("success", "error", "abort")
        details = {"when": when, "choices": {**choices, "cancelled_job": target}, "transient": transient}
        cancels = {"cancel_when_active": ("aborts",) if trigger == "abort" else ("ignored", "signals")}
        yield _ending(trigger, target, STOPS_JOB, guard, needs=(*needs, "cancel"), reached_under=cancels, **details)


def _has_retention(state: State, attempt: Attempt) -> bool:
    return attempt.job.retention > 0


def failure_transitions(trigger: str, retried: Rule, ended: Rule, *needs: str) -> tuple[Transition, ...]:
    """The retry table, which every kind of failure follows."""

    def is_cancelled_with_retries(state: State, attempt: Attempt) -> bool:
        return attempt.job.cancelled and _has_retries(state, attempt)

    no_retry = {"retry_after_cancel": "no", "cancel_takes_effect": Usual("at_once")}
    return (
        *ends_cancelled(trigger, "cancelled, retries left", is_cancelled_with_retries, no_retry, *needs, "max_retry"),
        _ending(trigger, "retry", retried, "retries left", when=_has_retries, needs=(*needs, "max_retry")),
        *final_failures(trigger, ended, "no retries left", needs),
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
    choices=(
        Choice("exhausted", "What becomes of a job with no retries left?", ("archived", "dropped")),
        Choice("succeeded", "What becomes of a job that succeeds with no retention?", ("dropped", "kept")),
    ),
    calls=(Transition(None, "finish", ANY, ANY, RETURNS, effect=_end_handler),),
    steps=(
        *ends_cancelled("success", "cancelled", was_cancelled, {"success_after_cancel": "discarded"}),
        _ending("success", "completed", RETAINED, "retention", when=_has_retention, needs=("retention",)),
        _ending("success", "deleted", SUCCESS, "no retention", choices={"succeeded": Usual("dropped")}),
        _ending("success", "completed", SUCCESS, "no retention", choices={"succeeded": "kept"}),
        *failure_transitions("error", BACKS_OFF, BUDGET),
        *failure_transitions("panic", PANIC, PANIC, "panic"),
        *final_failures("skip_retry", SKIP, "", needs=("skip_retry",)),
        _ending("revoke", "deleted", REVOKE, needs=("revoke",)),
    ),
    enabled=_finished,
)
