"""Corners of the model, each small enough that tours can take every edge of it, or a fair sample."""

from collections.abc import Iterator

from ....model import STAGES, Call, QueueSpec
from ....model.core.messages import Outcome
from .scenario import (
    ADVANCE,
    ALMOST,
    FIRST_PENDING,
    FIRST_RESTING,
    LAST_PENDING,
    LAST_RUNNING,
    NEW,
    NEWEST,
    TWO_QUEUES,
    WORK_WAITS,
    Scenario,
    add,
    each,
    finish,
    reset,
    tune,
)

_STATUS_OPS = ("start", "pause", "resume", "stop")
_JOB_OPS = ("cancel", "run_now", "archive", "delete")
_WAITS = (*WORK_WAITS, "wait_until_paused", "wait_until_stopped", "wait_job")
_CLOCK = [ADVANCE, ALMOST]


def transition_tours(delay: float) -> Iterator[Scenario]:
    yield from _worker_scenarios()
    yield from _job_scenarios(delay)
    yield from _queue_scenarios(delay)
    yield from _topic_scenarios()
    yield from _crash_scenarios(delay)


def _worker_scenarios() -> Iterator[Scenario]:
    beginnings = [[reset()], [reset(auto_run=False)]]
    work = [add(), finish()]
    removals = [Call("cancel", job=FIRST_PENDING), Call("purge")]
    yield Scenario("statuses", beginnings, [*work, *each(*_STATUS_OPS), *removals], jobs=2, waits=_WAITS)
    yield Scenario(
        "two slots",
        [[reset(2)], [reset(auto_run=False)]],
        [*work, *each(*_STATUS_OPS), *tune(1, 2)],
        jobs=3,
        waits=("wait",),
    )
    yield Scenario(
        "staged calls", beginnings, [*work, *each(*_STATUS_OPS, *STAGES), Call("purge")], tuple(STAGES), jobs=2
    )
    yield Scenario(
        "limits", [[reset(3)]], [*work, finish(job=LAST_RUNNING), *tune(1, 3, 4), Call("restart")], jobs=5, steps=80
    )
    yield Scenario(
        "context",
        beginnings,
        [*work, *each("pause", "start", "cancel_context")],
        ("cancel_context",),
        jobs=1,
        waits=("wait_until_stopped",),
    )


def _job_scenarios(delay: float) -> Iterator[Scenario]:
    outcomes: tuple[Outcome, ...] = ("ok", "error", "panic", "skip_retry", "revoke")
    endings = [finish(outcome) for outcome in outcomes]
    everything = add(delay=delay, max_retry=1, retention=delay)
    yield Scenario(
        "lifecycle",
        [[reset()]],
        [add(), everything, *endings[:2], *each(*_JOB_OPS, job=NEWEST), *each("purge", "pause", "resume"), ADVANCE],
        jobs=1,
        waits=(*WORK_WAITS, "wait_job"),
    )
    yield Scenario(
        "outcomes",
        [[reset(2)]],
        [add(), add(max_retry=2, retention=2 * delay), *endings, Call("run_now", job=NEWEST), *_CLOCK],
        jobs=1,
        waits=("wait_job",),
    )
    yield Scenario(
        "timers through a stop",
        [[reset(2), everything]],
        [*endings[:2], *each("stop", "start", "restart"), *_CLOCK],
        ("delay", "max_retry"),
        steps=70,
    )
    behind = [add(), add()]
    yield Scenario("a job that waits its turn", [[reset(), *behind]], each(*_JOB_OPS, job=NEWEST), _JOB_OPS)
    yield Scenario(
        "rejoining",
        [
            [reset(), add(), add(), add(delay=delay), add()],
            [reset(), add(max_retry=1), *behind, finish("error")],
            [reset(), add(), *behind, finish("error")],
            [reset(), add(retention=delay), *behind, finish()],
        ],
        [finish(), ADVANCE, Call("run_now", job=FIRST_RESTING)],
        ("delay", "max_retry", "run_now"),
        steps=40,
    )
    yield Scenario(
        "removing from a line",
        [[reset(), add(), *behind, add()]],
        [
            finish(),
            *(Call(op, job=job) for op in ("cancel", "archive", "delete") for job in (FIRST_PENDING, LAST_PENDING)),
        ],
        ("cancel", "archive", "delete"),
        waits=("wait_job",),
        steps=24,
    )
    yield Scenario(
        "timeouts",
        [[reset(2)]],
        [add(timeout=delay), add(timeout=delay, max_retry=1), finish(job=NEWEST), finish("error"), *_CLOCK],
        ("timeout",),
        jobs=1,
        waits=("wait", "wait_job"),
    )
    yield Scenario(
        "timeouts in a line",
        [[reset(), add(timeout=delay, max_retry=1), add(timeout=2 * delay), add()]],
        [finish(), Call("pause"), *_CLOCK],
        ("timeout",),
        steps=24,
    )


