"""The topic, which gives each subscribed worker a job of its own for every payload."""

from collections.abc import Mapping

from msgspec.structs import replace

from ..core.messages import Call
from ..core.state import TOPIC, Job, State, move, with_worker, workers
from ..core.transitions import ANY, VARMQ, Feature, Guard, Rule, Subjects, Transition, whatever_the_status
from .queues import accept, is_full

DELIVERS = Rule("publish.reaches-subscribers", "each payload must run once on each worker then subscribed", VARMQ)
REFUSED = Rule("publish.refused", "publish must be refused when closed, unheard, or a subscriber is full", VARMQ)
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
    for index, worker in enumerate(workers(state)):
        if worker.subscribed:
            job = Job(copy_name(call.job, index), queue=TOPIC, serial=worker.submitted)
            state = with_worker(state, index, accept(worker, job, target))
    return state


def _unread(state: State, call: Call) -> Subjects:
    return ((ANY, call), *((job.state, job) for job in state.pending if job.queue == TOPIC and not job.holder))


def _close(state: State, call: Call, target: str) -> State:
    return replace(state, closed=state.closed | {TOPIC})


def _subscription(op: str, rule: Rule, subscribed: bool) -> Transition:
    return Transition(
        None, op, ANY, ANY, rule, effect=lambda state, call, _: replace(state, subscribed=subscribed), needs=_USED
    )


def _refusal(guard: str, when: Guard, needs: tuple[str, ...] = ()) -> Transition:
    return Transition("job", "publish", "new", "new", REFUSED, guard, when, errors=("refused",), needs=needs)


TOPICS = Feature(
    "Topics",
    rules=(DELIVERS, REFUSED, LEAVES),
    calls=(
        _refusal("topic closed", lambda state, _: TOPIC in state.closed, ("close_topic",)),
        _refusal("no subscriber", lambda state, _: not any(worker.subscribed for worker in workers(state))),
        _refusal(
            "a subscriber is full",
            lambda state, _: any(worker.subscribed and is_full(worker, TOPIC) for worker in workers(state)),
            ("subscribe", "capacity"),
        ),
        Transition("job", "publish", "new", "pending", DELIVERS, effect=_deliver, needs=_USED),
        _subscription("subscribe", DELIVERS, subscribed=True),
        _subscription("unsubscribe", LEAVES, subscribed=False),
        Transition("job", "unsubscribe", "pending", "deleted", LEAVES, effect=move, needs=_USED),
        Transition(None, "close_topic", ANY, ANY, REFUSED, effect=_close, needs=_USED),
    ),
    acts={
        "publish": lambda state, call: (("new", call),),
        "subscribe": whatever_the_status,
        "unsubscribe": _unread,
        "close_topic": whatever_the_status,
    },
)
