"""All that the wait timeline can play of a case: one take without the release, and one for each moment of release."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from ..model import BLOCKING_OPS
from .cases import Case
from .lanes import Bar, Lane, Look, Pin, Strip, Tick
from .traces import JOB_SECONDS, Moment, trace

_RELEASE_STEP = 0.4
_LINGER = 2.0
"""How long the picture runs on once nothing more happens."""
_ROOM_FOR_A_LABEL = 1.5
_STATUS_LOOKS: dict[str, Look] = {"running": "running", "pausing": "halting", "stopping": "halting"}

Traces = Sequence[list[Moment]]
"""One for each worker."""


@dataclass(frozen=True)
class Take:
    released_at: float | None
    end: float
    strips: list[Strip]
    narration: list[tuple[float, str]]


@dataclass(frozen=True)
class Takes:
    case: Case
    axis: float
    """The seconds that the picture spans, in every take."""
    takes: list[Take]


def takes_of(case: Case) -> Takes:
    alone = [trace(script) for script in case.scripts]
    released = dict(_releases(case, alone))
    axis = max(map(_end, (alone, *released.values())))
    first = _take(None, alone, max(released, default=axis), axis)
    return Takes(case, axis, [first, *(_take(at, traces, axis, axis) for at, traces in released.items())])


def _end(traces: Traces) -> float:
    return round(max(moments[-1].at for moments in traces) + _LINGER, 1)


def _releases(case: Case, alone: Traces) -> Iterator[tuple[float, Traces]]:
    """The traces for each moment at which the release works. The model refuses it at some, as while stopping."""
    if case.release:
        script = case.scripts[-1]
        for step in range(round(max(script) / _RELEASE_STEP) + 1, round(_end(alone) / _RELEASE_STEP) + 1):
            at = round(step * _RELEASE_STEP, 1)
            moments = trace({**script, at: case.release})
            if not moments[-1].blocked:
                yield at, [*alone[:-1], moments]


def _take(released_at: float | None, traces: Traces, end: float, axis: float) -> Take:
    marks = (round(index * JOB_SECONDS, 1) for index in range(ceil((axis - _ROOM_FOR_A_LABEL) / JOB_SECONDS)))
    ticks = [Tick(at / axis, f"{at:g} s") for at in marks]
    names = [f"worker {number}" for number in range(1, len(traces) + 1)] if len(traces) > 1 else [""]
    strips = [Strip(name, ticks, list(_lanes(moments, end, axis))) for name, moments in zip(names, traces, strict=True)]
    narration = [
        (at, f"{name}{': ' if name else ''}{words}")
        for name, moments in zip(names, traces, strict=True)
        for at, words in _narrated(moments)
    ]
    return Take(released_at, end, strips, sorted(narration, key=lambda entry: entry[0]))


def _lanes(moments: list[Moment], end: float, axis: float) -> Iterator[Lane]:
    def bars(value_of: Callable[[Moment], str], look_of: Callable[[str], Look]) -> list[Bar]:
        changes = [(next(same).at, value) for value, same in groupby(moments, value_of)]
        ends = [*(at for at, _ in changes[1:]), end]
        spans = ((at, until, value) for (at, value), until in zip(changes, ends, strict=True))
        return [
            Bar(at / axis, until / axis, look_of(value), value) for at, until, value in spans if value and until > at
        ]

    yield Lane("status", bars(lambda moment: moment.status, lambda status: _STATUS_LOOKS.get(status, "resting")))
    yield Lane("running job", bars(lambda moment: moment.running, lambda job: "running"))
    yield Lane("pending", bars(lambda moment: str(moment.pending), lambda count: "waiting"))
    calls = [moment.call for moment in moments if not moment.call.job]
    if pins := [Pin(call.t / axis, call.op) for call in calls if call.op not in BLOCKING_OPS]:
        yield Lane("other calls", pins=pins)
    returns = {call: moment.at for moment in moments for call, _ in moment.returned}
    for call in calls:
        if call.op in BLOCKING_OPS:
            cap = f"{returns[call]:g} s" if call in returns else ""
            yield Lane(call.op, [Bar(call.t / axis, returns.get(call, end) / axis, "blocked", "blocked", cap)])


def _narrated(moments: list[Moment]) -> Iterator[tuple[float, str]]:
    for before, moment in zip([moments[0], *moments], moments, strict=False):
        call = moment.call
        words = [] if call.op == "add" else [f"{call.job} ends" if call.job else f"{call.op} is called"]
        words += (f"{job} starts" for job in moment.started)
        if moment.status != before.status:
            words.append(f"the status is {moment.status}")
        for wait, error in moment.returned:
            words.append(f"{wait.op} returns with {f'the error {error}' if error else f'{moment.pending} pending'}")
        if words:
            yield moment.at, "; ".join(words)
