"""Everything at once. Most faults that no one feature shows need only two or three, on one job or close in time."""

from collections.abc import Iterator
from itertools import product

from ....model import STAGES, Call, QueueSpec
from ...protocol.programs import Times
from .scenario import (
    ADVANCE,
    ALMOST,
    FIRST_PENDING,
    FIRST_RESTING,
    FIRST_RUNNING,
    LAST_PENDING,
    LAST_RESTING,
    LAST_RUNNING,
    NEW,
    NEWEST,
    TIMED_OUT,
    TWO_QUEUES,
    WORK_WAITS,
    Scenario,
    add,
    each,
    finish,
    reset,
    tune,
)

_JOBS = (FIRST_PENDING, LAST_PENDING, FIRST_RESTING, LAST_RESTING, NEWEST)
_RANKED = (QueueSpec("q1"), QueueSpec("q2", rank=1))
_COMMON = [
    *(finish(outcome, job) for outcome in ("ok", "ok", "error", "error") for job in (FIRST_RUNNING, LAST_RUNNING)),
    *(finish(outcome) for outcome in ("panic", "skip_retry", "revoke")),
    *(finish(outcome, TIMED_OUT) for outcome in ("ok", "error")),
    *each("start", "pause", "resume", "stop", "purge", *STAGES),
    *each(*WORK_WAITS, "wait_until_paused", "wait_until_stopped"),
    *tune(1, 2, 3),
    *(call for job in _JOBS for call in each("cancel", "run_now", "archive", "delete", job=job)),
    *(Call("wait_job", job=job) for job in (*_JOBS, FIRST_RUNNING)),
]
_TOPIC = [Call("publish", job=NEW), *each("subscribe", "unsubscribe")]


def all_features(times: Times) -> Iterator[Scenario]:
    """On a real clock these set no timer. What a crash does to anything but a plain queue is nowhere promised."""
    delay, own_clock = times.delay, times.margin is not None
    lengths = (0, delay, 2 * delay) if own_clock else (0,)
    fields = ("delay", "timeout", "retention", "max_retry", "key")
    values = product((0, *lengths[:2]), lengths, lengths, (0, 1, 2) if own_clock else (0,), (None, "k"))
    options = [dict(zip(fields, each, strict=True)) for each in values]
    clock = [ADVANCE, ADVANCE, ALMOST] * own_clock

    def medley(name: str, openings: list[Call], calls: list[Call], walks: int, *needs: str) -> Scenario:
        return Scenario(
            name, [[each] for each in openings], [*_COMMON, *clock, *calls], needs, jobs=6, random_walks=walks
        )

    adds = [add(**each) for each in options]
    yield medley("a medley", [reset(1), reset(2), reset(3)], [*adds, *[Call("crash")] * own_clock], 10)
    ranked = [add(**each, priority=priority) for each in options for priority in (1, 5)]
    openings = [reset(1, capacity=2), reset(2, priority=True), reset(2, capacity=1, auto_run=False)]
    yield medley("a medley with a topic", openings, [*ranked, *_TOPIC], 6, "capacity", "priority", "publish")
    spread = [add(**each, queue=queue.name) for each in options for queue in TWO_QUEUES]
    openings = [
        reset(1, queues=TWO_QUEUES, strategy="longest"),
        reset(2, queues=_RANKED, capacity=2),
        reset(1, queues=TWO_QUEUES, strategy="shortest"),
        reset(1, queues=TWO_QUEUES, strategy="round_robin"),
    ]
    purges = [Call("purge", queue=queue.name) for queue in TWO_QUEUES]
    yield medley("a medley of queues", openings, [*spread, *purges], 6, "queues")
