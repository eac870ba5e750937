"""What the tables are made of: rules, transitions, and the concern that holds some of each."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .messages import Call
from .state import State

VARMQ = "VarMQ manual"
ASYNQ = "Asynq: Life of a Task"
INSPECTOR = "Asynq: Inspector"

ANY = "any"
"""The source of a transition that applies whatever the status."""

Subject = Any
"""What a transition acts on, which depends on its trigger: a call, a job, a slot or a turn."""
Guard = Callable[[State, Subject], object]
Subjects = Iterable[tuple[str, Subject]]
"""Subjects, each with the source under which its transition is looked up."""
Chances = Iterable[tuple[str, str, Subject]]
"""Subjects, each with its trigger and source."""


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    text: str
    source: str
    needs: tuple[str, ...] = ()
    """The features without which it does not apply."""
    tested_by: Callable[[State], object] | None = None
    """For a rule that no transition carries: a state that puts it to the test by being at rest."""


@dataclass(frozen=True, eq=False, repr=False)
class Transition:
    """Of the transitions for a trigger and a source, the first whose guard and choices hold is taken."""

    graph: Literal["worker", "job"] | None
    trigger: str
    source: str
    target: str
    rule: Rule
    guard: str = ""
    """`when`, in words."""
    when: Guard | None = None
    choices: Mapping[str, str] = field(default_factory=dict[str, str])
    """The transition exists only under these values of these choices."""
    effect: Callable[[State, Subject, str], State] | None = None
    """Given the state, the subject and `target`. Without one, nothing changes and the call ends here."""
    errors: tuple[str, ...] = ()
    """For a refusal: its error, and then any others that mean the same here."""
    owed: Callable[[State, Subject], bool] | None = None
    """For an unprompted transition that may be taken before it must: whether it must."""
    needs: tuple[str, ...] = ()
    passing: bool = False
    """No test can make sure that it is taken, so only the explorer covers it."""

    @property
    def id(self) -> str:
        ending = f"!{self.errors[0]}" if self.errors else f">{self.target}" if self.target != self.source else ""
        conditions = ", ".join(filter(None, (self.guard, *map("=".join, self.choices.items()))))
        return f"{self.trigger}: {self.source}{ending}" + (f" [{conditions}]" if conditions else "")

    def __repr__(self) -> str:
        return f"<{self.id}>"


@dataclass(frozen=True)
class Feature:
    """One part of the specification, with all that it adds to the model."""

    title: str
    rules: tuple[Rule, ...]
    calls: tuple[Transition, ...] = ()
    """Transitions that a call triggers."""
    steps: tuple[Transition, ...] = ()
    """Transitions that happen unprompted."""
    acts: Mapping[str, Callable[[State, Call], Subjects]] = field(default_factory=dict[str, Any])
    """For each op, what it acts on. The subjects' transitions are taken together, and the first gives the answer."""
    chances: tuple[Callable[[State, float], Chances], ...] = ()
    """What could happen unprompted in a state, at a real time. Each chance is a step of its own."""


def whatever_the_status(state: State, call: Call) -> Subjects:
    return ((ANY, call),)


def cells(table: str) -> Iterator[tuple[str, str, str]]:
    """Read a table that is written out as text: each cell, after the names of its line and its column."""
    columns, *lines = (line.split() for line in table.strip().splitlines())
    for name, *values in lines:
        for column, cell in zip(columns, values, strict=True):
            yield name, column, cell
