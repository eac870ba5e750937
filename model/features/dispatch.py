"""Taking jobs into slots, and freeing slots."""

from typing import NamedTuple

from msgspec.structs import replace

from ..core.state import WORKING, Job, Slot, State, Timer, remove, with_slot
from ..core.transitions import VARMQ, Chances, Feature, Rule, Transition
from . import batches, queues

FILLS = Rule("dispatch.fills-free-slots", "a pending job must start once a working worker has a free slot", VARMQ)
ONCE = Rule(
    "dispatch.once",
    "only a job that was added may start, and never while it is already running",
    VARMQ,
    tested_by=lambda state: state.slots,
)
NOT_HALTED = Rule(
    "dispatch.not-while-halted",
    "no job may start unless the worker is idle or running",
    VARMQ,
    ("a halt",),
    lambda state: state.pending and state.status not in WORKING,
)
WITHIN_LIMIT = Rule(
    "dispatch.within-limit",
    "no job may start while the limit is reached",
    VARMQ,
    tested_by=lambda state: state.pending and state.status in WORKING,
)


class Turn(NamedTuple):
    """A job's chance to start: in a free slot, with the rest of a new batch, or in the slot of its batch."""

    job: Job
    rest: list[Job]
    slot: Slot | None

    @property
    def name(self) -> str:
        return self.job.name


def highest_limit(state: State) -> int:
    return max((state.limit, *state.old_limits))


def has_room(state: State) -> bool:
    return state.status in WORKING and len(state.slots) < highest_limit(state)


def surely_has_room(state: State) -> bool:
    return state.status in WORKING and len(state.slots) < min((state.limit, *state.old_limits))


def _must_take(state: State, turn: Turn) -> bool:
    return turn.slot is not None or surely_has_room(state)


def next_job(state: State) -> Job | None:
    """The job that a free slot would take."""
    waiting = state.pending
    if state.choices["prefetch"] == "on":
        if parked := [job for job in waiting if job.holder == batches.PARKED]:
            return parked[0]
        waiting = tuple(job for job in waiting if not job.holder)
    return queues.first_in(state, waiting) if waiting else None


def mismatch(state: State, job: Job) -> tuple[int, Rule]:
    """The rule that keeps a pending job from starting, and how many others would let it."""
    if state.status not in WORKING:
        return 1, NOT_HALTED
    if job.holder not in (None, batches.PARKED):
        return 2, batches.IN_TURN
    first = next_job(state)
    if not has_room(state) or first is None:
        return 2, WITHIN_LIMIT
    if first.holder:
        return 3, batches.PARKED_FIRST
    if first.queue != job.queue:
        return 3, queues.STRATEGY
    return 3, queues.PRIORITY if first.priority != job.priority else queues.FIFO


def _chances(state: State, now: float) -> Chances:
    for slot in state.slots:
        if not slot.job:
            rest = batches.rest_of(state, slot)
            yield "slot empty", "in a batch" if rest else "held", slot
            if rest and state.status in WORKING:
                yield "take", rest[0].state, Turn(rest[0], [], slot)
    if state.pending and has_room(state) and (job := next_job(state)):
        followers = batches.could_follow(state, job)
        for size in range(len(followers) + 1):
            yield "take", job.state, Turn(job, followers[:size], None)


def _take(state: State, turn: Turn, target: str) -> State:
    job, rest, slot = turn
    state = remove(state, job)
    if state.old_limits:
        state = replace(state, old_limits=frozenset[int]())
    batch, done = (slot.batch, slot.done) if slot else (None, 0)
    if rest:
        batch = batches.new_name(state, job)
        state = batches.hold(state, rest, batch)
    if state.setup.strategy == "round_robin":
        state = replace(state, last_source=job.queue)
    if target != "active":
        return with_slot(state, slot, Slot(None, None, batch, done + 1 if batch else 0))
    job = replace(job, state=target, holder=None, timer=Timer(job.timeout, -state.leeway) if job.timeout else None)
    state = replace(state, unseen=tuple(sorted((*state.unseen, job.name))))
    return with_slot(state, slot, Slot(job, None, batch, done))


def _free(state: State, slot: Slot, target: str) -> State:
    """A raised limit holds from now. A fetch that was begun under a higher one may still be waiting for a job."""
    if state.old_limits:
        state = replace(state, old_limits=frozenset(old for old in state.old_limits if old > state.limit))
    return with_slot(state, slot, None)


DISPATCH = Feature(
    "Dispatch",
    rules=(FILLS, ONCE, NOT_HALTED, WITHIN_LIMIT),
    steps=(
        Transition(
            "job",
            "take",
            "pending",
            "active",
            FILLS,
            guard="slot free, not halted",
            effect=_take,
            owed=_must_take,
        ),
        Transition(
            None,
            "take",
            "cancelled",
            "skipped",
            FILLS,
            choices={"cancelled_counted": "until_reached"},
            effect=_take,
            needs=("cancel",),
        ),
        Transition(None, "slot empty", "held", "free", FILLS, effect=_free),
    ),
    chances=(_chances,),
)
