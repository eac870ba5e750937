"""Adding jobs, and the queues that take them: priorities, strategies, capacity, closing and duplicate IDs."""

from collections import Counter

from msgspec.structs import replace

from ..core.messages import Call
from ..core.state import Job, State, Timer, jobs, move
from ..core.transitions import ANY, ASYNQ, VARMQ, Feature, Rule, Subjects, Transition, whatever_the_status


def _has_rivals(state: State, attribute: str) -> bool:
    return len({getattr(job, attribute) for job in state.pending}) > 1


ACCEPTED = Rule("add.accepted", "a queue that is open and has room must accept a job, in any status", VARMQ)
DELAYED = Rule("delay.not-early", "a delayed job is scheduled, and must not start before it is due", ASYNQ)
FULL = Rule("add.refused-when-full", "a queue at capacity must refuse a job", VARMQ)
SHUT = Rule("add.refused-when-closed", "a closed queue must refuse a job, and still runs those that it has", VARMQ)
DUPLICATE = Rule("add.refused-when-duplicate", "a queue must refuse a job whose ID it already holds", VARMQ)
FIFO = Rule(
    "order.fifo", "jobs of one queue start in order of arrival", VARMQ, (), lambda state: len(state.pending) > 1
)
PRIORITY = Rule(
    "order.priority",
    "the job with the lowest priority number starts first",
    VARMQ,
    ("priority",),
    lambda state: _has_rivals(state, "priority"),
)
STRATEGY = Rule(
    "order.strategy",
    "each job comes from the source that the worker's strategy picks",
    VARMQ,
    ("queues", "queue"),
    lambda state: _has_rivals(state, "queue"),
)


def length(state: State, source: str) -> int:
    """A source's own length, which leaves out batched and parked jobs."""
    return sum(job.queue == source and not job.holder for job in state.pending) + state.unlisted


def is_full(state: State, source: str) -> bool:
    return state.setup.capacity is not None and length(state, source) >= state.setup.capacity


def first_in(state: State, waiting: tuple[Job, ...]) -> Job:
    """Of some jobs that are in their queues, the one to go first."""
    if len(state.setup.queues) > 1 or state.subscribed:
        source = _pick_source(state, Counter(job.queue for job in waiting))
        waiting = tuple(job for job in waiting if job.queue == source)
    return min(waiting, key=lambda job: job.priority) if state.prioritised else waiting[0]


def _pick_source(state: State, lengths: Counter[str]) -> str:
    sources = state.setup.sources
    if state.last_source:
        after = sources.index(state.last_source) + 1
        sources = sources[after:] + sources[:after]
    sources = [source for source in sources if lengths[source]]
    match state.setup.strategy:
        case "longest":
            return max(sources, key=lengths.__getitem__)
        case "shortest":
            return min(sources, key=lengths.__getitem__)
        case "rank" | "round_robin":
            return sources[0]


def named_queue(state: State, call: Call) -> str:
    return call.queue or state.setup.queues[0]


def _new_job(state: State, call: Call) -> Subjects:
    job = Job(
        call.job,
        queue=named_queue(state, call),
        priority=call.priority,
        max_retry=call.max_retry,
        retention=call.retention,
        timeout=call.timeout,
        key=call.key,
        timer=Timer(call.delay, call.t) if call.delay else None,
        serial=state.submitted,
    )
    return (("new", job),)


def accept(state: State, job: Job, target: str) -> State:
    state = replace(state, submitted=state.submitted + 1, prioritised=state.prioritised or bool(job.priority))
    return move(state, job, target, job.timer)


def _is_duplicate(state: State, job: Job) -> bool:
    if job.key is None:
        return False
    if any(other.key == job.key and other.queue == job.queue and not other.holder for other in state.pending):
        return True
    elsewhere = any(other.key == job.key and other.queue == job.queue for other in jobs(state))
    return elsewhere and state.choices["key_held"] == "until_deleted"


def _close(state: State, call: Call, target: str) -> State:
    return replace(state, closed=state.closed | {named_queue(state, call)})


_REFUSED = ("refused",)

QUEUES = Feature(
    "Queues",
    rules=(ACCEPTED, DELAYED, FULL, SHUT, DUPLICATE, FIFO, PRIORITY, STRATEGY),
    calls=(
        Transition(
            "job",
            "add",
            "new",
            "new",
            SHUT,
            guard="queue closed",
            when=lambda state, job: job.queue in state.closed,
            errors=_REFUSED,
            needs=("close_queue",),
        ),
        Transition(
            "job",
            "add",
            "new",
            "new",
            FULL,
            guard="queue full",
            when=lambda state, job: is_full(state, job.queue),
            errors=_REFUSED,
            needs=("capacity",),
        ),
        Transition("job", "add", "new", "new", DUPLICATE, "ID taken", _is_duplicate, errors=_REFUSED, needs=("key",)),
        Transition(
            "job",
            "add",
            "new",
            "scheduled",
            DELAYED,
            "delay",
            lambda _, job: job.timer,
            effect=accept,
            needs=("delay",),
        ),
        Transition("job", "add", "new", "pending", ACCEPTED, effect=accept),
        Transition(None, "close_queue", ANY, ANY, SHUT, effect=_close),
    ),
    acts={"add": _new_job, "close_queue": whatever_the_status},
)
