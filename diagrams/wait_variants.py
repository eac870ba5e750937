"""The variants of a case of the wait timeline: one without the release, and one for each moment of release."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from ..model import BLOCKING_OPS
from .lanes import Bar, Lane, Look, Marker, Tick, TimelineRow
from .wait_cases import Case
from .wait_traces import JOB_SECONDS, TraceStep, trace

_RELEASE_STEP = 0.4
_LINGER = 2.0
"""How long the picture runs on once nothing more happens."""
_ROOM_FOR_A_LABEL = 1.5
_STATUS_LOOKS: dict[str, Look] = {"running": "running", "pausing": "halting", "stopping": "halting"}

Traces = Sequence[list[TraceStep]]
"""One for each worker."""


@dataclass(frozen=True)
class Variant:
    released_at: float | None
    end: float
    rows: list[TimelineRow]
    narration: list[tuple[float, str]]


@dataclass(frozen=True)
class CaseVariants:
    case: Case
    axis: float
    """The seconds that the picture spans, in every variant."""
    variants: list[Variant]


def variants_of(case: Case) -> CaseVariants:
    alone = [trace(script) for script in case.scripts]
    released = dict(_releases(case, alone))
    axis = max(map(_end, (alone, *released.values())))
    first = _variant(None, alone, max(released, default=axis), axis, case.release)
    return CaseVariants(case, axis, [first, *(_variant(at, traces, axis, axis) for at, traces in released.items())])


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


def _variant(released_at: float | None, traces: Traces, end: float, axis: float, release: str | None = None) -> Variant:
    marks = (round(index * JOB_SECONDS, 1) for index in range(ceil((axis - _ROOM_FOR_A_LABEL) / JOB_SECONDS)))
    ticks = [Tick(at / axis, f"{at:g} s") for at in marks]
    names = [f"worker {number}" for number in range(1, len(traces) + 1)] if len(traces) > 1 else [""]
    rows = [
        TimelineRow(name, ticks, list(_lanes(moments, end, axis))) for name, moments in zip(names, traces, strict=True)
    ]
    narration = [
        (at, f"{name}{': ' if name else ''}{words}")
        for name, moments in zip(names, traces, strict=True)
        for at, words in _narration(moments)
    ]
    if released_at is None:
        narration += [
            (end, f"{name}{': ' if name else ''}{_never_returns(op, release)}")
            for name, moments in zip(names, traces, strict=True)
            for op in _left_blocked(moments)
        ]
    return Variant(released_at, end, rows, sorted(narration, key=lambda entry: entry[0]))


def _left_blocked(moments: list[TraceStep]) -> list[str]:
    returned = {call for moment in moments for call, _ in moment.returned}
    return [each.call.op for each in moments if each.call.op in BLOCKING_OPS and each.call not in returned]


def _never_returns(op: str, release: str | None) -> str:
    return f"nothing more will happen, so {op} stays blocked for ever" + (
        f", unless {release} is called" if release else ""
    )


def _lanes(moments: list[TraceStep], end: float, axis: float) -> Iterator[Lane]:
    def bars(value_of: Callable[[TraceStep], str], look_of: Callable[[str], Look]) -> list[Bar]:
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
    if markers := [Marker(call.t / axis, call.op) for call in calls if call.op not in BLOCKING_OPS]:
        yield Lane("other calls", markers=markers)
    returns = {call: moment.at for moment in moments for call, _ in moment.returned}
    for call in calls:
        if call.op in BLOCKING_OPS:
            cap = f"{returns[call]:g} s" if call in returns else ""
            yield Lane(call.op, [Bar(call.t / axis, returns.get(call, end) / axis, "blocked", "blocked", cap)])


def _narration(moments: list[TraceStep]) -> Iterator[tuple[float, str]]:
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
