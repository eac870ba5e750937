"""Batches: under `prefetch`, a slot takes several jobs at once, runs them in turn, and parks the rest if halted."""

from msgspec.structs import replace

from ..core.choices import declared
from ..core.operations import Feature
from ..core.state import WORKING, Job, Jobs, Slot, State, with_slot, with_store
from ..core.transitions import VARMQ, Rule, Transition
from .worker import is_draining

LARGEST_BATCH = 32
PARKED = "(parked)"

IN_TURN = Rule(
    "batch.in-turn",
    "a batch's jobs run one after another in their own slot",
    VARMQ,
    ("prefetch",),
    lambda state: any(job.holder not in (None, PARKED) for job in state.store.pending),
)
PARKED_FIRST = Rule(
    "batch.parked-first",
    "a pause or a stop parks the rest of a batch, and parked jobs run first, in order",
    VARMQ,
    ("prefetch",),
    lambda state: any(job.holder == PARKED for job in state.store.pending),
    orders_starts=True,
)


def unbatched(state: State, jobs: Jobs) -> Jobs:
    return jobs if state.choices["prefetch"] == "off" else tuple(job for job in jobs if job.holder in (None, PARKED))


def parked_first(state: State, jobs: Jobs) -> Jobs:
    return jobs if state.choices["prefetch"] == "off" else tuple(job for job in jobs if job.holder)[:1] or jobs


def rest_of(state: State, slot: Slot) -> Jobs:
    return tuple(job for job in state.store.pending if job.holder == slot.batch) if slot.batch else ()


def could_follow(state: State, first: Job) -> Jobs:
    """The jobs that a slot may take along with `first`. Only a worker with one plain source batches."""
    if state.choices["prefetch"] == "off" or state.store.prioritised or len(state.setup.queues) > 1:
        return ()
    free = unbatched(state, state.store.pending)
    return tuple(job for job in free if job is not first and job.queue == first.queue)[: LARGEST_BATCH - 1]


def new_name(state: State, first: Job) -> str:
    """A batch is named after its first job, which may have begun another that is still running."""
    name = first.name
    while any(slot.batch == name for slot in state.worker.slots):
        name += "'"
    return name


def hold(state: State, held: Jobs, holder: str) -> State:
    names = {job.name for job in held}
    pending = (replace(job, holder=holder) if job.name in names else job for job in state.store.pending)
    return with_store(state, pending=tuple(pending))


def _park(state: State, slot: Slot, target: str) -> State:
    return with_slot(hold(state, rest_of(state, slot), PARKED), slot, None)


BATCHES = Feature(
    "Batches",
    rules=(IN_TURN, PARKED_FIRST),
    choices=(declared("prefetch", "May a slot take a batch of jobs at once?", "off", "on"),),
    steps=(
        Transition(
            None,
            "slot empty",
            "in a batch",
            "parked",
            PARKED_FIRST,
            guard="halted",
            when=lambda state, slot: state.worker.status not in WORKING and not is_draining(state),
            choices={"prefetch": "on"},
            effect=_park,
            transient=True,
        ),
    ),
)
