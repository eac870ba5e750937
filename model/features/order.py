"""Which pending job goes first: the worker's strategy picks a source, and then priority and arrival pick the job."""

from collections import Counter

from ..core.operations import Feature
from ..core.state import Jobs, State
from ..core.transitions import VARMQ, Rule


def _differ_in(state: State, attribute: str) -> bool:
    return len({getattr(job, attribute) for job in state.store.pending}) > 1


FIFO = Rule(
    "order.fifo",
    "jobs of one queue start in order of arrival",
    VARMQ,
    tested_by=lambda state: len(state.store.pending) > 1,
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
    return jobs[:1]


ORDER = Feature("Order", rules=(FIFO, PRIORITY, STRATEGY))
