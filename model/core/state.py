"""The model's state: a worker, the store that holds its jobs, and the calls that are open. All of it is immutable."""

from bisect import insort
from math import inf
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from .choices import Choices
from .messages import Call, Hello, Outcome, Strategy
lazy from .transitions import Transition

STATUSES = ("initiated", "idle", "running", "pausing", "paused", "stopping", "stopped")
WORKING = ("idle", "running")
PAUSED = ("pausing", "paused")
STOPPED = ("stopping", "stopped")
JOB_STATES = ("scheduled", "pending", "active", "retry", "archived", "completed", "deleted")
TIMED = ("scheduled", "retry")
CLOSED = ("completed", "archived", "deleted")
TOPIC = "topic"
"""The source name of a worker's subscription."""
RESERVED = "(reserved)"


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
    early: float = 0
    """How much sooner it may fire, as a back-off with jitter may."""


class Job(Struct, frozen=True, cache_hash=True):
    name: str
    state: str = "new"
    """A job state, or `cancelled` for a deleted job that still has a place among the pending ones."""
    queue: str = "default"
    priority: int = 0
    max_retry: int = 0
    retried: int = 0
    retention: float = 0
    timeout: float = 0
    key: str | None = None
    timer: Timer | None = None
    holder: str | None = None
    """Set once it has left its queue without starting: the batch that holds it, `PARKED` or `RESERVED`."""
    cancelled: bool = False
    """Whether it was cancelled, and is still waiting or running all the same."""
    unordered: bool = False
    """Whether it has joined its queue at a place that nobody promises."""
    recovered: int = 0
    archived_by_call: bool = False
    """Whether it has retries, and was archived by a call, which unlike a failure spends no attempt."""
    serial: int = 0
    """Its place in the order of acceptance."""
    ready: float = -inf
    """For a pending job with a timeout: the earliest time at which it can start, reckoned as `Timer.since` is."""


Jobs = tuple[Job, ...]


class Result(Struct, frozen=True, cache_hash=True):
    """How a job's last attempt ended."""

    name: str
    outcome: Outcome
    value: str | None
    """None if it failed with no word from its handler, as in a timeout."""


class Store(Struct, frozen=True, cache_hash=True):
    """The queues, and every job that is not running. It outlives a crash of the worker."""

    pending: Jobs = ()
    """Of every source, first in first."""
    stored: Jobs = ()
    """Jobs that are scheduled, retrying, archived or completed, or active under a crashed worker. Sorted by name."""
    results: tuple[Result, ...] = ()
    closed: frozenset[str] = frozenset()
    """The sources that refuse new jobs."""
    prioritised: bool = False
    """Whether any job has had a priority."""
    has_unordered: bool = False
    """Whether any job has been `unordered`."""
    submitted: int = 0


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


class Worker(Struct, frozen=True, cache_hash=True):
    status: str
    limit: int
    old_limits: frozenset[int] = frozenset()
    """The limits before each `tune`, for as long as the worker may still be going by one of them."""
    slots: tuple[Slot, ...] = ()
    last_source: str | None = None
    subscribed: bool = False
    context_cancelled: bool = False
    pause_remembered: bool = False
    """Whether its queue is paused while it is not started."""
    successful: int = 0
    failed: int = 0
    crashed: bool = False
    """Whether it took over from one that crashed."""


class OpenCall(Struct, frozen=True, cache_hash=True):
    """A call that has not returned."""

    call: Call
    stages: tuple[str, ...]
    """The operations and waits that it has still to go through."""
    held: bool = False
    """Whether the condition of its present wait has held at some moment."""
    transition: Transition | None = None
    """The one that its last operation took, which says what it returns."""
    abandoned: bool = False
    """It may return anything or never, as when its worker has crashed."""
    waited: float = 0
    """For a call with a delay that has yet to act: how far the clock has been advanced since it was made."""

    @property
    def errors(self) -> tuple[str, ...]:
        return self.transition.errors if self.transition else ()


class State(Struct, frozen=True, cache_hash=True):
    """One node: a worker with its store. The first node also holds its `peers`, with which it shares the topic."""

    setup: Setup
    choices: Choices
    worker: Worker
    store: Store = Store()
    calls: tuple[OpenCall, ...] = ()
    peers: tuple[State, ...] = ()


