"""Races: programs of bursts, each a few calls that contend for the same thing, made where it is at stake."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random

from msgspec.structs import replace

from ...model import OPS_MAKING_A_JOB, Call, Hello
from ..protocol.programs import DRAIN, Step, Times, fit, nth

CALLS_IN_A_PROGRAM = 36
"""About so many: a cheap contest gets more rounds than a dear one."""

Racer = list[Call]
"""The calls that one caller may make."""


@dataclass(frozen=True)
class Contest:
    round: list[list[Racer]]
    """Steps that leave the queue much as they found it. A step of several racers is a burst, or a chain."""
    opening: tuple[Call, ...] = (Call("reset", concurrency=1),)


def _ops(*ops: str) -> Racer:
    return [Call(op) for op in ops]


def _on_newest(*ops: str) -> Racer:
    return [Call(op, job=nth(-1)) for op in ops]


_ADD, _DRAIN = _ops("add"), list(DRAIN)
_HASTY_ADD = [Call("add", chained=True)]
_FINISH = [Call("finish", job=nth(0), outcome="ok")]
_FAIL = [Call("finish", job=nth(0), outcome="error")]
_PAUSE, _STOP = _ops("pause", "pause_and_wait"), _ops("stop", "stop_and_wait")
_LATER = _ops("restart", "wait_and_pause", "wait_and_stop")
_RESUME, _START = _ops("resume"), _ops("start")
_WAIT, _WAIT_JOB = _ops("wait", "wait_until_idle"), _on_newest("wait_job")
_REMOVE = [*_on_newest("cancel", "cancel", "delete", "archive"), Call("purge")]
_TUNE = [Call("tune", concurrency=limit) for limit in (1, 2, 3)]


def _contests(times: Times) -> list[Contest]:
    one, two = Call("reset", concurrency=1), Call("reset", concurrency=2)
    keyed, publish, run_now = [Call("add", key="k")], _ops("publish"), _on_newest("run_now")
    due = [times.past(times.delay)] * (times.margin is not None)
    return [
        # The end of a job, or a new one, against a waiter and against the dispatcher.
        Contest([[_ADD], [_FINISH + _FAIL, _WAIT, _WAIT, _WAIT_JOB]]),
        Contest([[_FINISH, _ADD, _ADD + _WAIT], [_FINISH]], (one, *_ADD)),
        Contest([[_ADD, _ADD, _ADD], [_FINISH, _FINISH, _WAIT], [_FINISH]], (two,)),
        Contest([[_FINISH, _ADD, _ADD], [_FINISH]], (two, *_ADD)),
        Contest([[_ADD, _ADD, _ADD], [_DRAIN]]),
        # A job's start, against its removal and against a new limit.
        Contest([[_ADD], [_ADD], [_FINISH, _on_newest("cancel"), _REMOVE + _WAIT_JOB], [_DRAIN]]),
        Contest([[_ADD], [_ADD], [_FINISH + _ADD, _TUNE, _TUNE], [_DRAIN]]),
        # A halt against work, and status calls against each other.
        Contest([[_ADD, _PAUSE, _ops("wait_until_paused")], [_DRAIN], [_RESUME, _RESUME + _ADD + _WAIT], [_DRAIN]]),
        Contest([[_HASTY_ADD, _ops("pause_and_wait", "pause_and_wait", "wait")], [_DRAIN], [_RESUME], [_DRAIN]]),
        Contest([[_ops("wait_until_paused")], [_ADD, _ops("pause")], [_DRAIN], [_RESUME], [_DRAIN]]),
        Contest([[_ops("wait_until_stopped")], [_ADD, _ops("stop")], [_DRAIN], [_START], [_DRAIN]]),
        Contest([[_ADD, _ops("pause_and_wait")], [_DRAIN], [_RESUME], [_DRAIN]]),
        Contest([[_ADD], [_ADD], [_FINISH, _PAUSE], [_DRAIN], [_RESUME, _REMOVE + _WAIT], [_DRAIN]]),
        Contest([[_ADD, _STOP, _ops("wait_until_stopped")], [_DRAIN], [_START, _START + _ADD], [_DRAIN]]),
        Contest([[_ops("pause"), _ops("stop"), _ops("pause", "resume")], [_START, _START, _START]]),
        Contest([[_ops("pause"), _ops("stop")], [_START]]),
        Contest([[_PAUSE + _STOP, _LATER, _ADD], [_DRAIN], [_START, _RESUME]]),
        # Two callers for the last place, one key or one resting job, and a payload against its subscription.
        Contest([[_ADD, _ADD, _ADD], [_FINISH]], (replace(one, capacity=1), *_ADD)),
        Contest([[keyed, keyed], [_FINISH]], (one, *_ADD)),
        Contest([[[Call("add", delay=times.delay)]], [due, run_now, _REMOVE + run_now], [_DRAIN]]),
        Contest([[[Call("add", max_retry=1)]], [_FAIL, _REMOVE + run_now, _WAIT + _WAIT_JOB], [due], [_DRAIN]]),
        Contest([[_ops("subscribe"), publish], [publish, _ops("unsubscribe"), _FINISH], [_DRAIN]]),
    ]


def races(hello: Hello, seed: int) -> Iterator[list[Step]]:
    """Endless programs. The contests take turns, and the seed picks the racers."""
    random, labels = Random(seed), count()

    def labelled(call: Call) -> Call:
        return replace(call, job=str(next(labels))) if call.op in OPS_MAKING_A_JOB else call

    contests = list(filter(None, (_fitted(contest, hello) for contest in _contests(Times.of(hello)))))
    while True:
        for contest in random.sample(contests, len(contests)):
            program: list[Step] = [(labelled(call),) for call in contest.opening]
            rounds = CALLS_IN_A_PROGRAM // sum(map(len, contest.round)) if _can_repeat(contest) else 1
            for racers in contest.round * rounds:
                order = racers if racers[0][0].chained else random.sample(racers, len(racers))
                program.append(tuple(labelled(random.choice(each)) for each in order))
            yield [*program, DRAIN]


def _fitted(contest: Contest, hello: Hello) -> Contest | None:
    """The contest less the calls that the target lacks, if a race is left."""

    def served(calls: Racer) -> Racer:
        return [call for call in calls if fit(call, hello) == call]

    if served([*contest.opening]) != [*contest.opening] or not served(contest.round[0][0]):
        return None
    steps = [[calls for calls in map(served, racers) if calls] for racers in contest.round]
    return (
        Contest([racers for racers in steps if racers], contest.opening)
        if any(len(racers) > 1 for racers in steps)
        else None
    )


def _can_repeat(contest: Contest) -> bool:
    """A worker that cannot be started again has only one stop to race."""
    ops = {call.op for racers in contest.round for racer in racers for call in racer}
    return "start" in ops or not any("stop" in op for op in ops)
