"""More of one thing than a corner of the model holds: enough to outgrow a buffer, a batch, a ring, a heap or a pool."""

from collections.abc import Iterator

from ....model import Call
from ...protocol.programs import Times
from .scenario import (
    ADVANCE,
    FIRST_PENDING,
    FIRST_RESTING,
    LAST_PENDING,
    LAST_RESTING,
    LAST_RUNNING,
    NEW,
    Scenario,
    add,
    each,
    finish,
    reset,
    tune,
)


def large_backlogs(times: Times) -> Iterator[Scenario]:
    yield from _backlogs()
    yield from _batches()
    if times.margin is not None:  # On a real clock these would take too long.
        yield from _timers(times.delay)


def _backlogs() -> Iterator[Scenario]:
    halted = [reset(2), Call("pause"), *[add()] * 36, Call("resume"), finish(), Call("pause"), finish(), finish()]
    creeping = [reset(), *[add(), add(), add(), finish(), finish()] * 18]
    purged = [reset(), *[add()] * 36, Call("purge")]
    yield Scenario("backlogs", [halted, creeping, purged, [reset(), *[add()] * 70]], waits=("wait",))
    yield Scenario("long backlogs", [[reset(2), *[add()] * 20], [reset(), *[add()] * 270]], unbatched=True)
    yield Scenario("many slots", [[reset(9), *[add()] * 20, *tune(17)]], waits=("wait",))

    shuffled = [add(priority=1 + 4 * place * place % 11 % 9) for place in range(8)]
    removals = [Call("cancel", job=job) for job in (LAST_PENDING, FIRST_PENDING)]
    heap = [reset(priority=True), *shuffled, finish(), *removals, finish(), *reversed(shuffled), *removals]
    ties = [reset(priority=True), *[add(priority=1)] * 4, finish()]
    yield Scenario("a deep heap", [heap, ties], needs=("priority",))


def _batches() -> Iterator[Scenario]:
    """Jobs that a slot may have in hand, if it takes several at once."""
    removals = [Call("cancel", job=job) for job in (LAST_PENDING, FIRST_PENDING)]
    two_in_hand = [reset(2), *[add()] * 5, finish(), *[add(max_retry=1)] * 3, finish(), add()]
    endings = [[Call("pause")], [*removals[:1] * 3, Call("pause")], [*tune(1), finish(), finish(), Call("purge")]]
    rerun = [reset(), add(), add(), add(max_retry=1), add(), finish(), finish(), finish("error"), ADVANCE, removals[0]]
    yield Scenario("jobs in hand", [*([*two_in_hand, *ending] for ending in endings), rerun])
    batched = [reset(2), Call("pause"), *[add()] * 6, Call("resume")]
    yield Scenario(
        "a backlog that slots share",
        [batched],
        [add(), finish(), finish("error", LAST_RUNNING), *removals, *each("pause", "resume", "purge"), *tune(1, 3)],
        jobs=8,
        waits=("wait",),
        steps=24,
    )
    publish, openings = Call("publish", job=NEW), list[list[Call]]()
    for worker in (1, 0):  # Worker 1 has no other source, and so may take payloads in batches.
        joins, leaves = each("subscribe", "unsubscribe", worker=worker)
        openings.append([reset(workers=2), joins, *[publish] * 4, finish("error"), publish, leaves, joins])
    yield Scenario("a backlog of payloads", openings, needs=("publish",))


def _timers(delay: float) -> Iterator[Scenario]:
    timers = [add(delay=hours * delay) for hours in (4, 2, 6, 1, 5, 3, 7)]
    cancels = [Call("cancel", job=FIRST_RESTING), Call("run_now", job=LAST_RESTING)]
    yield Scenario("many timers", [[reset(2), *timers]], [ADVANCE, finish(), *cancels], ("delay",), steps=20)
    weeded = [reset(), *timers[::-1], *[Call("cancel", job=FIRST_RESTING)] * 4]
    yield Scenario("timers of which most are cancelled", [weeded], needs=("cancel",))
    together = [reset(2), add(timeout=delay), add(delay=delay), add(delay=delay), ADVANCE]
    overshot = [reset(4), *[add(delay=delay)] * 3, add(delay=2 * delay), Call("advance", seconds=3 * delay)]
    yield Scenario("timers that fall due together", [overshot, together], needs=("delay",))

    budgets = [add(max_retry=6), add(max_retry=1), add(max_retry=2)]
    rounds = [finish("error"), finish("error"), finish("error"), ADVANCE] * 7
    yield Scenario("many retries", [[reset(3), *budgets, *rounds]], needs=("max_retry",))