_AFTER_A_MOVE = {"holder": None, "ready": -inf, "cancelled": False, "unordered": False, "archived_by_call": False}
BY_NAME = attrgetter("name")


def with_worker(state: State, **changes: Any) -> State:
    return State(state.setup, state.choices, replace(state.worker, **changes), state.store, state.calls, state.peers)


def with_store(state: State, **changes: Any) -> State:
    return State(state.setup, state.choices, state.worker, replace(state.store, **changes), state.calls, state.peers)


def with_slot(state: State, old: Slot | None, new: Slot | None) -> State:
    """Swap one slot for another. Slots have no order, so they are kept sorted to make equal states equal."""
    slots = list(state.worker.slots)
    if old:
        slots.remove(old)
    if new:
        insort(slots, new, key=BY_NAME)
    return replace(state, worker=replace(state.worker, slots=tuple(slots)))


def nodes(state: State) -> tuple[State, ...]:
    return (state, *state.peers)


def with_node(state: State, index: int, node: State) -> State:
    if index == 0:
        return node
    return replace(state, peers=(*state.peers[: index - 1], node, *state.peers[index:]))


def with_choices(state: State, choices: Choices) -> State:
    return replace(state, choices=choices, peers=tuple(replace(peer, choices=choices) for peer in state.peers))


def highest_limit(state: State) -> int:
    worker = state.worker
    return max(worker.limit, *worker.old_limits) if worker.old_limits else worker.limit


def running(state: State) -> list[Job]:
    return [slot.job for slot in state.worker.slots if slot.job]


def jobs(state: State) -> list[Job]:
    """Every job of this node that is not deleted."""
    return [*running(state), *(job for job in state.store.pending if job.state == "pending"), *state.store.stored]


def find(state: State, name: str) -> Job:
    for slot in state.worker.slots:
        if slot.job and slot.job.name == name:
            return slot.job
    for place in (state.store.pending, state.store.stored):
        for job in place:
            if job.name == name and job.state != "cancelled":
                return job
    return Job(name, "deleted")


def is_handling(state: State, job: Job) -> bool:
    """Whether a job's handler is running."""
    return any(slot.name == job.name and not slot.finish for slot in state.worker.slots)


def updated(state: State, job: Job, /, **changes: Any) -> State:
    """Change a job where it stands."""
    new = replace(job, **changes)
    if slot := next((slot for slot in state.worker.slots if slot.job is job), None):
        return with_slot(state, slot, replace(slot, job=new))
    place = "pending" if job.state in ("pending", "cancelled") else "stored"
    return with_store(state, **{place: tuple(new if each is job else each for each in getattr(state.store, place))})


def remove(state: State, job: Job) -> State:
    if job.state == "new":
        return state
    if job.state in ("pending", "cancelled"):
        pending = state.store.pending
        at = pending.index(job)
        return with_store(state, pending=pending[:at] + pending[at + 1 :])
    for slot in state.worker.slots:
        if slot.job is job:
            return with_slot(state, slot, Slot(None, None, slot.batch, slot.done + 1 if slot.batch else 0))
    return with_store(state, stored=tuple(other for other in state.store.stored if other is not job))


def move(state: State, job: Job, target: str, timer: Timer | None = None, place: str = "back", **changes: Any) -> State:
    """Take a job from wherever it is, and put it in the state `target`, with any other `changes` made to it."""
    state = remove(state, job)
    if target == "deleted":
        return state
    job = replace(job, state=target, timer=timer, **(_AFTER_A_MOVE | changes))
    if target != "pending":
        return with_store(state, stored=tuple(sorted((*state.store.stored, job), key=BY_NAME)))
    pending = state.store.pending
    if job.holder:
        place = "front"
    elif place == "anywhere":
        return with_store(state, pending=(*pending, replace(job, unordered=True)), has_unordered=True)
    elif place == "back":
        return with_store(state, pending=(*pending, job))
    behind = (
        at for at, other in enumerate(pending) if not other.holder and (place == "front" or other.serial > job.serial)
    )
    at = next(behind, len(pending))
    return with_store(state, pending=(*pending[:at], job, *pending[at:]))


def move_by_call(state: State, job: Job, target: str) -> State:
    return move(state, job, target, archived_by_call=target == "archived" and job.max_retry > 0)


def without_result(state: State, name: str) -> State:
    return with_store(state, results=tuple(result for result in state.store.results if result.name != name))
