"""The scenes that tours walk: each a corner of the model, small enough to take every edge of.

A scene's calls name jobs by role, and `advance` by how far to go. The planner fills these in from the model's state.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..model import STAGES, Call, QueueSpec
from ..model.messages import Outcome
from .programs import Times

NEW, NEWEST = "new", "newest"
FIRST_RUNNING, LAST_RUNNING = "first running", "last running"
FIRST_PENDING, LAST_PENDING = "first pending", "last pending"
FIRST_RESTING, LAST_RESTING = "first resting", "last resting"
NEXT_DUE, ALMOST_DUE = "next due", "almost due"


@dataclass(frozen=True)
class Scene:
    name: str
    openings: list[list[Call]]
    """Each begins with a `reset`."""
    calls: list[Call] = field(default_factory=list[Call])
    needs: tuple[str, ...] = ()
    """The scene is walked if the target has any of these."""
    jobs: int = 0
    """No job is added while so many are alive."""
    waits: tuple[str, ...] = ()
    """Kept blocked throughout, so that every call is made with each of them blocked."""
    steps: int | None = None
    """For a scene too large to exhaust, how many steps of it to sample."""


def _reset(concurrency: int = 1, **fields: Any) -> Call:
    return Call("reset", concurrency=concurrency, **fields)


def _add(**fields: Any) -> Call:
    return Call("add", job=NEW, **fields)


def _finish(outcome: Outcome = "ok", job: str = FIRST_RUNNING) -> Call:
    return Call("finish", job=job, outcome=outcome)


def _tune(*limits: int) -> list[Call]:
    return [Call("tune", concurrency=limit) for limit in limits]


def _each(*ops: str, **fields: Any) -> list[Call]:
    return [Call(op, **fields) for op in ops]


_STATUS_OPS = ("start", "pause", "resume", "stop")
_JOB_OPS = ("cancel", "run_now", "archive", "delete")
_WORK_WAITS = ("wait", "wait_until_idle")
_WAITS = (*_WORK_WAITS, "wait_until_paused", "wait_until_stopped", "wait_job")
_ADVANCE = Call("advance", job=NEXT_DUE)
_CLOCK = [_ADVANCE, Call("advance", job=ALMOST_DUE)]
_TWO_QUEUES = (QueueSpec("q1"), QueueSpec("q2"))


def scenes(times: Times) -> Iterator[Scene]:
    yield from _worker_scenes()
    yield from _job_scenes(times.delay)
    yield from _queue_scenes(times.delay)
    yield from _topic_scenes()
    yield from _crash_scenes(times.delay)
    yield from _backlog_scenes(times)


def _worker_scenes() -> Iterator[Scene]:
    beginnings = [[_reset()], [_reset(auto_run=False)]]
    work = [_add(), _finish()]
    removals = [Call("cancel", job=FIRST_PENDING), Call("purge")]
    yield Scene("statuses", beginnings, [*work, *_each(*_STATUS_OPS), *removals], jobs=2, waits=_WAITS)
    yield Scene(
        "two slots",
        [[_reset(2)], [_reset(auto_run=False)]],
        [*work, *_each(*_STATUS_OPS), *_tune(1, 2)],
        jobs=3,
        waits=("wait",),
    )
    yield Scene(
        "staged calls", beginnings, [*work, *_each(*_STATUS_OPS, *STAGES), Call("purge")], tuple(STAGES), jobs=2
    )
    yield Scene(
        "limits", [[_reset(3)]], [*work, _finish(job=LAST_RUNNING), *_tune(1, 3, 4), Call("restart")], jobs=5, steps=120
    )
    yield Scene(
        "context",
        beginnings,
        [*work, *_each("pause", "start", "cancel_context")],
        ("cancel_context",),
        jobs=1,
        waits=("wait_until_stopped",),
    )


def _job_scenes(delay: float) -> Iterator[Scene]:
    outcomes: tuple[Outcome, ...] = ("ok", "error", "panic", "skip_retry", "revoke")
    endings = [_finish(outcome) for outcome in outcomes]
    everything = _add(delay=delay, max_retry=1, retention=delay)
    yield Scene(
        "lifecycle",
        [[_reset()]],
        [_add(), everything, *endings[:2], *_each(*_JOB_OPS, job=NEWEST), *_each("purge", "pause", "resume"), _ADVANCE],
        jobs=1,
        waits=(*_WORK_WAITS, "wait_job"),
    )
    yield Scene(
        "outcomes",
        [[_reset()]],
        [_add(), _add(max_retry=2, retention=2 * delay), *endings, Call("run_now", job=NEWEST), *_CLOCK],
        jobs=1,
        waits=("wait_job",),
    )
    yield Scene(
        "timers through a stop",
        [[_reset(), everything]],
        [*endings[:2], *_each("stop", "start", "restart"), *_CLOCK],
        ("delay", "max_retry"),
    )
    behind = [_add(), _add()]
    yield Scene("a job that waits its turn", [[_reset(), *behind]], _each(*_JOB_OPS, job=NEWEST), _JOB_OPS)
    yield Scene(
        "rejoining",
        [
            [_reset(), _add(), _add(), _add(delay=delay), _add()],
            [_reset(), _add(max_retry=1), *behind, _finish("error")],
            [_reset(), _add(), *behind, _finish("error")],
            [_reset(), _add(retention=delay), *behind, _finish()],
        ],
        [_finish(), _ADVANCE, Call("run_now", job=FIRST_RESTING)],
        ("delay", "max_retry", "run_now"),
    )
    yield Scene(
        "removing from a line",
        [[_reset(), _add(), *behind, _add()]],
        [
            _finish(),
            *(Call(op, job=job) for op in ("cancel", "archive", "delete") for job in (FIRST_PENDING, LAST_PENDING)),
        ],
        ("cancel", "archive", "delete"),
        waits=("wait_job",),
        steps=40,
    )
    yield Scene(
        "timeouts",
        [[_reset()]],
        [_add(timeout=delay), _add(timeout=delay, max_retry=1), _finish(job=NEWEST), _finish("error"), *_CLOCK],
        ("timeout",),
        jobs=1,
        waits=("wait", "wait_job"),
    )
    yield Scene(
        "timeouts in a line",
        [[_reset(), _add(timeout=delay, max_retry=1), _add(timeout=2 * delay), _add()]],
        [_finish(), Call("pause"), *_CLOCK],
        ("timeout",),
        steps=40,
    )


def _queue_scenes(delay: float) -> Iterator[Scene]:
    ranked = [_add(priority=priority) for priority in (1, 2, 9)]
    yield Scene(
        "priorities",
        [[_reset(priority=True), _add(priority=5)]],
        [*ranked, _finish(), Call("cancel", job=FIRST_PENDING)],
        ("priority",),
        jobs=6,
        steps=80,
    )
    yield Scene(
        "priorities that outlive a timer",
        [
            [
                _reset(priority=True),
                _add(priority=priority, max_retry=1),
                *ranked[1:],
                _finish("error"),
                _add(priority=3),
            ]
            for priority in (1, 5)
        ]
        + [[_reset(priority=True), *ranked, _add(priority=priority, delay=delay)] for priority in (1, 5)],
        [_ADVANCE, Call("run_now", job=FIRST_RESTING)],
        ("priority",),
    )
    queues = (QueueSpec("q1"), QueueSpec("q2", rank=2), QueueSpec("q3", rank=1), QueueSpec("q4", rank=2))
    adds = [_add(queue=queue.name) for queue in queues]
    for strategy in ("rank", "round_robin", "longest", "shortest"):
        opening = [_reset(queues=queues, strategy=strategy), *adds[:2], *adds[::-1]]
        yield Scene(f"strategy {strategy}", [opening], [*adds, _finish()], ("queues",), jobs=8, steps=30)
    yield Scene(
        "refusals",
        [[_reset(capacity=2)]],
        [_add(), _add(key="k"), _finish(), Call("close_queue"), Call("cancel", job=FIRST_PENDING)],
        ("capacity", "key", "close_queue"),
        jobs=4,
    )
    yield Scene(
        "keys",
        [[_reset(), _add(), _add(key="k", delay=delay)], [_reset(), _add(key="k"), _add(), _finish("error")]],
        [
            _add(key="k"),
            _add(key="m", delay=delay),
            _finish(),
            _ADVANCE,
            Call("run_now", job=FIRST_RESTING),
            Call("purge"),
        ],
        ("key",),
        jobs=4,
        steps=50,
    )
    yield Scene(
        "two queues",
        [[_reset(queues=_TWO_QUEUES, capacity=2), _add(queue="q2", max_retry=1)]],
        [
            *(_add(queue=queue.name, **fields) for queue in _TWO_QUEUES for fields in ({"key": "k"}, {"delay": delay})),
            *_each("purge", "close_queue", queue="q2"),
            *_each("purge", "close_queue"),
            _finish("error"),
            _ADVANCE,
        ],
        ("queues",),
        jobs=5,
        waits=_WORK_WAITS,
        steps=100,
    )


def _topic_scenes() -> Iterator[Scene]:
    publish = Call("publish", job=NEW)
    yield Scene(
        "a topic",
        [[_reset(capacity=1)]],
        [publish, _finish(), *_each("subscribe", "unsubscribe", "close_topic")],
        ("publish",),
        jobs=3,
        waits=_WORK_WAITS,
    )
    membership = ("subscribe", "unsubscribe")
    yield Scene(
        "two subscribers",
        [[_reset(workers=2, capacity=3), Call("subscribe"), Call("subscribe", worker=1), publish, publish]],
        [
            *(publish, _add(), _finish(), _finish("error", LAST_RUNNING), Call("purge")),
            *_each(*membership),
            *_each(*membership, "pause", "resume", worker=1),
        ],
        ("publish",),
        jobs=8,
        waits=("wait",),
        steps=80,
    )


def _crash_scenes(delay: float) -> Iterator[Scene]:
    crash = Call("crash")
    yield Scene(
        "a crash",
        [[_reset()]],
        [_add(), _add(max_retry=1), _finish("error"), crash, *_each("pause", "resume"), _ADVANCE],
        ("crash",),
        jobs=1,
    )
    yield Scene(
        "a crash among other jobs",
        [[_reset(2), _add(max_retry=1, retention=delay), _add(max_retry=2), _add(), _add(delay=delay)]],
        [_finish(), crash, *_tune(1), Call("stop"), _ADVANCE],
        ("crash",),
        steps=40,
    )


def _backlog_scenes(times: Times) -> Iterator[Scene]:
    """Lines that outgrow a buffer or a batch, one that wraps round a ring, and many slots and timers at once."""
    halted = [_reset(2), Call("pause"), *[_add()] * 36, Call("resume"), _finish(), Call("pause"), _finish(), _finish()]
    creeping = [_reset(), *[_add(), _add(), _add(), _finish(), _finish()] * 18]
    wide = [_reset(9), *[_add()] * 11]
    purged = [_reset(), *[_add()] * 36, Call("purge")]
    yield Scene("backlogs", [halted, creeping, wide, purged, [_reset(), *[_add()] * 135]], waits=("wait",))
    if times.margin is not None:
        timers = [_add(delay=hours * times.delay) for hours in (4, 2, 6, 1, 5, 3, 7)]
        cancels = [Call("cancel", job=FIRST_RESTING), Call("run_now", job=LAST_RESTING)]
        yield Scene("many timers", [[_reset(2), *timers]], [_ADVANCE, _finish(), *cancels], ("delay",), steps=30)
