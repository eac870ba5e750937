"""Races: programs of bursts, each a few calls that contend for the same thing, made from a state where it is at stake."""

from collections.abc import Iterator
from itertools import count
from random import Random

from msgspec.structs import replace

from ..model import Call, Hello
from .programs import DRAIN, Step, Times, fit, nth

BURSTS_IN_A_PROGRAM = 6

_ADD = Call("add")
_FINISH = Call("finish", job=nth(0), outcome="ok")
_FAIL = Call("finish", job=nth(0), outcome="error")


def _ops(*ops: str) -> list[Call]:
    return [Call(op) for op in ops]


def _on_newest(*ops: str) -> list[Call]:
    return [Call(op, job=nth(-1)) for op in ops]


_WAITS = [*_ops("wait", "wait_until_idle"), *_on_newest("wait_job")]
_HALTS = _ops("pause", "stop", "pause_and_wait", "stop_and_wait")
_REMOVALS = [*_on_newest("cancel", "delete", "archive"), Call("purge")]
_TUNES = [Call("tune", concurrency=limit) for limit in (1, 2, 3)]
_GO = _ops("resume", "start")


def _contests(times: Times) -> list[tuple[list[Call], list[list[Call]]]]:
    """For each contest, the calls that set it up, and for each racer, the calls that it may make."""
    due = [times.past(times.delay)] * (times.margin is not None)
    return [
        ([_ADD], [[_FINISH, _FAIL], _WAITS, _WAITS]),
        ([_ADD], [[_FINISH], _HALTS, _ops("wait_until_paused", "wait_until_stopped", "wait")]),
        ([], [[_ADD], _HALTS]),
        ([_ADD, _ADD], [[_FINISH], _HALTS]),
        ([], [[_ADD], [_ADD], [_ADD, *_WAITS]]),
        ([_ADD], [[_FINISH], [_ADD], [_ADD, *_WAITS]]),
        ([_ADD, _ADD, _ADD], [[_FINISH], [_FINISH], [_ADD, *_TUNES]]),
        ([_ADD, _ADD], [[_FINISH], _REMOVALS, [*_WAITS, *_REMOVALS]]),
        ([_ADD, _ADD], [[_FINISH, _ADD], _TUNES]),
        ([Call("pause"), _ADD], [[Call("resume")], [Call("resume"), _ADD, *_HALTS, *_REMOVALS, *_WAITS]]),
        ([Call("stop"), _ADD], [[Call("start")], [Call("start"), _ADD, Call("restart"), *_HALTS]]),
        ([], [_HALTS, [*_HALTS, *_GO, Call("restart")], [_ADD, *_ops("wait_and_pause", "wait_and_stop")]]),
        ([Call("add", delay=times.delay)], [due, [*_REMOVALS, *_on_newest("run_now"), *_HALTS]]),
        ([Call("add", max_retry=1)], [[_FAIL], [*_REMOVALS, *_on_newest("run_now"), *_HALTS, *_WAITS]]),
        ([_ADD], [[Call("add", key="k")], [Call("add", key="k")]]),
    ]


def races(hello: Hello, seed: int) -> Iterator[list[Step]]:
    """Endless programs. The contests take turns, and the seed picks the racers."""
    random, labels = Random(seed), count()

    def served(calls: list[Call]) -> list[Call]:
        return [call for call in calls if fit(call, hello) == call]

    def labelled(call: Call) -> Call:
        return replace(call, job=str(next(labels))) if call.op == "add" else call

    contests = [
        (setting, racers)
        for setting, choices in _contests(Times.of(hello))
        if served(setting) == setting and len(racers := [calls for calls in map(served, choices) if calls]) > 1
    ]
    while True:
        for setting, racers in random.sample(contests, len(contests)):
            program: list[Step] = [(Call("reset", concurrency=random.choice((1, 1, 2))),)]
            for _ in range(BURSTS_IN_A_PROGRAM):
                burst = [labelled(random.choice(calls)) for calls in racers]
                program += [*((labelled(call),) for call in setting), tuple(random.sample(burst, len(burst))), DRAIN]
                ops = {call.op for call in (*setting, *burst)}
                undoing = [go for go, halt in zip(_GO, ("pause", "stop"), strict=True) if any(halt in op for op in ops)]
                program += [*((call,) for call in undoing), DRAIN]
                if any("stop" in op for op in ops) and "start" not in hello.ops:
                    break
            yield program
