"""What `observe` may report: the status, the counts, the lifetime counters, job states and the context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from ..core.choices import Choice
from ..core.messages import Answer
from ..core.operations import Feature, Operation
from ..core.state import STOPPED, State, find
from ..core.transitions import ASYNQ, VARMQ, Rule
from .outcomes import is_success
from .queues import length
from .recovery import orphans
from .reserving import most_reserved, reserved
from .waits import WHICH_TIMED, timed_jobs
from .worker import STATUS, backlog_choice

_SEEN = ("observe",)

PENDING = Rule("count.pending", "pending counts the jobs that are waiting to start", VARMQ, _SEEN)
PROCESSING = Rule("count.processing", "processing counts the jobs that are running", VARMQ, _SEEN)
LENGTH = Rule("count.queue-length", "a queue's length counts its pending jobs, except batched ones", VARMQ, _SEEN)
COUNTERS = Rule("count.lifetime", "the lifetime counters count accepted jobs and ended attempts", VARMQ, _SEEN)
JOB_STATE = Rule("job.state", "a job is in the state that its last transition left it in", ASYNQ, _SEEN)
CONTEXT = Rule("context.cancelled-by-stop", "the context is cancelled from a stop to the next start", VARMQ, _SEEN)

Values = Sequence[str | int] | None
"""What a read may give in a state, or None for anything."""


class Read(Struct, frozen=True):
    """One thing that an `observe` reported."""

    field: str
    key: str
    value: str | int


def _pending(state: State, key: str) -> Values:
    """Reserved jobs may be missing from it. A batch's ended jobs, and those that a stop drops, may still count."""
    if state.worker.status == "stopping" and state.choices.declares(backlog_choice(state), "dropped"):
        return None
    count = len(state.store.pending) + timed_jobs(state, "timed_jobs_counted")
    least = max(0, len(state.store.pending) - most_reserved(state)) if state.setup.hello.reserves else count
    return range(least, count + sum(slot.done for slot in state.worker.slots) + 1)


def _length(state: State, queue: str) -> Values:
    count = length(state, queue)
    return range(max(0, count - most_reserved(state)), count + len(reserved(state.store.pending)) + 1)


def _processing(state: State, key: str) -> Values:
    return range(len(state.worker.slots), len(state.worker.slots) + len(orphans(state)) + 1)


def _attempts(successful: bool, failed: bool) -> Callable[[State, str], Values]:
    def values(state: State, key: str) -> Values:
        """An attempt may be counted at any moment while its slot is being freed."""
        worker = state.worker
        count = successful * worker.successful + failed * worker.failed
        recorded = sum(not slot.job for slot in worker.slots)
        unrecorded = sum(successful if is_success(slot.finish) else failed for slot in worker.slots if slot.finish)
        return None if worker.crashed else range(count - recorded, count + unrecorded + 1)

    return values


def _context(state: State, key: str) -> Values:
    if state.worker.status in STOPPED:
        return ("cancelled",)
    return ("live", "cancelled") if state.worker.context_cancelled else ("live",)


@dataclass(frozen=True)
class Reading:
    rule: Rule
    values: Callable[[State, str], Values]


READINGS: dict[str, Reading] = {
    "jobs": Reading(JOB_STATE, lambda state, name: (find(state, name).state,)),
    "status": Reading(STATUS, lambda state, key: (state.worker.status,)),
    "pending": Reading(PENDING, _pending),
    "processing": Reading(PROCESSING, _processing),
    "lengths": Reading(LENGTH, _length),
    "submitted": Reading(COUNTERS, lambda state, key: None if state.worker.crashed else (state.store.submitted,)),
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


def all_agree(state: State, reads: Sequence[Read]) -> bool:
    for read in reads:
        values = READINGS[read.field].values(state, read.key)
        if values is not None and read.value not in values:
            return False
    return True


OBSERVING = Feature(
    "Observations",
    rules=(PENDING, PROCESSING, LENGTH, COUNTERS, JOB_STATE, CONTEXT),
    operations=(Operation("observe", traits=("by_adapter", "passive"), options=("worker",)),),
    choices=(Choice("timed_jobs_counted", "Do scheduled and retrying jobs count as pending?", WHICH_TIMED),),
)
