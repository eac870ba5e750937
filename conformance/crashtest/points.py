"""Finding fault points in runs with no fault, and recognising one when it comes again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from .requests import Request
from .trial import Fault, Place, Point, Side

MOST_OCCURRENCES = 3
"""A request that comes more often than this in one phase is a poll or a heartbeat. Only its first is a point."""
_MOST_KEPT = 5000


@dataclass(frozen=True)
class Sighting:
    place: Place
    phase: int
    during_handler: bool
    request: Request
    recent: tuple[str, ...]
    """The labels of the last few requests on its connection, ending with its own."""


@dataclass
class Traffic:
    """The requests of one run, since it began or since its last fault."""

    sightings: list[Sighting] = field(default_factory=list[Sighting])
    """Those that wrote or returned a job."""
    fruitless: dict[tuple[str, str], Request] = field(default_factory=dict[tuple[str, str], Request])
    """One of each kind of the others."""

    def add(self, sighting: Sighting) -> None:
        request = sighting.request
        if len(self.sightings) + len(self.fruitless) >= _MOST_KEPT:
            return
        if request.is_fault_point:
            self.sightings.append(sighting)
        else:
            self.fruitless.setdefault((request.command, request.label), request)

    def copy(self) -> Traffic:
        return Traffic(list(self.sightings), dict(self.fruitless))


@dataclass(frozen=True)
class Found:
    point: Point
    regular: bool
    """It came in both runs, so a trial can count on it."""
    background: bool
    """A worker sends it even when there is no job."""
    polled: bool
    """The same request also comes when it finds nothing to do."""
    wrote: bool
    poll: str
    """The label of the last request up to this one that is also sent when there is nothing to do."""


def is_like(point: Point, request: Request) -> bool:
    return request.command == point.command and request.words.issuperset(point.words)


def _matches(point: Point, place: Place, request: Request, side: Side) -> bool:
    if place != point.place or not is_like(point, request):
        return False
    if side == "before":  # What it would return is not known yet, and makes no difference to a client that is cut off.
        return point.returns_job or request.named == point.job
    return request.is_fault_point and request.job == point.job and bool(request.returned) == point.returns_job


class Trigger:
    """Watches for the point of a fault. A point that its phase did not bring is taken when it first comes later."""

    def __init__(self, fault: Fault) -> None:
        self.fault, self._seen = fault, 0

    def fires(self, place: Place, phase: int, request: Request, side: Side) -> bool:
        point = self.fault.point
        if phase < point.phase or not _matches(point, place, request, side):
            return False
        is_due = phase > point.phase or self._seen + 1 >= point.occurrence
        self._seen += side == "after"
        return is_due and side == self.fault.side


def find_points(first: Traffic, second: Traffic, idle: Traffic | None = None) -> list[Found]:
    """The points of two runs of one trial, in order. `idle` is what a worker sent when it had no job."""
    idle = idle or Traffic()
    others = [*first.fruitless.values(), *idle.fruitless.values(), *(each.request for each in idle.sightings)]
    polls = {other.label for other in others}
    vocabulary = _words(first.sightings) & _words(second.sightings)
    kinds = {_kind(each, vocabulary): each for each in reversed((*first.sightings, *second.sightings))}
    order = dict.fromkeys(_kind(each, vocabulary) for each in (*first.sightings, *second.sightings))
    idle_kinds = {_kind(each, vocabulary, phase=0) for each in idle.sightings}
    counts = [Counter(_kind(each, vocabulary) for each in run.sightings) for run in (first, second)]
    found: list[Found] = []
    for kind in order:
        sighting, request = kinds[kind], kinds[kind].request
        fewest, most = sorted(count[kind] for count in counts)
        background = _kind(sighting, vocabulary, phase=0) in idle_kinds
        if background and any(each.background and replace(kind, phase=0) == _unlabelled(each.point) for each in found):
            continue
        repeats = background or sighting.during_handler or fewest != most or most > MOST_OCCURRENCES
        polled = any(is_like(kind, other) for other in others)
        poll = next((label for label in reversed(sighting.recent) if label in polls), "")
        point = replace(kind, during_handler=sighting.during_handler and not background, label=request.label)
        found += [
            Found(replace(point, occurrence=occurrence), fewest > 0, background, polled, request.wrote, poll)
            for occurrence in range(1, 2 if repeats else most + 1)
        ]
    return found


def _words(sightings: Sequence[Sighting]) -> frozenset[str]:
    return frozenset(word for each in sightings for word in each.request.words)


def _kind(sighting: Sighting, vocabulary: frozenset[str], phase: int | None = None) -> Point:
    request = sighting.request
    words = tuple(sorted(request.words & vocabulary))
    phase = sighting.phase if phase is None else phase
    return Point(sighting.place, phase, request.command, words, request.job, bool(request.returned))


def _unlabelled(point: Point) -> Point:
    return replace(point, phase=0, label="")
