"""What `observe` may report: the status, the counts, the lifetime counters, job states and the context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..core.messages import Answer
from ..core.state import Read, State, find, timed_jobs
from ..core.transitions import ASYNQ, VARMQ, Feature, Rule
from .queues import length
from .recovery import orphans
from .worker import STATUS

_SEEN = ("observe",)

PENDING = Rule("count.pending", "pending counts the jobs that are waiting to start", VARMQ, _SEEN)
PROCESSING = Rule("count.processing", "processing counts the jobs that are running", VARMQ, _SEEN)
LENGTH = Rule("count.queue-length", "a queue's length counts its pending jobs, less batched ones", VARMQ, _SEEN)
COUNTERS = Rule("count.lifetime", "the lifetime counters count accepted jobs and ended attempts", VARMQ, _SEEN)
JOB_STATE = Rule("job.state", "a job is in the state that its last move left it in", ASYNQ, _SEEN)
CONTEXT = Rule("context.cancelled-by-stop", "the context is cancelled from a stop to the next start", VARMQ, _SEEN)

Values = Sequence[str | int] | None
"""What a read may give in a state, or None for anything."""


def _pending(state: State, key: str) -> Values:
    count = len(state.pending) + state.unlisted + timed_jobs(state, "timed_jobs_counted")
    return range(count, count + sum(slot.done for slot in state.slots) + 1)


def _processing(state: State, key: str) -> Values:
    return range(len(state.slots), len(state.slots) + len(orphans(state)) + 1)


def _attempts(successful: bool, failed: bool) -> Callable[[State, str], Values]:
    def values(state: State, key: str) -> Values:
        """An attempt may be counted at any moment while its slot is winding down."""
        if state.counters is None:
            return None
        count = successful * state.counters.successful + failed * state.counters.failed
        ending = sum(bool(slot.finish or not slot.job) for slot in state.slots)
        return range(count - ending, count + ending + 1)

    return values


def _context(state: State, key: str) -> Values:
    if state.status in ("stopping", "stopped"):
        return ("cancelled",)
    return ("live", "cancelled") if state.context_cancelled else ("live",)


@dataclass(frozen=True)
class Reading:
    rule: Rule
    values: Callable[[State, str], Values]


READINGS: dict[str, Reading] = {
    "jobs": Reading(JOB_STATE, lambda state, name: (find(state, name).state,)),
    "status": Reading(STATUS, lambda state, key: (state.status,)),
    "pending": Reading(PENDING, _pending),
    "processing": Reading(PROCESSING, _processing),
    "lengths": Reading(LENGTH, lambda state, queue: (length(state, queue),)),
    "submitted": Reading(COUNTERS, lambda state, key: None if state.counters is None else (state.submitted,)),
    "completed": Reading(COUNTERS, _attempts(successful=True, failed=True)),
    "successful": Reading(COUNTERS, _attempts(successful=True, failed=False)),
    "failed": Reading(COUNTERS, _attempts(successful=False, failed=True)),
    "context": Reading(CONTEXT, _context),
}


def reads(answer: Answer) -> list[Read]:
    """The separate reads that make up one answer to `observe`."""
    found: list[Read] = []
    for field in READINGS:
        value: dict[str, str | int] | str | int | None = getattr(answer, field)
        if isinstance(value, dict):
            found += [Read(field, key, each) for key, each in value.items()]
        elif value is not None:
            found.append(Read(field, "", value))
    return found


def agrees(state: State, read: Read) -> bool:
    values = READINGS[read.field].values(state, read.key)
    return values is None or read.value in values


OBSERVING = Feature("Observations", rules=(PENDING, PROCESSING, LENGTH, COUNTERS, JOB_STATE, CONTEXT))
