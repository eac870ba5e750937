"""The layout of a failed trial: a lane for each process and for the store, and a column for each event."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..conformance.crashtest.outcome import Event

STORE = "store"
COMMANDS = "commands"

Tone = Literal["up", "running", "down"]


@dataclass
class Span:
    tone: Tone
    start: int
    end: int
    """Both are columns."""
    label: str = ""


@dataclass
class Lane:
    name: str
    spans: list[Span] = field(default_factory=list[Span])


@dataclass(frozen=True)
class Mark:
    event: Event
    lane: int


@dataclass(frozen=True)
class Timeline:
    lanes: list[Lane]
    """The store's is the last."""
    marks: list[Mark]


def timeline_of(events: Sequence[Event]) -> Timeline:
    last = len(events)
    workers = dict.fromkeys(event.who for event in events if event.who.startswith("worker"))
    lanes = {name: Lane(name) for name in (COMMANDS, *workers, STORE)}
    lanes[STORE].spans.append(Span("up", 0, last))
    unended: dict[tuple[str, Tone, str], Span] = {}
    marks: list[Mark] = []
    for column, event in enumerate(events):
        lane = lanes.get(event.who, lanes[COMMANDS])
        marks.append(Mark(event, list(lanes).index(lane.name)))
        attempt = " ".join([f"{event.job},", *event.detail.split()[:2]]) if event.kind in ("attempt", "answer") else ""
        begins: Tone | None = "running" if event.kind == "attempt" else _BEGINS.get(event.text)
        if begins:
            unended[event.who, begins, attempt] = span = Span(begins, column, last, attempt)
            lane.spans.append(span)
        ends = _ENDS.get(event.text, ("running",) if event.kind == "answer" else ())
        for tone in ends:
            if span := unended.pop((event.who, tone, attempt), None):
                span.end = column
    return Timeline(list(lanes.values()), marks)


_BEGINS: dict[str, Tone] = {"starts": "up", "is frozen": "down", "is held": "down", "goes down": "down"}
_ENDS: dict[str, tuple[Tone, ...]] = {
    **dict.fromkeys(("is killed", "exits", "is restarted"), ("up", "down")),
    **dict.fromkeys(("continues", "goes on", "is back"), ("down",)),
}
