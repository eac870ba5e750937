"""Reserved jobs: a worker takes jobs from the store ahead of need. They keep their order, and a pause misses them."""

from msgspec.structs import replace

from ..core.operations import Enabled, Feature, Now
from ..core.state import RESERVED, STOPPED, TIMED, WORKING, Job, Jobs, State, remove, updated, with_store
from ..core.transitions import Transition, never
from . import order


def most_reserved(state: State) -> int:
    return state.setup.hello.reserves * max(state.worker.limit, state.setup.concurrency)


def reserved(jobs: Jobs) -> Jobs:
    return tuple(job for job in jobs if job.holder == RESERVED)


def reserved_first(state: State, jobs: Jobs) -> Jobs:
    return jobs[:1] if jobs[0].holder == RESERVED else jobs


def _could_show(state: State) -> bool:
    """Nothing tells when a job was reserved, so it is reserved only just before a call that could show it."""
    ops = (stage for each in state.calls for stage in each.stages)
    is_plain = not state.store.prioritised and len(state.setup.queues) == 1
    return any(op in ("pause", "purge") or (op == "add" and not is_plain) for op in ops)


def _enabled(state: State, now: Now) -> Enabled:
    return _reservations(state) if state.setup.hello.reserves else ()


def _reservations(state: State) -> Enabled:
    pending, stored = state.store.pending, state.store.stored
    if state.worker.status in STOPPED and reserved((*pending, *stored)):
        yield "give back", "reserved", None
    if state.worker.status in (*WORKING, "stopping") and _could_show(state):
        others = tuple(job for job in pending if not job.holder)
        if others and len(pending) - len(others) < most_reserved(state):
            yield from (("reserve", "waiting", job) for job in order.next_in_order(state, others))
        yield from (("reserve", "waiting", job) for job in stored if job.state in TIMED and not job.holder)


def _reserve(state: State, job: Job, target: str) -> State:
    """Reserved jobs stand ahead of all other pending ones."""
    if job.state in TIMED:
        return updated(state, job, holder=RESERVED)
    pending = remove(state, job).store.pending
    at = len(reserved(pending))
    return with_store(state, pending=(*pending[:at], replace(job, holder=RESERVED), *pending[at:]))


def give_back(state: State, subject: object = None, target: str = "") -> State:
    """Every job that the worker holds goes back to its queue, in the same order."""
    for job in (*state.store.pending, *state.store.stored):
        state = updated(state, job, holder=None) if job.holder else state
    return state


_NEEDS = ("reserves",)

RESERVING = Feature(
    "Reserved jobs",
    rules=(),
    steps=(
        Transition(
            None,
            "reserve",
            "waiting",
            "waiting",
            order.FIFO,
            effect=_reserve,
            required=never,
            needs=_NEEDS,
            transient=True,
        ),
        Transition(
            None,
            "give back",
            "reserved",
            "waiting",
            order.FIFO,
            effect=give_back,
            required=lambda state, _: state.worker.status == "stopped",
            needs=_NEEDS,
            transient=True,
        ),
    ),
    enabled=_enabled,
)