def _queue_scenarios(delay: float) -> Iterator[Scenario]:
    ranked = [add(priority=priority) for priority in (1, 2, 9)]
    yield Scenario(
        "priorities",
        [[reset(priority=True), add(priority=5)]],
        [*ranked, finish(), Call("cancel", job=FIRST_PENDING)],
        ("priority",),
        jobs=6,
        steps=40,
    )
    yield Scenario(
        "priorities that outlive a timer",
        [
            [
                reset(priority=True),
                add(priority=priority, max_retry=1),
                *ranked[1:],
                finish("error"),
                add(priority=3),
            ]
            for priority in (1, 5)
        ]
        + [[reset(priority=True), *ranked, add(priority=priority, delay=delay)] for priority in (1, 5)],
        [ADVANCE, Call("run_now", job=FIRST_RESTING)],
        ("priority",),
    )
    queues = (QueueSpec("q1"), QueueSpec("q2", rank=2), QueueSpec("q3", rank=1), QueueSpec("q4", rank=2))
    adds = [add(queue=queue.name) for queue in queues]
    for strategy in ("rank", "round_robin", "longest", "shortest"):
        opening = [reset(queues=queues, strategy=strategy), *adds[:2], *adds[::-1]]
        yield Scenario(f"strategy {strategy}", [opening], [*adds, finish()], ("queues",), jobs=8, steps=20)
        backlog = [*adds, *adds[1:], *adds[2:], adds[3]]
        opening = [reset(3, queues=queues, strategy=strategy), Call("pause"), *backlog, Call("resume")]
        yield Scenario(f"strategy {strategy}, for several slots at once", [opening], needs=("queues",))
    yield Scenario(
        "refusals",
        [[reset(capacity=2)]],
        [add(), finish(), Call("close_queue"), Call("cancel", job=FIRST_PENDING)],
        ("capacity", "close_queue"),
        jobs=4,
    )
    yield Scenario("a key that is taken", [[reset(), add()]], [add(key="k")], ("key",), jobs=3)
    yield Scenario(
        "keys",
        [[reset(), add(), add(key="k"), add(key="m", delay=delay)], [reset(), add(key="k"), add(), finish("error")]],
        [
            add(key="k"),
            add(key="m", delay=delay),
            finish(),
            ADVANCE,
            Call("run_now", job=FIRST_RESTING),
            Call("purge"),
        ],
        ("key",),
        jobs=4,
        steps=40,
    )
    yield Scenario(
        "two queues",
        [[reset(queues=TWO_QUEUES, capacity=2), add(queue="q2", max_retry=1)]],
        [
            *(add(queue=queue.name, **fields) for queue in TWO_QUEUES for fields in ({"key": "k"}, {"delay": delay})),
            *each("purge", "close_queue", queue="q2"),
            *each("purge", "close_queue"),
            finish("error"),
            ADVANCE,
        ],
        ("queues",),
        jobs=5,
        waits=WORK_WAITS,
        steps=40,
    )


def _topic_scenarios() -> Iterator[Scenario]:
    publish = Call("publish", job=NEW)
    yield Scenario(
        "a topic",
        [[reset(capacity=1)]],
        [publish, finish(), *each("subscribe", "unsubscribe", "close_topic")],
        ("publish",),
        jobs=3,
        waits=WORK_WAITS,
    )
    membership = ("subscribe", "unsubscribe")
    yield Scenario(
        "two subscribers",
        [[reset(workers=2, capacity=3), Call("subscribe"), Call("subscribe", worker=1), publish, publish]],
        [
            *(publish, add(), finish(), finish("error", LAST_RUNNING), Call("purge")),
            *each(*membership),
            *each(*membership, "pause", "resume", worker=1),
        ],
        ("publish",),
        jobs=8,
        waits=("wait",),
        steps=48,
    )


def _crash_scenarios(delay: float) -> Iterator[Scenario]:
    crash = Call("crash")
    yield Scenario(
        "a crash",
        [[reset()]],
        [add(), add(max_retry=1), finish("error"), crash, ADVANCE],
        ("crash",),
        jobs=1,
    )
    yield Scenario(
        "a crash among other jobs",
        [[reset(2), add(max_retry=1, retention=delay), add(max_retry=2), add(), add(delay=delay)]],
        [finish(), crash, *tune(1), Call("stop"), ADVANCE],
        ("crash",),
        steps=40,
    )
