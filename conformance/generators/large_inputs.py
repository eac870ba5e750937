"""More of one thing than a walk holds: enough to outgrow a buffer, a batch, a ring, a heap, a pool or 32 bits."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ...model import Call, Choices
from ..protocol.programs import Step, nth
from .alphabet import Alphabet
from .program_builder import NEWEST, OLDEST, ProgramBuilder

_ADD, _PAUSE, _RESUME, _ADVANCE = map(Call, ("add", "pause", "resume", "advance"))
_FINISH, _FAIL = Call("finish", job=OLDEST, outcome="ok"), Call("finish", job=OLDEST, outcome="error")
_TWO_MONTHS = 60 * 24 * 3600


def _reset(concurrency: int = 1, **settings: Any) -> Call:
    return Call("reset", concurrency=concurrency, **settings)


def large_inputs(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    for reset, *calls in _scripts(alphabet, choices):
        builder = ProgramBuilder(alphabet, choices, reset)
        for call in calls:
            builder.append(call)
        yield builder.end(careful=True)


def _scripts(alphabet: Alphabet, choices: Choices) -> Iterator[list[Call]]:
    options, wait = alphabet.job_options, Call("wait")
    removals = [Call("cancel", job=job) for job in (NEWEST, nth(-4))]
    yield [_reset(2), _PAUSE, *[_ADD] * 36, _RESUME, wait, _FINISH, _PAUSE, _FINISH, _FINISH]
    yield [_reset(), *[_ADD, _ADD, _ADD, _FINISH, _FINISH] * 18]
    yield [_reset(), *[_ADD] * 36, wait, Call("purge")]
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
        for absolute in (False, True)[: 1 + ("absolute" in options)] if alphabet.times.slack < 1 else ():
            yield [_reset(), Call("add", delay=0.5, absolute=absolute)]
            yield [_reset(), Call("add", delay=delay + 0.9, absolute=absolute), replace(_ADVANCE, seconds=delay + 0.1)]
    if "max_retry" in options:
        budgets = [Call("add", max_retry=retries) for retries in (6, 1, 2)]
        yield [_reset(3), *budgets, *[_FAIL, _FAIL, _FAIL, _ADVANCE] * 7]
