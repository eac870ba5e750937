"""What happened in one trial."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from ...model.core.transitions import Rule
from .trial import Trial

Effect = Literal["survives", "archives", "repeats", "overlaps", "strands", "loses"]
"""What a fault did to a job, from best to worst."""
EventKind = Literal["process", "request", "attempt", "answer", "fault", "command"]


class Event(Struct, frozen=True, omit_defaults=True):
    t: float
    """Seconds since the trial began."""
    who: str
    """`worker 1`, `enqueue`, `store` and so on."""
    kind: EventKind
    text: str
    detail: str = ""
    job: str = ""


@dataclass(frozen=True)
class Violation:
    rule: Rule
    expected: str
    observed: str


@dataclass
class Outcome:
    trial: Trial
    events: list[Event] = field(default_factory=list[Event])
    violation: Violation | None = None
    reached: bool = False
    """Whether every fault was injected."""
    effect: Effect = "survives"
    exercised: set[Rule] = field(default_factory=set[Rule])
    doubt: str = ""
    """Why nothing can be concluded from this run, if so."""
