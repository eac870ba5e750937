"""What walks seldom reach: each setting through each halt, each way back into a backlog, and large inputs."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

from msgspec.structs import replace

from ...model import OPS_MAKING_A_JOB, OPS_ON_A_JOB, Call, Choices
from ..protocol.programs import Step, nth
from .alphabet import QUEUES, Alphabet
from .program_builder import NEWEST, OLDEST, ProgramBuilder

_ADD, _PAUSE, _RESUME, _ADVANCE = map(Call, ("add", "pause", "resume", "advance"))
_FINISH, _FAIL = Call("finish", job=OLDEST, outcome="ok"), Call("finish", job=OLDEST, outcome="error")
_TWO_MONTHS = 60 * 24 * 3600


def _reset(concurrency: int = 1, **settings: Any) -> Call:
    return Call("reset", concurrency=concurrency, **settings)


def scripted_programs(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    for reset, *calls in chain(
        _settings_through_halts(alphabet), _ways_back(alphabet), _large_inputs(alphabet, choices)
    ):
        builder = ProgramBuilder(alphabet, choices, reset)
        for call in calls:
            builder.append(call)
        yield builder.end("error" if any(call.max_retry for call in calls) else "ok", careful=True)


def _settings_through_halts(alphabet: Alphabet) -> Iterator[list[Call]]:
    """A setting, from `reset` or from a call, must hold after a halt. Work of every kind then shows whether it does."""
    resets = [{field: values[0]} for field, values in alphabet.settings.items() if field != "strategy"]
    resets += [{"queues": QUEUES[:2], "strategy": each} for each in alphabet.settings.get("strategy", ())]
    settings = [[_reset(1, **each)] for each in resets]
    for call in alphabet.setting_calls:
        reset = _reset(2, workers=2 if "workers" in alphabet.settings and not call.concurrency else 1)
        settings.append([reset, *alphabet.variants(call, reset)])
        if call.op == "subscribe" and reset.workers > 1:  # Either subscriber may be the slow one.
            for slow in range(2):
                both = [replace(reset, capacity=1), *alphabet.variants(call, reset)]
                yield [*both, replace(_PAUSE, worker=slow), *[Call("publish")] * 2]
    first, second = (
        Call("add", queue=queue.name, priority=place) for place, queue in zip((9, 1), QUEUES, strict=False)
    )
    others = [call for call in alphabet.calls if call.op in OPS_MAKING_A_JOB and call != _ADD]
    for setting in settings:
        for halt, go_on in ((_PAUSE, _RESUME), (Call("stop"), Call("start")), (Call("restart"), _RESUME)):
            if halt.op in alphabet.hello.ops and (halt.op != "restart" or setting[1:]):
                yield [*setting, second, halt, _FINISH, second, first, first, *others, go_on]


def _ways_back(alphabet: Alphabet) -> Iterator[list[Call]]:
    """A job must keep its options when it comes back to a backlog: after its delay, for a retry, or to run again."""
    options, rivals = alphabet.job_options, [Call("add", priority=3)] * 3
    ways = {
        "delay": (alphabet.times.delay, _ADVANCE),
        "max_retry": (1, _ADVANCE),
        "key": ("k", Call("run_now", job=OLDEST)),
    }
    for (option, (value, way)), priority in product(ways.items(), (1, 9) if "priority" in options else (1,)):
        job = replace(Call("add", key="k", priority=priority), **{option: value})
        if option in options:
            yield [_reset(priority=True), job, *rivals, _FAIL, way, Call("add", key="k", priority=3)]
    if "max_retry" in options and alphabet.times.margin is not None:  # An outcome means the same on any attempt.
        for finish in (replace(call, job=OLDEST) for call in alphabet.calls if call.op == "finish"):
            yield [_reset(), Call("add", max_retry=3), _FAIL, _ADVANCE, finish]
    if "queue" in options:
        job, purge = Call("add", max_retry=1, queue=QUEUES[1].name), Call("purge", queue=QUEUES[1].name)
        yield [_reset(queues=QUEUES[:2]), job, _FAIL, purge, Call("advance", seconds=alphabet.times.back_off)]


def _waits(alphabet: Alphabet) -> list[Call]:
    return [replace(call, job=NEWEST) if call.op in OPS_ON_A_JOB else call for call in alphabet.waits]


def _large_inputs(alphabet: Alphabet, choices: Choices) -> Iterator[list[Call]]:
    options, wait = alphabet.job_options, Call("wait")
    removals = [Call("cancel", job=job) for job in (NEWEST, nth(-4))]
    yield [_reset(2), _PAUSE, *[_ADD] * 36, _RESUME, wait, _FINISH, _PAUSE, _FINISH, _FINISH]
    yield [_reset(), *[_ADD, _ADD, _ADD, _FINISH, _FINISH] * 18]
    yield [_reset(), *[_ADD] * 36, wait, Call("purge")]
    yield [_reset(), _ADD, *_waits(alphabet) * 4, _PAUSE, _FINISH, _RESUME, Call("stop")]
    on_a_job = [replace(call, job=nth(-5)) for call in alphabet.calls if call.op in OPS_ON_A_JOB]
    yield [_reset(), _ADD, *chain.from_iterable([*[_ADD] * (2 if at else 6), call] for at, call in enumerate(on_a_job))]
    if choices["prefetch"] == "on":
        for halt in (_PAUSE, Call("stop")):
            yield [_reset(), *[_ADD] * 5, _FINISH, halt, _ADD, _FINISH, _ADD]
    yield [_reset(9), *[_ADD] * 20, Call("tune", concurrency=17)]
    if "priority" in options:
        shuffled = [Call("add", priority=1 + 4 * place * place % 11 % 9) for place in range(8)]
        yield [_reset(priority=True), *shuffled, _FINISH, *removals, _FINISH, *reversed(shuffled), *removals]
    if alphabet.times.margin is not None:  # On a real clock these would take too long.
        yield from _timers(alphabet)
    # Under `prefetch` the oracle must follow every size of batch.
    yield [_reset(), *[_ADD] * (70 if choices["prefetch"] == "on" else 270)]


def _timers(alphabet: Alphabet) -> Iterator[list[Call]]:
    options, delay = alphabet.job_options, alphabet.times.delay
    if "delay" in options:
        timers = [Call("add", delay=hours * delay) for hours in (4, 2, 6, 1, 5, 3, 7)]
        yield [_reset(2), *timers, *(Call("cancel", job=nth(at)) for at in (0, 2, 3, 5))]
        yield [_reset(4), *[timers[3]] * 3, timers[1], Call("advance", seconds=3 * delay)]
        yield [_reset(), Call("add", delay=_TWO_MONTHS)]
        for absolute in (False, True)[: 1 + ("absolute" in options)] if not alphabet.times.slack else ():
            yield [_reset(), Call("add", delay=0.5, absolute=absolute)]
            yield [_reset(), Call("add", delay=1.9, absolute=absolute), replace(_ADVANCE, seconds=1)]
    for option in (option for option, values in options.items() if values[0] == delay):  # A wait must move no timer.
        job = replace(_ADD, **{option: delay})
        yield [
            _reset(),
            job,
            *[_FINISH] * (option != "timeout"),
            replace(_ADVANCE, seconds=delay // 2),
            *_waits(alphabet),
        ]
    if "max_retry" in options:
        budgets = [Call("add", max_retry=retries) for retries in (6, 1, 2)]
        yield [_reset(3), *budgets, *[_FAIL, _FAIL, _FAIL, _ADVANCE] * 7]
        yield [_reset(), budgets[0]]
