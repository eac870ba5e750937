"""What callers may do in an exploration. All features at once are too many states, so each scene mixes a few."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from ..core.choices import Choices
from ..core.messages import Call, Hello, Outcome, QueueSpec, Strategy
from ..profiles import profile
from ..tables import CHOICES, OPERATIONS, OPS, STAGES

TICK = 60.0
"""The length of every timer, and of every `advance`."""

_HELLO = Hello("explorer", tuple(OPERATIONS), retry_delay=TICK, lease=TICK)

_STOPS = ("backlog_at_stop", "add_after_stop", "start_while_stopping", "stop_before_start", "needless_stop")
_CONTEXT = ("backlog_at_context_end", "add_after_context", "wait_job_after_cancel")
_PAUSES = ("calls_when_stopped", "pause_before_start", "start_while_stopping")
_CANCELS = ("cancel_when_active", "retry_after_cancel", "success_after_cancel", "wait_job_after_cancel")
_CANCELLED = ("cancel_takes_effect", "cancelled_job", "cancelled_counted")
_DESIGNS = {
    *_STOPS,
    *_CONTEXT,
    *_PAUSES,
    *_CANCELS,
    *_CANCELLED,
    "start_after_stop",
    "timeout_effect",
    "succeeded",
    "crashed_too_often",
}
"""Choices that multiply the states of a scene. They have their first values, except in the scenes that vary them."""
LASTING = ("backlog_at_stop", "backlog_at_context_end", "cancel_when_active", *_CANCELLED, "crashed_too_often")
"""Choices that leave traces in the state which make sense under one value only. Each is made once, at the start."""


class Bounds(Struct, frozen=True):
    jobs: int = 4
    """Jobs that exist at once. Any number may come and go."""
    slots: int = 2
    blocked: int = 1
    retries: int = 1
    side_jobs: int = 2
    """`jobs`, in the side scenes, whose jobs differ in so many ways that each more costs ten times the states."""


@dataclass(frozen=True)
class ExploreConfig:
    name: str
    ops: tuple[str, ...]
    """The calls that may be made in any state, besides `add`, `finish` and `advance`."""
    adds: tuple[Call, ...] = (Call("add"),)
    """The kinds of job. Each has as many retries as the bounds allow, if it has any."""
    outcomes: tuple[Outcome, ...] = ("ok",)
    resets: tuple[Call, ...] = (Call("reset"),)
    choices: Mapping[str, str] = field(default_factory=dict[str, str])
    """Fixed over the profile's."""
    is_side: bool = False
    most_jobs: int = 100
    varies: tuple[str, ...] = ()
    """Which of `_DESIGNS` it leaves to the profile."""
    hello: Hello = _HELLO
    overlapping: tuple[str, ...] = ()
    """Ops that are open for a while, as the waits are, instead of acting in one step."""

    def choices_under(self, name: str) -> Choices:
        usual = {choice: CHOICES[choice].values[0] for choice in _DESIGNS if choice not in self.varies}
        return profile(name, {**usual, **self.choices})

    def within(self, bounds: Bounds) -> Bounds:
        return replace(bounds, jobs=min(bounds.jobs, bounds.side_jobs, self.most_jobs)) if self.is_side else bounds


_HALTS = ("pause", "resume")
_STATUS_WAITS = ("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped")
_RETRIED = Call("add", max_retry=1)
_DELAYED = Call("add", delay=TICK)
_LONG_LIVED = Call("add", delay=TICK, max_retry=1, retention=TICK)
_OK_OR_ERROR: tuple[Outcome, ...] = ("ok", "error")
_NO_OVERTAKING = {"scheduled_rejoins": "back", "retry_rejoins": "back"}  # As in every profile that fixes them.
_QUEUES = (QueueSpec("low"), QueueSpec("high", rank=1))

_UNSTARTED = (Call("reset", auto_run=False),)
_BATCHED = {"prefetch": "on"}


def _side(name: str, ops: tuple[str, ...], *jobs: Any, **details: Any) -> ExploreConfig:
    return ExploreConfig(name, ops, *jobs, is_side=True, **details)


