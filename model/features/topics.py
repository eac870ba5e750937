"""The topic, which gives each subscribed worker a job of its own for every payload."""

from collections.abc import Mapping

from ..core.messages import Call
from ..core.operations import Feature, Operation, Targets, in_any_status
from ..core.state import TOPIC, Job, State, move, nodes, with_node, with_store, with_worker
from ..core.transitions import ANY, VARMQ, Rule, Transition
from .queues import accept, is_full, refusal

DELIVERS = Rule("publish.reaches-subscribers", "each payload must run once on each subscribed worker", VARMQ)
REFUSED = Rule(
    "publish.refused", "publish must be refused if the topic is closed, has no subscriber, or has a full one", VARMQ
)
LEAVES = Rule("unsubscribe.drops-unread", "unsubscribing drops the worker's unread payloads, which never run", VARMQ)

_USED = ("subscribe", "publish")


def copy_name(payload: str, worker: int) -> str:
    return f"{payload}@{worker}"


def payload_of(job: str) -> str:
    """The name that `add` or `publish` was given for this job."""
    payload, at, worker = job.rpartition("@")
    return payload if at and worker.isdecimal() and len(worker) < 3 else job


def worker_of(job: str) -> int:
    """The worker whose job this is."""
    return int(job[len(payload_of(job)) + 1 :] or 0)


def renamed(job: str, names: Mapping[str, str]) -> str:
    """The same worker's job, under the other name of its payload."""
    payload = payload_of(job)
    return names.get(payload, payload) + job[len(payload) :]


def _deliver(state: State, call: Call, target: str) -> State:
    for index, node in enumerate(nodes(state)):
        if node.worker.subscribed:
            job = Job(copy_name(call.job, index), queue=TOPIC, serial=node.store.submitted)
            state = with_node(state, index, accept(node, job, target))
    return state


def _subscribers(state: State) -> list[State]:
    return [node for node in nodes(state) if node.worker.subscribed]


def _has_a_full_subscriber(state: State, call: Call) -> bool:
    return any(is_full(node, TOPIC) for node in _subscribers(state))


def _unread(state: State, call: Call) -> Targets:
    return ((ANY, call), *((job.state, job) for job in state.store.pending if job.queue == TOPIC and not job.holder))


def _close(state: State, call: Call, target: str) -> State:
    return with_store(state, closed=state.store.closed | {TOPIC})


def _subscription(op: str, rule: Rule, subscribed: bool) -> Transition:
    return Transition(
        None, op, ANY, ANY, rule, effect=lambda state, call, _: with_worker(state, subscribed=subscribed), needs=_USED
    )


TOPICS = Feature(
    "Topics",
    rules=(DELIVERS, REFUSED, LEAVES),
    operations=(
        Operation("publish", lambda state, call: (("new", call),), ("makes_job", "makes_work"), ("job",)),
        Operation("subscribe", in_any_status, options=("worker",)),
        Operation("unsubscribe", _unread, options=("worker",)),
        Operation("close_topic", in_any_status),
    ),
    calls=(
        refusal("publish", REFUSED, "topic closed", lambda state, _: TOPIC in state.store.closed, "close_topic"),
        refusal("publish", REFUSED, "no subscriber", lambda state, _: not _subscribers(state)),
        refusal("publish", REFUSED, "a subscriber is full", _has_a_full_subscriber, "subscribe", "capacity"),
        Transition("job", "publish", "new", "pending", DELIVERS, effect=_deliver, needs=_USED),
        _subscription("subscribe", DELIVERS, subscribed=True),
        _subscription("unsubscribe", LEAVES, subscribed=False),
        Transition("job", "unsubscribe", "pending", "deleted", LEAVES, effect=move, needs=_USED),
        Transition(None, "close_topic", ANY, ANY, REFUSED, effect=_close, needs=_USED),
    ),
)
