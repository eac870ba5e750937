"""Which pending job goes first: the worker's strategy picks a source, and then priority and arrival pick the job."""

from collections import Counter
from collections.abc import Callable
from functools import reduce

from ..core.choices import declared
from ..core.operations import Feature
from ..core.state import Jobs, State
from ..core.transitions import VARMQ, Rule

Filter = Callable[[State, Jobs], Jobs]
"""Of some pending jobs, those that a rule lets start next."""


def _differ_in(state: State, attribute: str) -> bool:
    return len({getattr(job, attribute) for job in state.store.pending}) > 1


FIFO = Rule(
    "order.fifo",
    "jobs of one queue start in order of arrival",
    VARMQ,
    ("an order",),
    lambda state: len(state.store.pending) > 1,
    orders_starts=True,
)
PRIORITY = Rule(
    "order.priority",
    "the job with the lowest priority number starts first",
    VARMQ,
    ("priority",),
    lambda state: _differ_in(state, "priority"),
    orders_starts=True,
)
STRATEGY = Rule(
    "order.strategy",
    "each job comes from the source that the worker's strategy picks",
    VARMQ,
    ("queues", "queue"),
    lambda state: _differ_in(state, "queue"),
    orders_starts=True,
)


def from_next_source(state: State, jobs: Jobs) -> Jobs:
    if len(state.setup.queues) == 1 and not state.worker.subscribed:
        return jobs
    lengths, sources = Counter(job.queue for job in jobs), state.setup.sources
    if state.worker.last_source:
        after = sources.index(state.worker.last_source) + 1
        sources = sources[after:] + sources[:after]
    sources = [source for source in sources if lengths[source]]
    match state.setup.strategy:
        case "longest":
            source = max(sources, key=lengths.__getitem__)
        case "shortest":
            source = min(sources, key=lengths.__getitem__)
        case "rank" | "round_robin":
            source = sources[0]
    return tuple(job for job in jobs if job.queue == source)


def most_urgent(state: State, jobs: Jobs) -> Jobs:
    if not state.store.prioritised:
        return jobs
    lowest = min(job.priority for job in jobs)
    return tuple(job for job in jobs if job.priority == lowest)


def first_in(state: State, jobs: Jobs) -> Jobs:
    return jobs[:1] if state.choices["order"] == "fifo" else jobs


def among_ordered(narrowed: Filter) -> Filter:
    """A job whose place nobody promises may start at any turn, and holds no other back."""

    def sparing(state: State, jobs: Jobs) -> Jobs:
        if not state.store.has_unordered:
            return narrowed(state, jobs)
        ordered = tuple(job for job in jobs if not job.unordered)
        return (*(ordered and narrowed(state, ordered)), *(job for job in jobs if job.unordered))

    return sparing


FILTERS = {
    STRATEGY: among_ordered(from_next_source),
    PRIORITY: among_ordered(most_urgent),
    FIFO: among_ordered(first_in),
}


def next_in_order(state: State, jobs: Jobs) -> Jobs:
    return reduce(lambda left, narrowed: narrowed(state, left), FILTERS.values(), jobs)


ORDER = Feature(
    "Order",
    rules=(FIFO, PRIORITY, STRATEGY),
    choices=(declared("order", "In what order do jobs of equal priority start?", "fifo", "any"),),
)