_MIXES = (
    ExploreConfig("worker", ("start", *_HALTS, "stop", "tune", *_STATUS_WAITS, *STAGES), resets=_UNSTARTED),
    ExploreConfig("retries", (*_HALTS, "wait"), (_RETRIED,), _OK_OR_ERROR, choices=_NO_OVERTAKING),
    ExploreConfig("batches", (*_HALTS, "tune", "wait"), choices=_BATCHED),
    ExploreConfig(
        "strategies",
        (),
        tuple(Call("add", queue=queue.name) for queue in _QUEUES),
        resets=tuple(Call("reset", queues=_QUEUES, strategy=strategy) for strategy in get_args(Strategy)),
    ),
    _side("batch-cancelling", (*_HALTS, "cancel", "purge"), choices=_BATCHED, varies=("cancelled_counted",)),
    _side("context", ("start", *_HALTS, "cancel_context", "restart")),
    _side("context-designs", ("cancel_context", "wait_job"), varies=_CONTEXT),
    _side("stops", ("start", "stop", "wait", "restart"), resets=_UNSTARTED, varies=(*_STOPS, "start_after_stop")),
    _side("pauses-and-stops", ("start", *_HALTS, "stop", "pause_and_wait"), resets=_UNSTARTED, varies=_PAUSES),
    _side(
        "dropping",
        ("start", "stop", "cancel_context"),
        choices={"backlog_at_stop": "dropped", "backlog_at_context_end": "dropped", "start_while_stopping": "waits"},
        overlapping=("start",),
    ),
    _side(
        "blocking-adds",
        ("start", "stop", "tune"),
        choices={"add_when_full": "blocks", "backlog": "none", "new_limit": "lazily", "add_after_stop": "refused"},
        overlapping=("add",),
    ),
    _side(
        "reserving",
        (*_HALTS, "purge", "stop", "start"),
        (Call("add"), _DELAYED),
        hello=replace(_HELLO, reserves=1),
        overlapping=("pause", "purge"),
    ),
    _side("cancelling", (*_HALTS, "cancel", "purge", "wait"), (Call("add"), _DELAYED), varies=_CANCELLED),
    _side(
        "interrupting",
        ("cancel", "crash"),
        (Call("add", max_retry=1, timeout=TICK),),
        ("ok", "error", "panic"),
        choices={**_NO_OVERTAKING, "requeue_spends_retry": "no"},
        varies=(*_CANCELS, "cancel_takes_effect", "cancelled_job"),
        most_jobs=1,
    ),
    _side(
        "job-waits",
        ("cancel", "purge", "wait_job"),
        (_LONG_LIVED,),
        _OK_OR_ERROR,
        choices=_NO_OVERTAKING,
        varies=("cancelled_counted",),
    ),
    _side("admin", ("run_now", "archive", "delete"), (_LONG_LIVED,), _OK_OR_ERROR),
    _side(
        "keys",
        ("run_now", "delete"),
        (Call("add", key="k"),),
        _OK_OR_ERROR,
        choices={"key_held": "unless_archived"},
        varies=("run_now_duplicate",),
    ),
    _side(
        "lagging",
        (*_HALTS, "tune"),
        (Call("add", retention=TICK),),
        choices={"new_limit": "at_next_fetch", "expiry": "lazily"},
    ),
    _side(
        "outcomes",
        (),
        (Call("add", max_retry=1, timeout=TICK),),
        get_args(Outcome),
        varies=("timeout_effect", "succeeded"),
    ),
    _side("crashes", (*_HALTS, "crash", "wait"), (_RETRIED,)),
    _side(
        "recoveries", ("crash",), (_RETRIED,), hello=replace(_HELLO, max_recoveries=1), varies=("crashed_too_often",)
    ),
    _side(
        "refusals",
        (*_HALTS, "close_queue"),
        (Call("add", priority=1), Call("add", priority=2, key="k")),
        resets=(Call("reset", capacity=2), Call("reset", capacity=1)),
    ),
    _side(
        "topics",
        ("subscribe", "unsubscribe", "publish", "close_topic", "wait"),
        resets=(Call("reset", workers=2, capacity=1),),
    ),
)

_UNMIXED = sorted(OPS - {"add", "finish", "advance", "observe", *(op for scene in _MIXES for op in scene.ops)})
"""An op that no scene names gets one of its own, in which it meets a job in every state."""

SCENES = {
    scene.name: scene
    for scene in (*_MIXES, *(_side(op, (op, *_HALTS), (_LONG_LIVED,), _OK_OR_ERROR) for op in _UNMIXED))
}
