"""Running the state machine under Hypothesis, with the outcomes of a user's own rules told to the session."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from functools import wraps

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis.errors import FlakyStrategyDefinition, HypothesisException
from hypothesis.stateful import run_state_machine_as_test  # pyright: ignore

from ..generators.state_machine import QueueMachine
from ..report import OWN
from .machine_session import MachineSession

STEPS_IN_AN_EXAMPLE = 40
_MARKERS = ("hypothesis_stateful_rule", "hypothesis_stateful_initialize_rule", "hypothesis_stateful_invariant")
"""The attributes in which Hypothesis's decorators keep the function that it will call."""


def own_sentences(machine: type[QueueMachine]) -> dict[str, str]:
    """The id of each rule that a subclass adds, with the first line of its docstring."""
    return {
        OWN + name: (inspect.getdoc(method) or name.replace("_", " ")).splitlines()[0]
        for name, method, _ in _own_members(machine)
    }


def _own_members(machine: type[QueueMachine]) -> Iterator[tuple[str, Callable[..., object], str]]:
    for name, method in inspect.getmembers(machine, inspect.isfunction):
        if method is not getattr(QueueMachine, name, None):
            yield from ((name, method, marker) for marker in _MARKERS if hasattr(method, marker))


def _judged(name: str, method: Callable[..., object], marker: str, session: MachineSession) -> Callable[..., object]:
    """The same rule, with its outcome told to the session and not to Hypothesis."""
    marked = getattr(method, marker)

    @wraps(method)
    def judged(*arguments: object, **drawn: object) -> object:
        with session.judging(OWN + name, passed_on=HypothesisException):
            return marked.function(*arguments, **drawn)
        return None

    setattr(judged, marker, dataclasses.replace(marked, function=judged))
    return judged


def run_machine(machine: type[QueueMachine], session: MachineSession, random_seed: int, examples: int) -> None:
    own = {name: _judged(name, method, marker, session) for name, method, marker in _own_members(machine)}
    staged = type(machine.__name__, (machine,), own)

    @seed(random_seed)
    def factory() -> QueueMachine:
        return staged(session)

    generate_only = settings(
        max_examples=examples,
        stateful_step_count=STEPS_IN_AN_EXAMPLE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),  # pyright: ignore[reportArgumentType]
    )
    try:
        run_state_machine_as_test(factory, settings=generate_only)  # pyright: ignore[reportArgumentType]
    except FlakyStrategyDefinition as flaky:  # This is how Hypothesis reports an example that was cut short.
        raise flaky.__context__ or flaky from None
