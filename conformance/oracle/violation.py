"""The ways in which judging a line can end: a broken rule, a malformed history, or one beyond the model."""

from dataclasses import dataclass

from ...model import Rule, Transition
from ..protocol.wire import ProtocolError
from ..report import Line
from .matching import Mismatch

Fault = tuple[Rule, str]
"""A rule, and the op of the call at which it is broken."""


@dataclass
class Violation(Exception):
    """A line that no state of the model explains."""

    rule: Rule
    transition: Transition | None
    mismatch: Mismatch
    line: Line
    number: int
    trigger: str
    """The op of the last call before it, and for a reading, of the last that could change anything."""

    @property
    def fault(self) -> Fault:
        return self.rule, self.trigger

    @property
    def is_omission(self) -> bool:
        """Whether something failed to happen, which mere slowness could also look like."""
        return self.mismatch.kind in ("no event", "no return", "read")


@dataclass
class Unreadable(ProtocolError):
    problem: str
    number: int

    def __str__(self) -> str:
        return self.problem


class Unjudgeable(Exception):
    """The history is well formed, but holds something that the model cannot speak of."""


def id_of(line: Line, number: int) -> int:
    if type(found := line.get("id")) is not int:
        raise Unreadable("an id must be a whole number", number)
    return found
