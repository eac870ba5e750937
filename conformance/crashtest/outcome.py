"""What happened in one trial."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from ...model.core.transitions import Rule
from .trial import Trial

Effect = Literal["survives", "archives", "repeats", "overlaps", "strands", "loses"]
"""What a fault did to a job, from best to worst."""
EFFECTS: tuple[Effect, ...] = get_args(Effect)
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
    injected: int = 0
    """How many of its faults."""
    effect: Effect = "survives"
    exercised: set[Rule] = field(default_factory=set[Rule])
    is_certain: bool = False
    """Whether timing has no part in its violation or its doubt, so that another run would end alike."""
    doubt: str = ""
    """Why nothing can be concluded from this run, if so."""

    @property
    def reached(self) -> bool:
        return self.injected == len(self.trial.faults)

    @property
    def as_run(self) -> Trial:
        """The trial without the faults whose points did not come."""
        return replace(self.trial, faults=self.trial.faults[: self.injected])
