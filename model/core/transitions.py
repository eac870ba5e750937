"""Rules, and the transitions that carry them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .state import State

VARMQ = "VarMQ manual"
ASYNQ = "Asynq: Life of a Task"
INSPECTOR = "Asynq: Inspector"
PRACTICE = "Common practice"

ANY = "any"
"""The source of a transition that applies in every status."""

Subject = Any
"""What a transition acts on, which depends on its trigger: a call, a job, a slot or an attempt."""
Guard = Callable[[State, Subject], object]


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    text: str
    source: str
    needs: tuple[str, ...] = ()
    """What a target must have for it to apply: see `Hello.features`."""
    tested_by: Callable[[State], object] | None = None
    """For a rule that no transition carries: whether it forbids something in this state."""
    orders_starts: bool = False
    """Whether it says which job goes first, so that only a start can break it."""


class Usual(str):
    """The first value of a choice, where a transition's id does not spell it out."""


@dataclass(frozen=True, eq=False, repr=False)
class Transition:
    """Of the transitions for a trigger and a source, the first whose guard and choices hold is taken.

    Those with a guard come first, so that a feature can add an exception to a transition of another.
    """

    graph: Literal["worker", "job"] | None
    trigger: str
    source: str
    target: str
    rule: Rule
    guard: str = ""
    """`when`, in words."""
    when: Guard | None = None
    choices: Mapping[str, str] = field(default_factory=dict[str, str])
    """It exists only under these values of these choices."""
    effect: Callable[[State, Subject, str], State] | None = None
    """Given the state, the subject and `target`. Without one, nothing changes and the call ends here."""
    errors: tuple[str, ...] = ()
    """For a refusal: its error, and then any others that mean the same here."""
    may_fail: tuple[str, ...] = ()
    """Errors that the call may give instead of succeeding, to the same effect."""
    blocks: bool = False
    """The call stays blocked for as long as this is the transition that applies."""
    ends_call: bool = False
    """A call of several stages goes no further, although this has an effect."""
    answer_rule: Rule | None = None
    """The rule that a wrong answer to the call breaks, if that is not `rule`."""
    required: Guard | None = None
    """For a transition that may be taken before it must be: whether it must."""
    then: str | None = None
    """The trigger of a transition of the worker that is part of the same step."""
    event: str | None = None
    """What the handler of its job then reports."""
    needs: tuple[str, ...] = ()
    reached_under: Mapping[str, tuple[str, ...]] = field(default_factory=dict[str, tuple[str, ...]])
    """Choices that must have one of these values for its guard ever to hold."""
    transient: bool = False
    """No test can make sure that it is taken, so only the explorer covers it."""

    @property
    def conditions(self) -> str:
        choices = (f"{name}={value}" for name, value in self.choices.items() if not isinstance(value, Usual))
        return ", ".join(filter(None, (self.guard, *choices)))

    @property
    def id(self) -> str:
        ending = f"!{self.errors[0]}" if self.errors else f">{self.target}" if self.target != self.source else ""
        return f"{self.trigger}: {self.source}{ending}" + (f" [{self.conditions}]" if self.conditions else "")

    def __repr__(self) -> str:
        return f"<{self.id}>"


def never(state: State, subject: Subject) -> bool:
    return False


def cells(table: str) -> Iterator[tuple[str, str, str]]:
    """Read a table that is written out as text: each cell, after the names of its line and its column."""
    columns, *lines = (line.split() for line in table.strip().splitlines())
    for name, *values in lines:
        for column, cell in zip(columns, values, strict=True):
            yield name, column, cell


def errors_in(cell: str) -> tuple[str, ...]:
    """In a table, `!x` is the error x. Errors after a bar mean the same there."""
    return tuple(cell[1:].split("|")) if cell.startswith("!") else ()
