"""Laying a history out as a timeline, which wraps onto several rows.

The axis is the order of the lines and not the clock, on which a race of microseconds would vanish beside one silence.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap

from ..conformance.report import Failure, Line
from .lanes import Bar, Lane, Look, Marker, Tick, TimelineRow
from .timeline_events import Instance, Interval, LaneKey, Place, Step, instances
from .wording import shortened

AXIS_WIDTH = 760
"""In pixels. The steps are as wide as their words, and a row takes as many as fit."""
_LETTER_WIDTH = 7
_MOST_PASSING = 6
"""If more bars of a kind only pass through a row they are counted, or a backlog would fill every row."""
_MOST_IN_A_REPORT = 8
_GROUPS = ("reading", "job", "call")


def history_rows(
    lines: Iterable[tuple[int, Line]], failures: Mapping[int, Failure], captioned: bool = True
) -> list[TimelineRow]:
    """The timeline of numbered lines. `failures` are by their offending lines, and a caption names a row's first."""
    return [row for instance in instances(lines, failures) for row in _Layout(instance, captioned).rows()]


def failure_rows(failure: Failure) -> list[TimelineRow]:
    return _last_rows(failure.history, {len(failure.history): failure})


def witness_rows(failure: Failure) -> list[TimelineRow]:
    return _last_rows(failure.contradicts or (), {})


def _last_rows(lines: Iterable[Line], failures: Mapping[int, Failure]) -> list[TimelineRow]:
    return history_rows(enumerate(lines, 1), failures, captioned=False)[-_MOST_IN_A_REPORT:]


class _Layout:
    def __init__(self, instance: Instance, captioned: bool) -> None:
        self._instance = instance
        self._captioned = captioned
        self._steps_by_row: list[list[Step]] = [[]]
        self._columns: dict[Step, tuple[int, float, float]] = {}
        """For each step: its row, its left edge and its width."""
        self._headings = {step: _heading(step) for step in instance.steps}
        widths = {step: _width(step, *heading) for step, heading in self._headings.items()}
        used = 0
        for step, width in widths.items():
            if used + width > AXIS_WIDTH:
                self._steps_by_row.append([])
                used = 0
            self._steps_by_row[-1].append(step)
            used += width
        for index, steps in enumerate(self._steps_by_row):
            left, total = 0, sum(widths[step] for step in steps)
            for step in steps:
                self._columns[step] = index, left / total, widths[step] / total
                left += widths[step]

    def rows(self) -> Iterator[TimelineRow]:
        starting, ending = defaultdict[int, list[Interval]](list), defaultdict[int, list[Interval]](list)
        for interval in self._instance.intervals:
            starting[self._row_of(interval.start)].append(interval)
            ending[self._row_of(interval.end) if interval.end else -1].append(interval)
        markers = defaultdict[int, list[tuple[LaneKey, Marker]]](list)
        for (key, _), (place, value) in self._instance.readings.items():
            markers[self._row_of(place)].append((key, Marker(self._at(place), shortened(value, 24), label_before=True)))
        passing: dict[Look, dict[Interval, None]] = {"running": {}, "waiting": {}, "blocked": {}}
        fault = self._instance.fault
        for index, steps in enumerate(self._steps_by_row):
            arriving = [interval for interval in ending[index] if interval in passing[interval.look]]
            for interval in arriving:
                del passing[interval.look][interval]
            summarised = {look: len(bars) for look, bars in passing.items() if len(bars) > _MOST_PASSING}
            drawn = [*arriving, *(bar for look in passing if look not in summarised for bar in passing[look])]
            drawn += starting[index]
            yield TimelineRow(
                f"from line {steps[0].line_number:,}" if self._captioned else "",
                [Tick(self._at(Place(step, 0)), *self._headings[step]) for step in steps],
                self._lanes(index, sorted(drawn, key=lambda interval: interval.start.step.line_number), markers[index]),
                Marker(self._at(fault), self._instance.broken_rule) if fault and self._row_of(fault) == index else None,
                ", ".join(f"and {count:,} more {look}" for look, count in summarised.items()),
            )
            for interval in starting[index]:
                if not interval.end or self._row_of(interval.end) > index:
                    passing[interval.look][interval] = None

    def _row_of(self, place: Place) -> int:
        return self._columns[place.step][0]

    def _at(self, place: Place) -> float:
        """A step's events are spread over its width, up to a little before the next."""
        _, left, width = self._columns[place.step]
        return left + width * place.events / (place.step.events + 0.5)

    def _lanes(self, index: int, intervals: list[Interval], markers: list[tuple[LaneKey, Marker]]) -> list[Lane]:
        keys = dict.fromkeys([*(interval.lane for interval in intervals), *(key for key, _ in markers)])
        lanes = {key: Lane(key.name) for key in sorted(keys, key=lambda key: _GROUPS.index(key.group))}
        for interval in intervals:
            start = self._at(interval.start) if self._row_of(interval.start) == index else 0
            end, cap = 1, ""
            if interval.end and self._row_of(interval.end) == index:
                end, cap = self._at(interval.end), shortened(interval.cap, 20)
            lanes[interval.lane].bars.append(Bar(start, end, interval.look, interval.label, cap))
        for key, marker in markers:
            lanes[key].markers.append(marker)
        return list(lanes.values())


def _heading(step: Step) -> tuple[str, tuple[str, ...]]:
    name, _, arguments = step.words.partition(" ")
    details = wrap(arguments[:100], 18, max_lines=4, placeholder=" …", break_on_hyphens=False) if arguments else []
    if step.error:
        details.append(f"→ {shortened(step.error, 18)}")
    return f"{step.number if step.number > 0 else ''} {shortened(name, 20)}".lstrip(), tuple(details)


def _width(step: Step, label: str, details: tuple[str, ...]) -> int:
    return max(76, _LETTER_WIDTH * max(map(len, (label, *details))) + 12, min(step.events * 24, 240))
