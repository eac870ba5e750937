"""What a queue must remember or forget on its way to a state. The model's graph has one node however it was reached.

So each of these is a script: set something up, disturb it in every way, and then make it show.
"""

from collections.abc import Iterator
from itertools import chain, permutations, product

from ....model import STAGES, Call, QueueSpec
from ...protocol.programs import Times
from .scenario import (
    ADVANCE,
    ALMOST,
    FIRST_PENDING,
    FIRST_RESTING,
    LAST_PENDING,
    LAST_RESTING,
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

_PUBLISH = Call("publish", job=NEW)
_RUN_NOW = Call("run_now", job=FIRST_RESTING)
_CRASH = Call("crash")


def sequences(times: Times) -> Iterator[Scenario]:
    yield from _settings_through_halts()
    yield from _limits_in_a_transition()
    yield from _endings_while_halting(times.delay)
    yield from _twin_callers()
    yield from _emptied_while_halted()
    yield from _room_and_keys(times.delay)
    yield from _replaced_timers(times)
    yield from _last_words(times.delay)
    yield from _reruns(times.delay)
    yield from _neighbours(times.delay)
    yield from _subscribers(times.past(times.back_off))
    yield from _crashes(times.delay)
    yield from _odd_delays(times)


def _settings_through_halts() -> Iterator[Scenario]:
    """A setting, and the calls that show whether it still holds."""
    first, second = (add(queue=queue.name) for queue in TWO_QUEUES)
    settings: dict[str, tuple[str, list[Call], list[Call]]] = {
        "a raised limit": ("tune", [reset(), *tune(3)], []),
        "a lowered limit": ("tune", [reset(3), *tune(1)], []),
        "a capacity": ("capacity", [reset(capacity=3)], [add()] * 5),
        "a closed queue": ("close_queue", [reset(), Call("close_queue")], []),
        "priorities": ("priority", [reset(priority=True)], [add(priority=9), add(priority=9), add(priority=1)]),
        "a round": ("queues", [reset(queues=TWO_QUEUES, strategy="round_robin"), first], [first, first, second]),
        "a subscription": ("publish", [reset(), Call("subscribe")], [_PUBLISH]),
    }
    pauses = each("pause", "purge", "resume")
    stops = each("stop", "start", "restart", "pause", "restart")
    for name, (feature, setting, showing) in settings.items():
        openings = [[*setting, finish(), *halts, *showing] for halts in (stops, pauses)]
        yield Scenario(f"{name} through halts", openings, needs=(feature,))

    ranked = (QueueSpec("q1"), QueueSpec("q2", rank=1))
    openings = [
        [reset(queues=ranked, strategy="round_robin"), second, Call(halt), finish(), second, first, first, Call(go)]
        for halt, go in (("pause", "resume"), ("stop", "start"))
    ]
    untouched = [reset(queues=TWO_QUEUES, strategy="round_robin"), Call("pause"), second, first]
    yield Scenario("a turn through halts", [*openings, untouched], needs=("queues",))


def _limits_in_a_transition() -> Iterator[Scenario]:
    """A limit is changed again, or a halt comes, before the last change has had its effect."""
    backlog = [add()] * 6
    openings = [
        [reset(3), *backlog, *tune(2, 1), finish(), finish()],
        [reset(3), *backlog, *tune(1, 2), finish(), finish()],
        *([reset(), *tune(3), Call(halt), *backlog[:4], *tune(2)] for halt in ("pause", "stop")),
    ]
    yield Scenario("limits in a row", openings, needs=("tune",))


def _endings_while_halting(delay: float) -> Iterator[Scenario]:
    """However the last attempt ends, the halt must come about, and be over for the waits once work goes on."""
    endings = [*(finish(outcome) for outcome in ("error", "panic", "skip_retry", "revoke")), ADVANCE]
    for halt, go_on in (("pause", "resume"), ("stop", "start")):
        wait = Call(f"wait_until_{'paused' if halt == 'pause' else 'stopped'}")
        rounds = [[add(timeout=delay), Call(halt), wait, ending, finish(), Call(go_on)] for ending in endings]
        yield Scenario(f"endings during a {halt}", [[reset(), *chain.from_iterable(rounds), wait]], needs=(halt,))


def _twin_callers() -> Iterator[Scenario]:
    """Two callers go through the same stages side by side."""
    for op in STAGES:
        yield Scenario(f"two calls of {op}", [[reset(), add(), *each(op, op), finish()]], needs=(op,))


def _emptied_while_halted() -> Iterator[Scenario]:
    """The backlog goes without being run, so that no job's end is there to wake a waiter when work goes on."""
    halted = [
        [reset(), Call("pause")],
        [reset(), add(), Call("pause")],
        [reset(), Call("stop")],
        [reset(auto_run=False)],
    ]
    for removal in (Call("purge"), Call("cancel", job=LAST_PENDING)):
        openings = [[*opening, add()] for opening in halted]
        yield Scenario(f"a halted backlog, and {removal.op}", openings, [removal], (removal.op,), waits=WORK_WAITS)


def _room_and_keys(delay: float) -> Iterator[Scenario]:
    """Each way out of the line must give back a job's room and key. Each way in must take them, full or not."""
    keyed = add(key="k")
    exits = [*each("cancel", "archive", "delete", job=LAST_PENDING), Call("purge"), finish()]
    leaving = [reset(capacity=1), add(), *(call for way in exits for call in (keyed, way)), keyed, add()]
    yield Scenario("ways out of the line", [leaving], needs=("capacity", "key"))

    entries = [
        [add(), add(key="k", delay=delay), add(), ADVANCE],
        [add(key="k", max_retry=1), add(), finish("error"), add(), ADVANCE],
        [keyed, add(), finish("error"), add(), _RUN_NOW],
    ]
    openings = [[reset(capacity=1), *entry, add(), finish(), add()] for entry in entries]
    yield Scenario("ways into a full line", openings, needs=("capacity",))
    twins = [reset(), add(), add(key="k", delay=delay), keyed, ADVANCE, finish(), keyed]
    yield Scenario("ways in with a key", [twins, *([reset(), *entry, keyed] for entry in entries)], needs=("key",))
    heirs = [[reset(), keyed, keyed, Call("pause"), finish(outcome), keyed] for outcome in ("ok", "error")]
    yield Scenario("a key that has passed to another job", heirs, needs=("key",))
    closing = [reset(), add(max_retry=1), add(delay=delay), Call("close_queue"), finish("error"), ADVANCE, ADVANCE]
    yield Scenario("ways into a closed line", [closing], needs=("close_queue",))


def _replaced_timers(times: Times) -> Iterator[Scenario]:
    """A job leaves a timed state early, and the old time comes while it is pending, running, archived or timed anew."""
    delay, past = times.delay, times.past(times.delay)
    run_now, archive = each("run_now", "archive", job=NEWEST)
    overtaken = [
        [reset(), add(retention=delay), add(), finish(), _RUN_NOW, past],
        [reset(), add(delay=delay), run_now, past],
        [reset(), add(delay=delay), archive, past, run_now],
        [reset(), add(max_retry=1), finish("error"), archive, times.past(times.back_off), run_now],
        [reset(), add(retention=delay), finish(), archive, past, run_now],
    ]
    yield Scenario("timers that were overtaken", overtaken, needs=("run_now", "archive"))
    if times.margin is None:
        return
    endings = (finish("error"), finish("error"), finish(), finish())
    reruns = [call for ending in endings for call in (ALMOST, run_now, ending)]
    renewed = [reset(), add(delay=delay, max_retry=2, retention=delay), *reruns, ALMOST]
    yield Scenario("timers that were set anew", [renewed], needs=("run_now",))
    timed = add(timeout=delay, max_retry=1, retention=delay)
    in_time = [reset(), timed, ALMOST, finish("error"), run_now, ALMOST, add(timeout=delay), finish(), ALMOST]
    yield Scenario("timeouts that were beaten", [in_time], needs=("timeout",))


def _last_words(delay: float) -> Iterator[Scenario]:
    """Jobs are ended with retries or timers left. Then they are left alone, so the wind-up shows any that lives on."""
    spare = add(max_retry=2)
    endings = [finish(outcome) for outcome in ("ok", "skip_retry", "revoke")]
    firsts = [call for ending in endings for call in (spare, ending)]
    seconds = [*[spare, finish("error")] * 3, ADVANCE, *endings]
    yield Scenario("endings that are final", [[reset(), *firsts], [reset(3), *seconds]], needs=("max_retry",))
    resting = [reset(), *[add(delay=delay)] * 2, *[spare, finish("error")] * 2]
    removals = [[Call("purge")], *([Call(op, job=FIRST_RESTING)] * 4 for op in ("cancel", "delete"))]
    yield Scenario("removals that are final", [[*resting, *calls] for calls in removals], needs=("delay", "max_retry"))


def _reruns(delay: float) -> Iterator[Scenario]:
    """A job that runs again must not be taken for its earlier self, by a waiter or by a call."""
    wait_job, run_now, cancel = each("wait_job", "run_now", "cancel", job=NEWEST)
    again = [add(retention=delay), finish(), wait_job, run_now, finish("error"), wait_job, run_now, finish(), wait_job]
    given_up = [Call("pause"), run_now, cancel, wait_job, Call("resume")]
    yield Scenario("reruns", [[reset(), *again, *given_up]], needs=("run_now",))
    rivals = [add(priority=5), add(priority=5)]
    ranked = [
        [reset(priority=True), add(priority=priority, retention=delay), *rivals, ending, _RUN_NOW]
        for priority, ending in ((1, finish("error")), (9, finish("error")), (1, finish()))
    ]
    yield Scenario("reruns with a priority", [[*opening, add(priority=5)] for opening in ranked], needs=("priority",))


def _neighbours(delay: float) -> Iterator[Scenario]:
    """What is done to one queue must leave the other as it was."""
    filling = [add(queue=queue.name, **fields) for fields in ({"delay": delay}, {"key": "k"}) for queue in TWO_QUEUES]
    openings = [
        [reset(queues=TWO_QUEUES, capacity=1), add(), *filling, *each("purge", "close_queue", queue=queue.name)]
        for queue in TWO_QUEUES
    ]
    yield Scenario(
        "neighbouring queues", [[*opening, finish(), *filling[2:]] for opening in openings], needs=("queues",)
    )

    scripts: list[list[Call]] = []
    for strategy, (one, other) in product(("longest", "shortest"), permutations(queue.name for queue in TWO_QUEUES)):
        resting = [add(queue=one, max_retry=1), finish("error"), add(queue=one), finish("error")]
        tied = [Call("pause"), add(queue=one, delay=delay), add(queue=one), add(queue=other), Call("resume")]
        moves = [Call("purge", queue=other), Call("run_now", job=LAST_RESTING), _RUN_NOW, Call("purge", queue=other)]
        scripts.append([reset(queues=TWO_QUEUES, strategy=strategy), *resting, *tied, *moves])
    yield Scenario("resting jobs beside another queue", scripts, needs=("queues",))


def _subscribers(past: Call) -> Iterator[Scenario]:
    """Either subscriber may be the slow one, and one that has left must hold nobody up."""
    openings = [
        [
            *(reset(workers=2, capacity=2), Call("subscribe"), Call("subscribe", worker=1)),
            *(Call("pause", worker=slow), _PUBLISH, _PUBLISH, _PUBLISH, Call("unsubscribe", worker=slow), _PUBLISH),
        ]
        for slow in (0, 1)
    ]
    yield Scenario("a slow subscriber", openings, needs=("workers",))
    beside = [reset(), Call("subscribe"), add(), _PUBLISH, add(), _PUBLISH, finish(), finish(), finish("error"), past]
    yield Scenario("a subscription beside a queue", [beside], needs=("publish",))


def _crashes(delay: float) -> Iterator[Scenario]:
    """A backlog must come through in order, whether or not the dead worker had it in hand."""
    backlog = [reset(), add(), add(max_retry=1), add(), add(), finish(), add()]
    halted = [reset(), Call("pause"), add(), _CRASH], [reset(), add(max_retry=1), Call("pause"), _CRASH]
    openings = [[*backlog, _CRASH], [*backlog, Call("pause"), _CRASH, _CRASH, Call("purge")], *halted]
    yield Scenario("a backlog through a crash", openings, needs=("crash",))
    resting = [reset(), add(delay=delay), add(max_retry=1), finish("error"), add(retention=delay), finish()]
    disturbed = [add(delay=delay), Call("cancel", job=NEWEST), ALMOST]
    yield Scenario("timers through a crash", [[*resting, _CRASH], [*resting, *disturbed, _CRASH]], needs=("crash",))
    moved = [Call("archive", job=FIRST_PENDING), _RUN_NOW, add(), Call("cancel", job=LAST_PENDING)]
    line = [reset(), Call("pause"), add(), add(), add(key="k"), *moved, _CRASH, add(key="k")]
    yield Scenario("a rearranged line through a crash", [line], needs=("crash",))


def _odd_delays(times: Times) -> Iterator[Scenario]:
    """Less than a second, and more milliseconds than 32 bits can count."""
    if times.margin is not None:
        brief = [[reset(), add(delay=0.5)]] * (not times.slack)
        yield Scenario("odd delays", [*brief, [reset(), add(delay=60 * 24 * 3600), ALMOST]], needs=("delay",))
