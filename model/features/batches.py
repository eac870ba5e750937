"""Batches: under `prefetch`, a slot takes several jobs at once, runs them in turn, and parks the rest if halted."""

from msgspec.structs import replace

from ..core.state import WORKING, Job, Slot, State, with_slot
from ..core.transitions import VARMQ, Feature, Rule, Transition

LARGEST_BATCH = 32
PARKED = "(parked)"

IN_TURN = Rule(
    "batch.in-turn",
    "a batch's jobs run one after another in their own slot",
    VARMQ,
    ("prefetch",),
    lambda state: any(job.holder not in (None, PARKED) for job in state.pending),
)
PARKED_FIRST = Rule(
    "batch.parked-first",
    "a halt parks the rest of a batch, and parked jobs run first, in order",
    VARMQ,
    ("prefetch",),
    lambda state: any(job.holder == PARKED for job in state.pending),
)


def rest_of(state: State, slot: Slot) -> list[Job]:
    return [job for job in state.pending if job.holder == slot.batch] if slot.batch else []


def could_follow(state: State, first: Job) -> list[Job]:
    """The jobs that a slot may take along with `first`. Only a worker with one plain source batches."""
    if state.choices["prefetch"] == "off" or state.prioritised or len(state.setup.queues) > 1:
        return []
    free = [job for job in state.pending if job.holder in (None, PARKED) and job is not first]
    return [job for job in free if job.queue == first.queue][: LARGEST_BATCH - 1]


def new_name(state: State, first: Job) -> str:
    """A batch is named after its first job, which may have begun another that is still running."""
    name = first.name
    while any(slot.batch == name for slot in state.slots):
        name += "'"
    return name


def hold(state: State, held: list[Job], holder: str) -> State:
    names = {job.name for job in held}
    return replace(
        state, pending=tuple(replace(job, holder=holder) if job.name in names else job for job in state.pending)
    )


def _park(state: State, slot: Slot, target: str) -> State:
    return with_slot(hold(state, rest_of(state, slot), PARKED), slot, None)


BATCHES = Feature(
    "Batches",
    rules=(IN_TURN, PARKED_FIRST),
    steps=(
        Transition(
            None,
            "slot empty",
            "in a batch",
            "parked",
            PARKED_FIRST,
            guard="halted",
            when=lambda state, slot: state.status not in WORKING,
            choices={"prefetch": "on"},
            effect=_park,
            passing=True,
        ),
    ),
)
