"""Races: programs of bursts, each a few calls that contend for the same thing, made where it is at stake."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random

from msgspec.structs import replace

from ...model import OPS_MAKING_A_JOB, Call, Hello
from ..protocol.programs import DRAIN, Step, Times, fit, nth

CALLS_IN_A_PROGRAM = 36
"""About so many: a cheap pattern gets more rounds than a costly one."""

Racer = list[Call]
"""The calls that one caller may make."""


@dataclass(frozen=True)
class RacePattern:
    round: list[list[Racer]]
    """Steps that leave the queue much as they found it. A step of several racers is a burst, or a chain."""
    opening: tuple[Call, ...] = (Call("reset", concurrency=1),)


def _ops(*ops: str) -> Racer:
    return [Call(op) for op in ops]


def _on_newest(*ops: str) -> Racer:
    return [Call(op, job=nth(-1)) for op in ops]


_ADD, _DRAIN = _ops("add"), list(DRAIN)
_CHAINED_ADD = [Call("add", chained=True)]
_FINISH = [Call("finish", job=nth(0), outcome="ok")]
_FAIL = [Call("finish", job=nth(0), outcome="error")]
_PAUSE, _STOP = _ops("pause", "pause_and_wait"), _ops("stop", "stop_and_wait")
_LATER = _ops("restart", "wait_and_pause", "wait_and_stop")
_RESUME, _START = _ops("resume"), _ops("start")
_WAIT, _WAIT_JOB = _ops("wait", "wait_until_idle"), _on_newest("wait_job")
_REMOVE = [*_on_newest("cancel", "cancel", "delete", "archive"), Call("purge")]
_TUNE = [Call("tune", concurrency=limit) for limit in (1, 2, 3)]


def _patterns(times: Times) -> list[RacePattern]:
    one, two = Call("reset", concurrency=1), Call("reset", concurrency=2)
    keyed, publish, run_now = [Call("add", key="k")], _ops("publish"), _on_newest("run_now")
    due = [times.past(times.delay)] * (times.margin is not None)
    return [
        # The end of a job, or a new one, against a waiter and against the dispatcher.
        RacePattern([[_ADD], [_FINISH + _FAIL, _WAIT, _WAIT, _WAIT_JOB]]),
        RacePattern([[_FINISH, _ADD, _ADD + _WAIT], [_FINISH]], (one, *_ADD)),
        RacePattern([[_ADD, _ADD, _ADD], [_FINISH, _FINISH, _WAIT], [_FINISH]], (two,)),
        RacePattern([[_FINISH, _ADD, _ADD], [_FINISH]], (two, *_ADD)),
        RacePattern([[_ADD, _ADD, _ADD], [_DRAIN]]),
        # A job's start, against its removal and against a new limit.
        RacePattern([[_ADD], [_ADD], [_FINISH, _on_newest("cancel"), _REMOVE + _WAIT_JOB], [_DRAIN]]),
        RacePattern([[_ADD], [_ADD], [_FINISH + _ADD, _TUNE, _TUNE], [_DRAIN]]),
        # A halt against work, and status calls against each other.
        RacePattern([[_ADD, _PAUSE, _ops("wait_until_paused")], [_DRAIN], [_RESUME, _RESUME + _ADD + _WAIT], [_DRAIN]]),
        RacePattern([[_CHAINED_ADD, _ops("pause_and_wait", "pause_and_wait", "wait")], [_DRAIN], [_RESUME], [_DRAIN]]),
        RacePattern([[_ops("wait_until_paused")], [_ADD, _ops("pause")], [_DRAIN], [_RESUME], [_DRAIN]]),
        RacePattern([[_ops("wait_until_stopped")], [_ADD, _ops("stop")], [_DRAIN], [_START], [_DRAIN]]),
        RacePattern([[_ADD, _ops("pause_and_wait")], [_DRAIN], [_RESUME], [_DRAIN]]),
        RacePattern([[_ADD], [_ADD], [_FINISH, _PAUSE], [_DRAIN], [_RESUME, _REMOVE + _WAIT], [_DRAIN]]),
        RacePattern([[_ADD, _STOP, _ops("wait_until_stopped")], [_DRAIN], [_START, _START + _ADD], [_DRAIN]]),
        RacePattern([[_ops("pause"), _ops("stop"), _ops("pause", "resume")], [_START, _START, _START]]),
        RacePattern([[_ops("pause"), _ops("stop")], [_START]]),
        RacePattern([[_PAUSE + _STOP, _LATER, _ADD], [_DRAIN], [_START, _RESUME]]),
        # Two callers for the last place, one key or one delayed job, and a payload against its subscription.
        RacePattern([[_ADD, _ADD, _ADD], [_FINISH]], (replace(one, capacity=1), *_ADD)),
        RacePattern([[keyed, keyed], [_FINISH]], (one, *_ADD)),
        RacePattern([[[Call("add", delay=times.delay)]], [due, run_now, _REMOVE + run_now], [_DRAIN]]),
        RacePattern([[[Call("add", max_retry=1)]], [_FAIL, _REMOVE + run_now, _WAIT + _WAIT_JOB], [due], [_DRAIN]]),
        RacePattern([[_ops("subscribe"), publish], [publish, _ops("unsubscribe"), _FINISH], [_DRAIN]]),
    ]


def races(hello: Hello, seed: int) -> Iterator[list[Step]]:
    """Endless programs. The patterns take turns, and the seed picks the racers."""
    random, labels = Random(seed), count()

    def labelled(call: Call) -> Call:
        return replace(call, job=str(next(labels))) if call.op in OPS_MAKING_A_JOB else call

    patterns = list(filter(None, (_fitted(pattern, hello) for pattern in _patterns(Times.of(hello)))))
    while True:
        for pattern in random.sample(patterns, len(patterns)):
            program: list[Step] = [(labelled(call),) for call in pattern.opening]
            rounds = CALLS_IN_A_PROGRAM // sum(map(len, pattern.round)) if _can_repeat(pattern) else 1
            for racers in pattern.round * rounds:
                order = racers if racers[0][0].chained else random.sample(racers, len(racers))
                program.append(tuple(labelled(random.choice(each)) for each in order))
            yield [*program, DRAIN]


def _fitted(pattern: RacePattern, hello: Hello) -> RacePattern | None:
    """The pattern less the calls that the target lacks, if a race is left."""

    def served(calls: Racer) -> Racer:
        return [call for call in calls if fit(call, hello) == call]

    if served([*pattern.opening]) != [*pattern.opening] or not served(pattern.round[0][0]):
        return None
    steps = [[calls for calls in map(served, racers) if calls] for racers in pattern.round]
    return (
        RacePattern([racers for racers in steps if racers], pattern.opening)
        if any(len(racers) > 1 for racers in steps)
        else None
    )


def _can_repeat(pattern: RacePattern) -> bool:
    """A worker that cannot be started again has only one stop to race."""
    ops = {call.op for racers in pattern.round for racer in racers for call in racer}
    return "start" in ops or not any("stop" in op for op in ops)
