"""Adding jobs, and the queues that take them: capacity, closing and duplicate IDs."""

from math import inf

from ..core.choices import Choice
from ..core.messages import Call
from ..core.operations import Feature, Operation, Targets, in_any_status
from ..core.state import Job, State, Timer, jobs, move, with_store
from ..core.transitions import ANY, ASYNQ, VARMQ, Guard, Rule, Transition

ACCEPTED = Rule("add.accepted", "a queue that is open and has room must accept a job, in any status", VARMQ)
DELAYED = Rule("delay.not-early", "a delayed job is scheduled, and must not start before it is due", ASYNQ)
FULL = Rule("add.refused-when-full", "a queue at capacity must refuse a job", VARMQ)
SHUT = Rule("add.refused-when-closed", "a closed queue must refuse new jobs, and still run those that it has", VARMQ)
DUPLICATE = Rule("add.refused-when-duplicate", "a queue must refuse a job whose ID it already holds", VARMQ)

_KEY_HELD = Choice("key_held", "How long does a job keep its ID from others?", ("while_pending", "until_deleted"))
_OPTIONS = ("delay", "max_retry", "retention", "timeout", "priority", "key", "queue")


def length(state: State, source: str) -> int:
    """A source's own length, which leaves out batched and parked jobs."""
    return sum(job.queue == source and not job.holder for job in state.store.pending)


def is_full(state: State, source: str) -> bool:
    return state.setup.capacity is not None and length(state, source) >= state.setup.capacity


def _named_queue(state: State, call: Call) -> str:
    return call.queue or state.setup.queues[0]


def _new_job(state: State, call: Call) -> Targets:
    job = Job(
        call.job,
        queue=_named_queue(state, call),
        priority=call.priority,
        max_retry=call.max_retry,
        retention=call.retention,
        timeout=call.timeout,
        key=call.key,
        timer=Timer(call.delay, call.t) if call.delay else None,
        serial=state.store.submitted,
        ready=call.t if call.timeout and not call.delay else -inf,
    )
    return (("new", job),)


def accept(state: State, job: Job, target: str) -> State:
    store = state.store
    state = with_store(state, submitted=store.submitted + 1, prioritised=store.prioritised or bool(job.priority))
    return move(state, job, target, job.timer, ready=job.ready)


def _is_duplicate(state: State, job: Job) -> bool:
    if job.key is None:
        return False
    if any(other.key == job.key and other.queue == job.queue and not other.holder for other in state.store.pending):
        return True
    elsewhere = any(other.key == job.key and other.queue == job.queue for other in jobs(state))
    return elsewhere and state.choices["key_held"] == "until_deleted"


def _close(state: State, call: Call, target: str) -> State:
    return with_store(state, closed=state.store.closed | {_named_queue(state, call)})


def refusal(op: str, rule: Rule, guard: str, when: Guard, *needs: str) -> Transition:
    return Transition("job", op, "new", "new", rule, guard, when, errors=("refused",), needs=needs)


QUEUES = Feature(
    "Queues",
    rules=(ACCEPTED, DELAYED, FULL, SHUT, DUPLICATE),
    operations=(
        Operation("add", _new_job, ("makes_job", "makes_work"), ("job",), _OPTIONS),
        Operation("close_queue", in_any_status, ("changes_settings",), options=("queue",)),
    ),
    choices=(_KEY_HELD,),
    calls=(
        refusal("add", SHUT, "queue closed", lambda state, job: job.queue in state.store.closed, "close_queue"),
        refusal("add", FULL, "queue full", lambda state, job: is_full(state, job.queue), "capacity"),
        refusal("add", DUPLICATE, "ID taken", _is_duplicate, "key"),
        Transition(
            "job",
            "add",
            "new",
            "scheduled",
            DELAYED,
            guard="delay",
            when=lambda state, job: job.timer,
            effect=accept,
            answer_rule=ACCEPTED,
            needs=("delay",),
        ),
        Transition("job", "add", "new", "pending", ACCEPTED, effect=accept),
        Transition(None, "close_queue", ANY, ANY, SHUT, effect=_close),
    ),
)
