"""Adding jobs, and the queues that take them: capacity, closing and duplicate IDs."""

from dataclasses import replace as amended
from math import inf

from ..core.choices import Choice, declared
from ..core.messages import Call
from ..core.operations import Feature, Operation, Targets, in_any_status
from ..core.state import JOB_STATES, STOPPED, TIMED, WORKING, Job, State, Timer, highest_limit, jobs, move, with_store
from ..core.transitions import ANY, ASYNQ, PRACTICE, VARMQ, Guard, Rule, Transition, Usual

ACCEPTED = Rule("add.accepted", "a queue that is open and has room must accept a job, in any status", VARMQ)
DELAYED = Rule("delay.not-early", "a delayed job is scheduled, and must not start before it is due", ASYNQ)
FULL = Rule("add.refused-when-full", "a queue at capacity must refuse a job", VARMQ)
SHUT = Rule("add.refused-when-closed", "a closed queue must refuse new jobs, and still run those that it has", VARMQ)
DUPLICATE = Rule("add.refused-when-duplicate", "a queue must refuse a job whose ID it already holds", VARMQ)

BLOCKS = Rule("add.blocks-when-full", "an add that blocks must return once there is room, and not before", PRACTICE)
FINAL = Rule("add.refused-after-stop", "a queue that refuses jobs after a stop must refuse every one", PRACTICE)

_WAITING = ("pending", *TIMED)
_HOLDING_A_KEY = {
    "while_pending": ("pending",),
    "until_deleted": JOB_STATES,
    "while_waiting": _WAITING,
    "until_ended": (*_WAITING, "active"),
    "unless_archived": (*_WAITING, "active", "completed"),
}
_CHOICES = (
    Choice("key_held", "How long does a job keep its ID from others?", tuple(_HOLDING_A_KEY)),
    Choice("add_after_stop", "What does add do after a stop?", ("accepted", "refused")),
    Choice("add_after_context", "What does add do after cancel_context?", ("accepted", "refused")),
    declared("add_when_full", "What does add do when the queue is full?", "refused", "blocks"),
    declared("backlog", "Can a job wait for a slot, or must one be free when it is added?", "queued", "none"),
)
_OPTIONS = ("delay", "absolute", "max_retry", "retention", "timeout", "priority", "key", "queue")


def length(state: State, source: str) -> int:
    """A source's own length, which leaves out batched and parked jobs."""
    return sum(job.queue == source and not job.holder for job in state.store.pending)


def is_full(state: State, source: str) -> bool:
    if state.choices["backlog"] == "none":
        worker = state.worker
        return worker.status not in WORKING or len(worker.slots) + len(state.store.pending) >= highest_limit(state)
    return state.setup.capacity is not None and length(state, source) >= state.setup.capacity


def _named_queue(state: State, call: Call) -> str:
    return call.queue or state.setup.queues[0]


def _delay(state: State, call: Call) -> Timer:
    """The delay of an add that was blocked may count from the call, or from when there was room."""
    return Timer(call.delay, call.t, sum(each.waited for each in state.calls if each.call is call))


def _new_job(state: State, call: Call) -> Targets:
    job = Job(
        call.job,
        queue=_named_queue(state, call),
        priority=call.priority,
        max_retry=call.max_retry,
        retention=call.retention,
        timeout=call.timeout,
        key=call.key,
        timer=_delay(state, call) if call.delay else None,
        serial=state.store.submitted,
        ready=call.t if call.timeout and not call.delay else -inf,
    )
    return (("new", job),)


def accept(state: State, job: Job, target: str) -> State:
    store = state.store
    state = with_store(state, submitted=store.submitted + 1, prioritised=store.prioritised or bool(job.priority))
    return move(state, job, target, job.timer, ready=job.ready)


def is_duplicate(state: State, job: Job) -> bool:
    if job.key is None:
        return False
    if any(other.key == job.key and other.queue == job.queue and not other.holder for other in state.store.pending):
        return True
    rivals = [other for other in jobs(state) if other.key == job.key and other.queue == job.queue]
    if not rivals or state.choices["key_held"] == "while_pending":
        return False
    return any(other.state in _HOLDING_A_KEY[state.choices["key_held"]] for other in rivals)


def _refusal_once_stopped(choice: str, guard: str, when: Guard, need: str) -> Transition:
    """An add that was blocked may go on waiting for room, and be refused only then."""

    def must(state: State, call: Call) -> bool:
        return not state.worker.slots or not is_full(state, _named_queue(state, call))

    return amended(refusal("add", FINAL, guard, when, need), choices={choice: "refused"}, required=must)


def _when_full(rule: Rule, value: str) -> Transition:
    full = refusal("add", rule, "queue full", lambda state, job: is_full(state, job.queue), "capacity")
    return amended(
        full, choices={"add_when_full": value}, blocks=value == "blocks", errors=full.errors * (rule is FULL)
    )


def _close(state: State, call: Call, target: str) -> State:
    return with_store(state, closed=state.store.closed | {_named_queue(state, call)})


def refusal(op: str, rule: Rule, guard: str, when: Guard, *needs: str) -> Transition:
    return Transition("job", op, "new", "new", rule, guard, when, errors=("refused",), needs=needs)


QUEUES = Feature(
    "Queues",
    rules=(ACCEPTED, DELAYED, FULL, BLOCKS, SHUT, FINAL, DUPLICATE),
    operations=(
        Operation("add", _new_job, ("makes_job", "makes_work"), ("job",), _OPTIONS),
        Operation("close_queue", in_any_status, ("changes_settings",), options=("queue",)),
    ),
    choices=_CHOICES,
    calls=(
        refusal("add", SHUT, "queue closed", lambda state, job: job.queue in state.store.closed, "close_queue"),
        _refusal_once_stopped(
            "add_after_context", "context cancelled", lambda state, _: state.worker.context_cancelled, "cancel_context"
        ),
        _refusal_once_stopped("add_after_stop", "stopped", lambda state, _: state.worker.status in STOPPED, "a stop"),
        _when_full(FULL, Usual("refused")),
        _when_full(BLOCKS, "blocks"),
        refusal("add", DUPLICATE, "ID taken", is_duplicate, "key"),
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
