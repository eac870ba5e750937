"""Setting a history out in strips, as music is set in staves.

The axis is the order of the lines and not the clock, on which a race of microseconds would vanish beside one silence.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap

from ..conformance.report import Failure, Line
from .lanes import Bar, Lane, Look, Pin, Strip, Tick
from .timeline_events import Instance, LaneKey, Place, Step, Stretch, instances
from .wording import shortened

AXIS_WIDTH = 760
"""In pixels. The steps are as wide as their words, and a strip takes as many as fit."""
_LETTER_WIDTH = 7
_MOST_PASSING = 6
"""If more bars of a kind only pass through a strip they are counted, or a backlog would fill every strip."""
_MOST_IN_A_REPORT = 8
_GROUPS = ("reading", "job", "call")


def history_strips(
    lines: Iterable[tuple[int, Line]], failures: Mapping[int, Failure], captioned: bool = True
) -> list[Strip]:
    """The timeline of numbered lines. `failures` are by their offending lines, and a caption names a strip's first."""
    return [strip for instance in instances(lines, failures) for strip in _Layout(instance, captioned).strips()]


def failure_strips(failure: Failure) -> list[Strip]:
    return _last_strips(failure.history, {len(failure.history): failure})


def witness_strips(failure: Failure) -> list[Strip]:
    return _last_strips(failure.contradicts or (), {})


def _last_strips(lines: Iterable[Line], failures: Mapping[int, Failure]) -> list[Strip]:
    return history_strips(enumerate(lines, 1), failures, captioned=False)[-_MOST_IN_A_REPORT:]


class _Layout:
    def __init__(self, instance: Instance, captioned: bool) -> None:
        self._instance = instance
        self._captioned = captioned
        self._rows: list[list[Step]] = [[]]
        self._columns: dict[Step, tuple[int, float, float]] = {}
        """For each step: its strip, its left edge and its width."""
        self._headings = {step: _heading(step) for step in instance.steps}
        widths = {step: _width(step, *heading) for step, heading in self._headings.items()}
        used = 0
        for step, width in widths.items():
            if used + width > AXIS_WIDTH:
                self._rows.append([])
                used = 0
            self._rows[-1].append(step)
            used += width
        for index, row in enumerate(self._rows):
            left, total = 0, sum(widths[step] for step in row)
            for step in row:
                self._columns[step] = index, left / total, widths[step] / total
                left += widths[step]

    def strips(self) -> Iterator[Strip]:
        starting, ending = defaultdict[int, list[Stretch]](list), defaultdict[int, list[Stretch]](list)
        for stretch in self._instance.stretches:
            starting[self._strip_of(stretch.start)].append(stretch)
            ending[self._strip_of(stretch.end) if stretch.end else -1].append(stretch)
        pins = defaultdict[int, list[tuple[LaneKey, Pin]]](list)
        for (key, _), (place, value) in self._instance.readings.items():
            pins[self._strip_of(place)].append((key, Pin(self._at(place), shortened(value, 24), label_before=True)))
        passing: dict[Look, dict[Stretch, None]] = {"running": {}, "waiting": {}, "blocked": {}}
        fault = self._instance.fault
        for index, row in enumerate(self._rows):
            arriving = [stretch for stretch in ending[index] if stretch in passing[stretch.look]]
            for stretch in arriving:
                del passing[stretch.look][stretch]
            crowds = {look: len(bars) for look, bars in passing.items() if len(bars) > _MOST_PASSING}
            drawn = [*arriving, *(bar for look in passing if look not in crowds for bar in passing[look])]
            drawn += starting[index]
            yield Strip(
                f"from line {row[0].line_number:,}" if self._captioned else "",
                [Tick(self._at(Place(step, 0)), *self._headings[step]) for step in row],
                self._lanes(index, sorted(drawn, key=lambda stretch: stretch.start.step.line_number), pins[index]),
                Pin(self._at(fault), self._instance.broken_rule) if fault and self._strip_of(fault) == index else None,
                ", ".join(f"and {count:,} more {look}" for look, count in crowds.items()),
            )
            for stretch in starting[index]:
                if not stretch.end or self._strip_of(stretch.end) > index:
                    passing[stretch.look][stretch] = None

    def _strip_of(self, place: Place) -> int:
        return self._columns[place.step][0]

    def _at(self, place: Place) -> float:
        """What is heard is spread over the step, up to a little before the next."""
        _, left, width = self._columns[place.step]
        return left + width * place.heard / (place.step.heard + 0.5)

    def _lanes(self, index: int, stretches: list[Stretch], pins: list[tuple[LaneKey, Pin]]) -> list[Lane]:
        keys = dict.fromkeys([*(stretch.lane for stretch in stretches), *(key for key, _ in pins)])
        lanes = {key: Lane(key.name) for key in sorted(keys, key=lambda key: _GROUPS.index(key.group))}
        for stretch in stretches:
            start = self._at(stretch.start) if self._strip_of(stretch.start) == index else 0
            end, cap = 1, ""
            if stretch.end and self._strip_of(stretch.end) == index:
                end, cap = self._at(stretch.end), shortened(stretch.cap, 20)
            lanes[stretch.lane].bars.append(Bar(start, end, stretch.look, stretch.label, cap))
        for key, pin in pins:
            lanes[key].pins.append(pin)
        return list(lanes.values())


def _heading(step: Step) -> tuple[str, tuple[str, ...]]:
    name, _, arguments = step.words.partition(" ")
    details = wrap(arguments[:100], 18, max_lines=4, placeholder=" …", break_on_hyphens=False) if arguments else []
    if step.error:
        details.append(f"→ {shortened(step.error, 18)}")
    return f"{step.number if step.number > 0 else ''} {shortened(name, 20)}".lstrip(), tuple(details)


def _width(step: Step, label: str, details: tuple[str, ...]) -> int:
    return max(76, _LETTER_WIDTH * max(map(len, (label, *details))) + 12, min(step.heard * 24, 240))
