"""Taking jobs into slots, and freeing slots. `START_CONDITIONS` alone says whether a job may start."""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from ..core.operations import Enabled, Feature, Now
from ..core.state import WORKING, Job, Jobs, Slot, State, Timer, remove, with_slot, with_worker
from ..core.transitions import VARMQ, Rule, Transition
from . import batches, order

FILLS = Rule("dispatch.fills-free-slots", "a pending job must start once an active worker has a free slot", VARMQ)
ONCE = Rule(
    "dispatch.once",
    "only a job that was added may start, and never while it is already running",
    VARMQ,
    tested_by=lambda state: state.worker.slots,
)
NOT_HALTED = Rule(
    "dispatch.not-while-halted",
    "no job may start unless the worker is idle or running",
    VARMQ,
    ("a halt",),
    lambda state: state.store.pending and state.worker.status not in WORKING,
)
WITHIN_LIMIT = Rule(
    "dispatch.within-limit",
    "no job may start while the concurrency limit is reached",
    VARMQ,
    tested_by=lambda state: state.store.pending and state.worker.status in WORKING,
)

Filter = Callable[[State, Jobs], Jobs]


class StartCondition(NamedTuple):
    rule: Rule
    may: Filter
    """Of some pending jobs, those that the rule lets start in a free slot."""
    must: Filter | None = None
    """Those that it surely does not hold back, where these are fewer."""


def highest_limit(state: State) -> int:
    worker = state.worker
    return max(worker.limit, *worker.old_limits) if worker.old_limits else worker.limit


def _if_working(state: State, jobs: Jobs) -> Jobs:
    return jobs if state.worker.status in WORKING else ()


def _if_under_some_limit(state: State, jobs: Jobs) -> Jobs:
    return jobs if len(state.worker.slots) < highest_limit(state) else ()


def _if_under_every_limit(state: State, jobs: Jobs) -> Jobs:
    worker = state.worker
    return jobs if len(worker.slots) < min((worker.limit, *worker.old_limits)) else ()


START_CONDITIONS = (
    StartCondition(NOT_HALTED, _if_working),
    StartCondition(batches.IN_TURN, batches.unbatched),
    StartCondition(WITHIN_LIMIT, _if_under_some_limit, _if_under_every_limit),
    StartCondition(batches.PARKED_FIRST, batches.parked_first),
    StartCondition(order.STRATEGY, order.from_next_source),
    StartCondition(order.PRIORITY, order.most_urgent),
    StartCondition(order.FIFO, order.first_in),
)
"""Each narrows what the one before has left. A new reason to hold a job back is one more entry."""

_MAY = [condition.may for condition in START_CONDITIONS]
_MUST = [condition.must or condition.may for condition in START_CONDITIONS]


def startable(state: State, jobs: Jobs, surely: bool = False) -> Jobs:
    """Those of `jobs` that a free slot may take next, or that nothing could keep it from taking."""
    for narrowed in _MUST if surely else _MAY:
        if not jobs:
            break
        jobs = narrowed(state, jobs)
    return jobs


class Start(NamedTuple):
    """A job about to start: in a free slot, with the rest of a new batch, or in the slot of its batch."""

    name: str
    job: Job
    since: float
    rest: Jobs = ()
    slot: Slot | None = None


def _enabled(state: State, now: Now) -> Enabled:
    for slot in state.worker.slots:
        if not slot.job:
            rest = batches.rest_of(state, slot)
            yield "slot empty", "in a batch" if rest else "held", slot
            for job in _if_working(state, rest[:1]):
                yield "take", job.state, Start(job.name, job, now.earliest, slot=slot)
    for job in startable(state, state.store.pending):
        followers = batches.could_follow(state, job)
        for size in range(len(followers) + 1):
            yield "take", job.state, Start(job.name, job, now.earliest, followers[:size])


def _must_take(state: State, start: Start) -> object:
    return start.slot or startable(state, (start.job,), surely=True)


def _take(state: State, start: Start, target: str) -> State:
    _, job, since, rest, slot = start
    state = remove(state, job)
    if state.worker.old_limits:
        state = with_worker(state, old_limits=frozenset[int]())
    batch, done = (slot.batch, slot.done) if slot else (None, 0)
    if rest:
        batch = batches.new_name(state, job)
        state = batches.hold(state, rest, batch)
    if state.setup.strategy == "round_robin":
        state = with_worker(state, last_source=job.queue)
    if target != "active":
        return with_slot(state, slot, Slot(None, None, batch, done + 1 if batch else 0))
    timer = Timer(job.timeout, max(since, job.ready)) if job.timeout else None
    job = replace(job, state=target, holder=None, timer=timer, ready=-inf)
    return with_slot(state, slot, Slot(job, None, batch, done))


def _free(state: State, slot: Slot, target: str) -> State:
    """A raised limit holds from now. A fetch that was begun under a higher one may still be waiting for a job."""
    if old_limits := state.worker.old_limits:
        state = with_worker(state, old_limits=frozenset(old for old in old_limits if old > state.worker.limit))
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
            required=_must_take,
            then="job taken",
            event="started",
        ),
        Transition(
            None,
            "take",
            "cancelled",
            "skipped",
            FILLS,
            choices={"cancelled_counted": "until_reached"},
            effect=_take,
            then="job taken",
            needs=("cancel",),
        ),
        Transition(None, "slot empty", "held", "free", FILLS, effect=_free),
    ),
    enabled=_enabled,
)
