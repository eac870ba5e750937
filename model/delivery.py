"""What a deployment owes each job when workers and the store fail: the life of an attempt, and the seven rules.

`crashtest` keeps one `JobRecord` for each job, and judges each job on its own.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

from .core.transitions import Rule

Guarantee = Literal["at-least-once", "at-most-once"]
AttemptState = Literal[
    "new", "running", "overtaken", "succeeded", "failed", "interrupted", "succeeded_late", "failed_late"
]
FaultKind = Literal["kill", "disconnect", "terminate", "freeze", "outage", "hold"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
PLACES = ("handler", "idle", "start")
"""The fault points that are not requests: a running handler, an idle worker, and a worker about to start."""
AttemptEvent = Literal["start", "ok", "error", "die", "overtake"]

ATTEMPT_TRANSITIONS: Mapping[tuple[AttemptState, AttemptEvent], AttemptState] = {
    ("new", "start"): "running",
    ("running", "ok"): "succeeded",
    ("running", "error"): "failed",
    ("running", "die"): "interrupted",
    ("running", "overtake"): "overtaken",
    ("overtaken", "ok"): "succeeded_late",
    ("overtaken", "error"): "failed_late",
    ("overtaken", "die"): "interrupted",
}
"""The life of an attempt. It is overtaken when a newer attempt of its job starts, and it dies with its process."""

_SOURCE = "queuespec: crash tests"

NOT_LOST = Rule("delivery.not-lost", "an accepted job must run, or be recorded as failed", _SOURCE)
NOT_STRANDED = Rule("delivery.not-stranded", "a job must run while a healthy worker runs, with no restart", _SOURCE)
REPEATS_BOUNDED = Rule(
    "delivery.repeats-bounded", "a job must have one delivery, and at most one more for each fault", _SOURCE
)
SUCCESS_IS_FINAL = Rule(
    "delivery.success-is-final", "an older attempt that ends late must not archive a job that succeeded", _SOURCE
)
CANCEL_IS_FINAL = Rule("delivery.cancel-is-final", "after cancel succeeds, no attempt may start", _SOURCE)
WORKER_RECOVERS = Rule("worker.recovers", "when the store is back, a worker must take new jobs or exit", _SOURCE)
WORKER_STOPS = Rule(
    "worker.stops", "after SIGTERM, a worker with no running job must exit, even while the store is down", _SOURCE
)

DELIVERY_TITLE = "Delivery under faults (crashtest)"
DELIVERY_RULES = {
    rule.id: rule
    for rule in (
        NOT_LOST,
        NOT_STRANDED,
        REPEATS_BOUNDED,
        SUCCESS_IS_FINAL,
        CANCEL_IS_FINAL,
        WORKER_RECOVERS,
        WORKER_STOPS,
    )
}

WAITING_STATES = frozenset(("scheduled", "pending", "active", "retry"))
"""The states in which a queue still means to run a job."""


@dataclass(frozen=True)
class JobRecord:
    """What was seen of one job, and what its deployment promises."""

    retries: int
    guarantee: Guarantee
    accepted: bool = False
    cancel_tried: bool = False
    """A cancel that fails promises nothing, but it may still have worked."""
    cancelled: bool = False
    started_after_cancel: bool = False
    attempts: tuple[AttemptState, ...] = ()
    faults: int = 0
    """Those since the job was offered to the queue."""
    attempts_before_fault: int = 0
    """How many had started when the last fault struck."""
    reading: str | None = None
    """The state that the queue gave for the job, if it was asked since the last attempt."""

    def start(self) -> JobRecord:
        older = (ATTEMPT_TRANSITIONS.get((state, "overtake"), state) for state in self.attempts)
        attempts = (*older, ATTEMPT_TRANSITIONS["new", "start"])
        return replace(self, attempts=attempts, started_after_cancel=self.cancelled, reading=None)

    def fault(self) -> JobRecord:
        return replace(self, faults=self.faults + 1, attempts_before_fault=len(self.attempts))

    def end(self, index: int, event: AttemptEvent) -> JobRecord:
        """An attempt that dies with no fault was ended by its own queue, as at a timeout. That is a failure."""
        ended = ATTEMPT_TRANSITIONS[self.attempts[index], "error" if event == "die" and not self.faults else event]
        return replace(self, attempts=(*self.attempts[:index], ended, *self.attempts[index + 1 :]), reading=None)

    def count(self, *states: AttemptState) -> int:
        return sum(state in states for state in self.attempts)

    @property
    def successes(self) -> int:
        return self.count("succeeded", "succeeded_late")

    @property
    def failures(self) -> int:
        return self.count("failed", "failed_late")

    @property
    def overlapped(self) -> bool:
        return self.count("overtaken", "succeeded_late", "failed_late") > 0

    @property
    def succeeded_despite_late_ending(self) -> bool:
        """An attempt from before the last fault ended late, and the newest, which no fault struck, succeeded."""
        older, newer = self.attempts[: self.attempts_before_fault], self.attempts[self.attempts_before_fault :]
        return newer[-1:] == ("succeeded",) and ("failed_late" in older or "succeeded_late" in older)

    @property
    def deliveries(self) -> int:
        """The fewest that explain the attempts. Each is at most `retries` failures and then one last attempt."""
        last_attempts = len(self.attempts) - self.failures
        other_failures = max(0, self.failures - last_attempts * self.retries)
        return max(last_attempts - (-other_failures // (self.retries + 1)), 2 * self.overlapped)

    @property
    def allowed_deliveries(self) -> int:
        return 1 if self.guarantee == "at-most-once" else 1 + self.faults

    @property
    def concluded(self) -> bool:
        """Whether it succeeded, used up its retries, was cancelled or reads `archived`."""
        is_cancelled = self.cancelled or (self.cancel_tried and self.reading == "deleted")
        return bool(self.successes or self.failures > self.retries or is_cancelled or self.reading == "archived")

    @property
    def exempt(self) -> bool:
        """Whether the queue never promised to run it."""
        return not self.accepted or (self.guarantee == "at-most-once" and self.faults > 0)

    def may_have_used_its_retries(self, unseen: int) -> bool:
        """Many queues count an interrupted attempt as a failure, and some count `unseen` ones that never began."""
        spent = self.failures + max(self.count("interrupted"), unseen)
        return 0 < self.retries < spent and self.reading not in WAITING_STATES


BROKEN_WHEN: Mapping[Rule, Callable[[JobRecord], bool]] = {
    CANCEL_IS_FINAL: lambda job: job.started_after_cancel,
    REPEATS_BOUNDED: lambda job: job.deliveries > job.allowed_deliveries,
    SUCCESS_IS_FINAL: lambda job: job.succeeded_despite_late_ending and job.reading == "archived",
}
"""The rules that a record can break at any moment. The other four are broken by what has not happened in time."""
