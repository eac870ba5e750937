"""Taking jobs into slots, and freeing slots. `START_CONDITIONS` alone says whether a job may start."""

from itertools import starmap
from math import inf
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..core.operations import Enabled, Feature, Now
from ..core.state import PAUSED, WORKING, Job, Jobs, Slot, State, Timer, highest_limit, remove, with_slot, with_worker
from ..core.transitions import ANY, VARMQ, Rule, Transition, never
from . import batches, order, reserving
from .cancelling import CANCEL, UNTIL_REACHED, WHEN_REACHED
from .order import Filter
from .worker import BACKLOG_CHOICES, DRAINS, backlog_choice, is_draining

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
    ("a halt", "a backlog"),
    lambda state: state.store.pending and state.worker.status not in WORKING,
)
WITHIN_LIMIT = Rule(
    "dispatch.within-limit",
    "no job may start while the concurrency limit is reached",
    VARMQ,
    ("a backlog",),
    lambda state: state.store.pending and state.worker.status in WORKING,
)


class StartCondition(NamedTuple):
    rule: Rule
    may: Filter
    must: Filter | None = None
    """The jobs that it surely does not hold back, where these are fewer."""


def _if_working(state: State, jobs: Jobs) -> Jobs:
    return jobs if state.worker.status in WORKING or is_draining(state) else ()


def _if_working_or_reserved(state: State, jobs: Jobs) -> Jobs:
    return reserving.reserved(jobs) if state.worker.status in PAUSED else _if_working(state, jobs)


def _if_under_some_limit(state: State, jobs: Jobs) -> Jobs:
    """Where outcomes are recorded late, a slot is free as soon as its handler has ended."""
    slots = state.worker.slots
    busy = (
        sum(bool(slot.job and not slot.finish) for slot in slots) if "finish" in state.setup.hello.lag else len(slots)
    )
    return jobs if busy < highest_limit(state) else ()


def _if_under_every_limit(state: State, jobs: Jobs) -> Jobs:
    worker = state.worker
    return jobs if len(worker.slots) < min((worker.limit, *worker.old_limits)) else ()


START_CONDITIONS = (
    StartCondition(NOT_HALTED, _if_working_or_reserved, _if_working),
    StartCondition(batches.IN_TURN, batches.unbatched),
    StartCondition(WITHIN_LIMIT, _if_under_some_limit, _if_under_every_limit),
    StartCondition(batches.PARKED_FIRST, batches.parked_first),
    StartCondition(order.FIFO, reserving.reserved_first),
    *(StartCondition(rule, narrowed) for rule, narrowed in order.FILTERS.items()),
)
"""Each narrows what the one before has left. A new reason to hold a job back is one more entry."""

_MAY = [condition.may for condition in START_CONDITIONS]
_STRICTER = [condition.must for condition in START_CONDITIONS if condition.must]
_MUST = [condition.must or condition.may for condition in START_CONDITIONS]


def startable(state: State, jobs: Jobs, surely: bool = False) -> Jobs:
    """Those of `jobs` that a free slot may take next, or that nothing could keep it from taking."""
    for narrowed in _MUST if surely else _MAY:
        if not jobs:
            break
        jobs = narrowed(state, jobs)
    return jobs


class Start(Struct, frozen=True):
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
            for job in rest and _if_working(state, rest[:1]):
                yield "take", job.state, Start(job.name, job, now.earliest, slot=slot)
    if state.worker.old_limits and highest_limit(state) > state.worker.limit:
        yield "old limit falls", ANY, None
    for job in state.store.pending and startable(state, state.store.pending):
        followers = batches.could_follow(state, job)
        for size in range(len(followers) + 1):
            yield "take", job.state, Start(job.name, job, now.earliest, followers[:size])


def must_take(state: State, start: Start) -> object:
    return start.slot or all(must(state, (start.job,)) for must in _STRICTER)


def _take(state: State, start: Start, target: str) -> State:
    job, rest, slot = start.job, start.rest, start.slot
    state = remove(state, job)
    if state.worker.old_limits and state.choices["new_limit"] == "at_next_fetch":
        state = with_worker(state, old_limits=frozenset[int]())
    batch, done = (slot.batch, slot.done) if slot else (None, 0)
    if rest:
        batch = batches.new_name(state, job)
        state = batches.hold(state, rest, batch)
    if state.setup.strategy == "round_robin":
        state = with_worker(state, last_source=job.queue)
    if target != "active":
        return with_slot(state, slot, Slot(None, None, batch, done + 1 if batch else 0))
    timer = Timer(job.timeout, max(start.since, job.ready)) if job.timeout else None
    job = replace(job, state=target, holder=None, unordered=False, timer=timer, ready=-inf)
    return with_slot(state, slot, Slot(job, None, batch, done))


def _free(state: State, slot: Slot, target: str) -> State:
    """A raised limit holds from now. A fetch that was begun under a higher one may still be waiting for a job."""
    if old_limits := state.worker.old_limits:
        state = with_worker(state, old_limits=frozenset(old for old in old_limits if old > state.worker.limit))
    return with_slot(state, slot, None)


def _lower_old_limit(state: State, subject: None, target: str) -> State:
    lower = highest_limit(state) - 1
    return with_worker(state, old_limits=frozenset([lower] if lower > state.worker.limit else []))


def _taking(source: str, target: str, rule: Rule, guard: str = "", **details: Any) -> Transition:
    graph, event = "job" if source == "pending" else None, "started" if target == "active" else None
    details |= {"effect": _take, "required": must_take, "then": "job taken", "event": event}
    return Transition(graph, "take", source, target, rule, guard, **details)


def _while_draining(choice: str, need: str) -> Transition:
    def applies(state: State, start: Start) -> bool:
        return state.worker.status == "stopping" and backlog_choice(state) == choice

    needs = (need, "a backlog")
    return _taking("pending", "active", DRAINS, "stopping", when=applies, choices={choice: "drained"}, needs=needs)


def _is_cancelled(state: State, start: Start) -> bool:
    return start.job.cancelled


_CAN_CANCEL = ("cancel", "a backlog")

DISPATCH = Feature(
    "Dispatch",
    rules=(FILLS, ONCE, NOT_HALTED, WITHIN_LIMIT),
    steps=(
        _taking("pending", "deleted", CANCEL, "cancelled", when=_is_cancelled, choices=WHEN_REACHED, needs=_CAN_CANCEL),
        *starmap(_while_draining, BACKLOG_CHOICES.items()),
        _taking("pending", "active", FILLS, "slot free, not halted"),
        _taking("cancelled", "skipped", FILLS, choices=UNTIL_REACHED, needs=_CAN_CANCEL),
        Transition(None, "slot empty", "held", "free", FILLS, effect=_free, needs=("a finish with no lag",)),
        Transition(
            None,
            "old limit falls",
            ANY,
            ANY,
            WITHIN_LIMIT,
            choices={"new_limit": "lazily"},
            effect=_lower_old_limit,
            required=never,
            transient=True,
        ),
    ),
    enabled=_enabled,
)
