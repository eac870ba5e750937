"""The one definition of an operation, and the feature that holds some operations with their rules and transitions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from .choices import Choice
from .messages import Call
from .state import State, find
from .transitions import ANY, Rule, Subject, Transition

Targets = Sequence[tuple[str, Subject]]
"""Subjects, each with the source under which its transition is looked up."""
Enabled = Iterable[tuple[str, str, Subject]]
"""Unprompted steps that could be taken: a trigger, a source and a subject for each."""

Trait = Literal[
    "waits",  # It blocks until the condition in its transition holds.
    "passive",  # It changes nothing.
    "by_adapter",  # It is the adapter's own work, so an error from it says nothing of the queue.
    "immediate",  # It takes effect as it is called, since nothing can show the effect until a later step.
    "makes_job",  # Its `job` is a new name.
    "takes_job",  # Its `job` names one that was added before.
    "makes_work",  # It can give the worker more to do, so liveness assumes that it is not called for ever.
    "changes_settings",  # What it sets may or may not outlive a crash.
    "kills_handlers",
]


class Now(Struct, frozen=True):
    """When an unprompted step happens."""

    time: float = 0
    """The real time."""
    earliest: float = 0
    """A timer that the step sets may have been running since this time, as when the step is part of an `advance`."""


def in_any_status(state: State, call: Call) -> Targets:
    return ((ANY, call),)


def by_status(state: State, call: Call) -> Targets:
    return ((state.worker.status, call),)


def by_job_state(state: State, call: Call) -> Targets:
    job = find(state, call.job)
    return ((job.state, job),)


@dataclass(frozen=True, eq=False)
class Operation:
    """The sets of operations, the validation of calls, the JSON schema and the generators all derive from this."""

    name: str
    targets: Callable[[State, Call], Targets] | None = None
    """What it acts on. The transitions of all its subjects are taken together, and the first gives the answer."""
    traits: tuple[Trait, ...] = ()
    fields: tuple[str, ...] = ()
    """The fields of `Call` that it must have."""
    options: tuple[str, ...] = ()
    """Those that it may have."""
    stages: tuple[str, ...] = ()
    """For a call made of others. They are not atomic, and the first to give an error ends the call."""


def on_a_job(name: str, *traits: Trait) -> Operation:
    return Operation(name, by_job_state, ("takes_job", *traits), ("job",))


def on_a_worker(name: str, *traits: Trait, fields: tuple[str, ...] = ()) -> Operation:
    return Operation(name, by_status, traits, fields, ("worker",))


@dataclass(frozen=True)
class Feature:
    """One part of the specification, with all that it adds to the model."""

    title: str
    rules: tuple[Rule, ...]
    operations: tuple[Operation, ...] = ()
    choices: tuple[Choice, ...] = ()
    calls: tuple[Transition, ...] = ()
    """Transitions that a call triggers."""
    steps: tuple[Transition, ...] = ()
    """Transitions that happen unprompted."""
    enabled: Callable[[State, Now], Enabled] | None = None
    """Which of those could be taken in a state. Each is a step of its own."""
