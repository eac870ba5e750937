"""What callers may do in an exploration. All features at once are too many states, so each scene mixes a few."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from ..core.messages import Call, Outcome, QueueSpec, Strategy
from ..tables import STAGES

TICK = 60.0
"""The length of every timer, and of every `advance`."""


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

    def within(self, bounds: Bounds) -> Bounds:
        return replace(bounds, jobs=min(bounds.jobs, bounds.side_jobs)) if self.is_side else bounds


_HALTS = ("pause", "resume")
_STATUS_WAITS = ("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped")
_RETRIED = Call("add", max_retry=1)
_DELAYED = Call("add", delay=TICK)
_LONG_LIVED = Call("add", delay=TICK, max_retry=1, retention=TICK)
_OK_OR_ERROR: tuple[Outcome, ...] = ("ok", "error")
_NO_OVERTAKING = {"scheduled_rejoins": "back", "retry_rejoins": "back"}  # As in every profile that fixes them.
_QUEUES = (QueueSpec("low"), QueueSpec("high", rank=1))

SCENES = {
    scene.name: scene
    for scene in (
        ExploreConfig(
            "worker",
            ("start", *_HALTS, "stop", "tune", *_STATUS_WAITS, *STAGES),
            resets=(Call("reset", auto_run=False),),
        ),
        ExploreConfig("retries", (*_HALTS, "wait"), (_RETRIED,), _OK_OR_ERROR, choices=_NO_OVERTAKING),
        ExploreConfig("batches", (*_HALTS, "tune", "wait"), choices={"prefetch": "on"}),
        ExploreConfig("batch-cancelling", (*_HALTS, "cancel", "purge"), choices={"prefetch": "on"}, is_side=True),
        ExploreConfig("context", ("start", *_HALTS, "cancel_context", "restart"), is_side=True),
        ExploreConfig("cancelling", (*_HALTS, "cancel", "purge", "wait"), (Call("add"), _DELAYED), is_side=True),
        ExploreConfig(
            "job-waits",
            ("cancel", "purge", "wait_job"),
            (_LONG_LIVED,),
            _OK_OR_ERROR,
            choices=_NO_OVERTAKING,
            is_side=True,
        ),
        ExploreConfig("admin", ("run_now", "archive", "delete"), (_LONG_LIVED,), _OK_OR_ERROR, is_side=True),
        ExploreConfig(
            "lagging",
            (*_HALTS, "tune"),
            (Call("add", retention=TICK),),
            choices={"new_limit": "at_next_fetch", "expiry": "lazily"},
            is_side=True,
        ),
        ExploreConfig("outcomes", (), (Call("add", max_retry=1, timeout=TICK),), get_args(Outcome), is_side=True),
        ExploreConfig("crashes", (*_HALTS, "crash", "wait"), (_RETRIED,), is_side=True),
        ExploreConfig(
            "refusals",
            (*_HALTS, "close_queue"),
            (Call("add", priority=1), Call("add", priority=2, key="k")),
            resets=(Call("reset", capacity=2), Call("reset", capacity=1)),
            is_side=True,
        ),
        ExploreConfig(
            "strategies",
            (),
            tuple(Call("add", queue=queue.name) for queue in _QUEUES),
            resets=tuple(Call("reset", queues=_QUEUES, strategy=strategy) for strategy in get_args(Strategy)),
        ),
        ExploreConfig(
            "topics",
            ("subscribe", "unsubscribe", "publish", "close_topic", "wait"),
            resets=(Call("reset", workers=2, capacity=1),),
            is_side=True,
        ),
    )
}
