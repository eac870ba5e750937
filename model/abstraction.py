"""When two states count as the same: they differ only in the names of jobs, or in numbers that only ever grow."""

from collections.abc import Callable, Hashable
from functools import lru_cache

from msgspec.structs import replace

from .core.state import RESERVED, Job, State, nodes

Shape = tuple[int, ...]


def abstract(state: State, tag: Callable[[Job], Shape] = lambda job: (), symmetric: bool = True) -> Hashable:
    """All of a state but its open calls. Any field that is not blanked here counts, so a new one is never missed.

    `tag` tells apart jobs that look alike. If `symmetric`, the order of the running and the stored jobs is dropped too.
    """

    def shape(job: Job) -> Shape:
        return _kind(job), *tag(job)

    parts: list[Hashable] = []
    for node in nodes(state):
        pending = node.store.pending
        slots = [
            (
                shape(slot.job) if slot.job else (),
                slot.finish.outcome or "" if slot.finish else "",
                tuple(at for at, job in enumerate(pending) if job.holder == slot.batch) if slot.batch else (-1,),
            )
            for slot in node.worker.slots
        ]
        stored = list(map(shape, node.store.stored))
        if symmetric:
            slots.sort()
            stored.sort()
        parts += (
            node.choices,
            replace(node.worker, slots=tuple(slots), successful=0, failed=0),
            replace(node.store, pending=tuple(map(shape, pending)), stored=tuple(stored), results=(), submitted=0),
        )
    return (state.setup.sources, state.setup.strategy, state.setup.capacity, *parts)


@lru_cache(maxsize=1 << 14)
def _kind(job: Job) -> int:
    timer = job.timer and replace(job.timer, left=max(job.timer.left, 0), since=0)
    holder = job.holder and (RESERVED if job.holder == RESERVED else "held")
    return _KINDS.setdefault(replace(job, name="", serial=0, ready=0, timer=timer, holder=holder), len(_KINDS))


_KINDS: dict[Job, int] = {}
"""A number for each kind of job met, which makes kinds sortable and keys small."""
