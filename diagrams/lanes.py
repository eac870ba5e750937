"""What a timeline shows: lanes under one axis. Every position is a fraction of the axis."""

from dataclasses import dataclass, field
from typing import Literal

Look = Literal["running", "waiting", "blocked", "halting", "resting"]

LANE_HEIGHT = 28
TEXT_HEIGHT = 14


@dataclass(frozen=True, slots=True)
class Bar:
    start: float
    end: float
    look: Look
    label: str = ""
    cap: str = ""
    """For a call that returns at `end`, the words beside its cap."""

    def label_fits(self, axis_width: int, letter_width: float) -> bool:
        return (self.end - self.start) * axis_width > len(self.label) * letter_width + (16 if self.cap else 7)


@dataclass(frozen=True, slots=True)
class Marker:
    """Something that took no time."""

    at: float
    label: str
    label_before: bool = False


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    bars: list[Bar] = field(default_factory=list[Bar])
    markers: list[Marker] = field(default_factory=list[Marker])


@dataclass(frozen=True, slots=True)
class Tick:
    at: float
    label: str
    details: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TimelineRow:
    """A part of the axis. A long timeline has several, one below another."""

    caption: str
    ticks: list[Tick]
    lanes: list[Lane]
    fault: Marker | None = None
    footnote: str = ""

    @property
    def lanes_top(self) -> int:
        return 24 + TEXT_HEIGHT * max((len(tick.details) for tick in self.ticks), default=0)

    @property
    def lanes_bottom(self) -> int:
        return self.lanes_top + LANE_HEIGHT * len(self.lanes)

    @property
    def height(self) -> int:
        return self.lanes_bottom + (40 if self.fault or self.footnote else 14)
