"""What a lifecycle diagram says, apart from any file format."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from ..model import Lifecycle

BEGINNING = "new"
"""The state that is drawn as a dot."""


class Mark(Enum):
    """What became of a transition, most serious first. Sign, weight and arrowhead each say it without the colour."""

    BROKEN = ("✗", "red", 3.0, "diamond")
    MISSED = ("○", "amber", 1.2, "empty")
    ASSUMED = ("?", "blue", 0.9, "odot")
    COVERED = ("✓", "green", 1.8, "normal")
    UNSUPPORTED = ("⊘", "faint", 0.5, "vee")

    def __init__(self, sign: str, colour: str, weight: float, head: str) -> None:
        self.sign, self.colour, self.weight, self.head = sign, colour, weight, head


@dataclass(frozen=True)
class Label:
    """Triggers that share a guard and a mark."""

    triggers: tuple[str, ...]
    guard: str = ""
    mark: Mark | None = None

    @property
    def lines(self) -> list[str]:
        """Short lines, since wide labels push the states apart."""
        lines = [self.mark.sign if self.mark else ""]
        guard = f"[{self.guard}]".replace(", ", ",\n").replace(" = ", "\n= ").splitlines() if self.guard else []
        words = [*(f"{trigger}," for trigger in self.triggers[:-1]), *self.triggers[-1:]]
        for word in (*words, *guard):
            if len(lines[-1]) > 1 and len(lines[-1]) + len(word) > 14:
                lines.append(word)
            else:
                lines[-1] = f"{lines[-1]} {word}".lstrip()
        return lines


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    unprompted: bool
    labels: tuple[Label, ...]

    @property
    def mark(self) -> Mark | None:
        return next((mark for mark in Mark if any(label.mark is mark for label in self.labels)), None)

    @property
    def colour(self) -> str:
        return self.mark.colour if self.mark else "ink" if self.unprompted else "blue"

    @property
    def weight(self) -> float:
        return self.mark.weight if self.mark else 1.3

    @property
    def head(self) -> str:
        return self.mark.head if self.mark else "normal"


@dataclass(frozen=True)
class Box:
    state: str
    optional: bool = False
    reached: bool = True
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> tuple[str, ...]:
        return ("optional", *self.notes) if self.optional else self.notes


@dataclass(frozen=True)
class Drawing:
    which: Lifecycle | Literal["attempt"]
    title: str
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]
    key: tuple[tuple[Mark, str], ...] = ()
    """What each mark means here."""
