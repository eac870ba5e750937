"""The model's state: one worker, its jobs and the calls open on it. Everything is immutable."""

from bisect import insort
from operator import attrgetter
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from .choices import Choices
from .messages import Call, Hello, Outcome, Strategy

if TYPE_CHECKING:
    from .transitions import Transition

STATUSES = ("initiated", "idle", "running", "pausing", "paused", "stopping", "stopped")
WORKING = ("idle", "running")
JOB_STATES = ("scheduled", "pending", "active", "retry", "archived", "completed", "deleted")
TIMED = ("scheduled", "retry")
CLOSED = ("completed", "archived", "deleted")
TOPIC = "topic"
"""The source name of a worker's subscription."""


class Setup(Struct, frozen=True, eq=False):
    """What stays fixed from one reset to the next."""

    hello: Hello
    concurrency: int
    queues: tuple[str, ...]
    """In order of binding."""
    sources: tuple[str, ...]
    """The queues and the subscription, in order of rank."""
    strategy: Strategy
    capacity: int | None


class Timer(Struct, frozen=True):
    left: float
    """Seconds that the queue's clock has still to be advanced."""
    since: float = 0
    """The real time from which it may have been running."""


class Job(Struct, frozen=True, cache_hash=True):
    name: str
    state: str = "new"
    """A job state, or `cancelled` for a deleted job that still takes a place in the line."""
    queue: str = "default"
    priority: int = 0
    max_retry: int = 0
    retried: int = 0
    retention: float = 0
    timeout: float = 0
    key: str | None = None
    timer: Timer | None = None
    holder: str | None = None
    """Set once it has left its queue without starting: the batch that holds it, or `PARKED`."""
    serial: int = 0
    """Its place in the order of acceptance."""


class Slot(Struct, frozen=True, cache_hash=True):
    """A busy unit of concurrency. It is still held for a moment after its job has left it."""

    job: Job | None
    finish: Call | None = None
    """The call that ended the handler, while the queue has not recorded it."""
    batch: str | None = None
    done: int = 0
    """How many jobs of its batch have left it."""

    @property
    def name(self) -> str:
        return self.job.name if self.job else ""


class Counters(Struct, frozen=True):
    successful: int = 0
    failed: int = 0


class Ending(Struct, frozen=True):
    finish_id: int
    """Endings are kept in this order, which every state that explains a history agrees on."""
    name: str
    outcome: Outcome
    value: str


class Read(Struct, frozen=True):
    """One thing that an `observe` reported."""

    field: str
    key: str
    value: str | int


class Open(Struct, frozen=True, cache_hash=True):
    """A call that has not returned."""

    call: Call
    stages: tuple[str, ...]
    """The acts and waits that it has still to go through."""
    held: bool = False
    """Whether the condition of its present wait has held at some moment."""
    transition: "Transition | None" = None
    """The transition that its last act took, which says what it returns."""
    unread: tuple[Read, ...] = ()
    """For `observe`: what it reported that has not yet been true."""
    abandoned: bool = False
    """It may return anything or never, as when its worker has crashed."""


class State(Struct, frozen=True, cache_hash=True):
    setup: Setup
    choices: Choices
    status: str
    limit: int
    old_limits: frozenset[int] = frozenset()
    """The limits before each `tune`, for as long as the worker may still be going by one of them."""
    pending: tuple[Job, ...] = ()
    """Pending jobs of every source, first in first."""
    unlisted: int = 0
    """How many more jobs are in the middle of the line, which whoever drives the model keeps for it."""
    slots: tuple[Slot, ...] = ()
    stored: tuple[Job, ...] = ()
    """Jobs that are scheduled, retrying, archived or completed, or active under a crashed worker."""
    unseen: tuple[str, ...] = ()
    """Jobs that were taken, and whose handlers have not yet said `started`."""
    calls: tuple[Open, ...] = ()
    prioritised: bool = False
    """Whether any job has had a priority."""
    closed: frozenset[str] = frozenset()
    last_source: str | None = None
    subscribed: bool = False
    context_cancelled: bool = False
    submitted: int = 0
    counters: Counters | None = Counters()
    """None once a crash has made them meaningless."""
    endings: tuple[Ending, ...] = ()
    leeway: float = 0
    """Just after an `advance`, its length: a timer set now may have been set at any moment of it."""
    peers: tuple["State", ...] = ()
    """The other workers, which share only the topic."""


_NAME = attrgetter("name")


def jobs(state: State) -> list[Job]:
    """Every job that is not deleted."""
    running = [slot.job for slot in state.slots if slot.job]
    return running + [job for job in state.pending if job.state == "pending"] + list(state.stored)


def find(state: State, name: str) -> Job:
    for slot in state.slots:
        if slot.job and slot.job.name == name:
            return slot.job
    for place in (state.pending, state.stored):
        for job in place:
            if job.name == name and job.state != "cancelled":
                return job
    return Job(name, "deleted")


def timed_jobs(state: State, choice: str) -> int:
    """How many scheduled and retrying jobs this choice takes into account."""
    timed = [job.state for job in state.stored if job.state in TIMED]
    return {"no": 0, "yes": len(timed), "retrying_only": timed.count("retry")}[state.choices[choice]] if timed else 0


def with_slot(state: State, old: Slot | None, new: Slot | None) -> State:
    """Swap one slot for another. Slots have no order, so they are kept sorted to make equal states equal."""
    slots = list(state.slots)
    if old:
        slots.remove(old)
    if new:
        insort(slots, new, key=_NAME)
    return replace(state, slots=tuple(slots))


def remove(state: State, job: Job) -> State:
    if job.state == "new":
        return state
    if job.state in ("pending", "cancelled"):
        at = state.pending.index(job)
        return replace(state, pending=state.pending[:at] + state.pending[at + 1 :])
    for slot in state.slots:
        if slot.job is job:
            return with_slot(state, slot, Slot(None, None, slot.batch, slot.done + 1 if slot.batch else 0))
    return replace(state, stored=tuple(other for other in state.stored if other is not job))


def move(state: State, job: Job, target: str, timer: Timer | None = None, place: str = "back", **changes: int) -> State:
    """Take a job from wherever it is, and put it in the state `target`, with any other `changes` made to it."""
    state = remove(state, job)
    if target == "deleted":
        return state
    job = replace(job, state=target, timer=timer, holder=None, **changes)
    if target != "pending":
        return replace(state, stored=tuple(sorted((*state.stored, job), key=_NAME)))
    line = state.pending
    if place == "back":
        return replace(state, pending=(*line, job))
    behind = (
        at for at, other in enumerate(line) if not other.holder and (place == "front" or other.serial > job.serial)
    )
    at = next(behind, len(line))
    return replace(state, pending=(*line[:at], job, *line[at:]))


def updated(state: State, job: Job, new: Job) -> State:
    """Change a job where it stands in the line."""
    return replace(state, pending=tuple(new if other is job else other for other in state.pending))


def workers(state: State) -> tuple[State, ...]:
    return (state, *state.peers)


def with_worker(state: State, index: int, worker: State) -> State:
    if index == 0:
        return worker
    return replace(state, peers=(*state.peers[: index - 1], worker, *state.peers[index:]))


def with_choices(state: State, choices: Choices) -> State:
    return replace(state, choices=choices, peers=tuple(replace(peer, choices=choices) for peer in state.peers))
