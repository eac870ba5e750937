"""Where sound queues differ, the model has a named choice. Until a choice is fixed, it is open."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

Domains = Mapping[str, tuple[str, ...]]
"""For each choice, the values that are still possible."""


@dataclass(frozen=True)
class Choice:
    """The first value is the specification's own."""

    name: str
    question: str
    values: tuple[str, ...]
    declared_only: tuple[str, ...] = ()
    """Values that could hide a bug. They are never learnt, and hold only if the adapter declares them."""
    lax: str | None = None
    """A value that allows all that the first does, so that no queue's behaviour rules it out."""

    @property
    def learnable(self) -> tuple[str, ...]:
        return tuple(value for value in self.values if value not in self.declared_only)

    @property
    def learnt(self) -> bool:
        return len(self.learnable) > 1


def declared(name: str, question: str, *values: str) -> Choice:
    """A choice whose first value holds unless the adapter declares another."""
    return Choice(name, question, values, declared_only=values[1:])


class Undecided(Exception):
    """The model consulted an open choice. Whoever drives it tries each value in turn."""

    def __init__(self, name: str) -> None:
        self.name = name


class Choices(dict[str, str]):
    """The fixed choices by name. Reading an open one raises `Undecided`. Equal ones are one object: see `choosing`."""

    def __init__(self, domains: Domains) -> None:
        super().__init__({name: values[0] for name, values in domains.items() if len(values) == 1})
        self.domains = domains

    def __missing__(self, name: str) -> str:
        raise Undecided(name)

    if TYPE_CHECKING:

        def __hash__(self) -> int: ...  # pyright: ignore[reportIncompatibleVariableOverride]

    else:
        __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__

    def allow(self, values: Mapping[str, str]) -> bool:
        """Whether they have these values, or, where they are open, might."""
        return all(value in self.domains[name] for name, value in values.items())

    def declares(self, name: str, value: str) -> bool:
        """For a value that is never learnt: whether it holds. Asking does not fork the choice."""
        return self.domains[name][0] == value

    @cache  # noqa: B019 (equal choices are one object, which lives for ever anyway)
    def forks(self, name: str) -> tuple[Choices, ...]:
        return tuple(self.narrowed({name: value}) for value in self.domains[name])

    def narrowed(self, fixed: Mapping[str, str]) -> Choices:
        return choosing({**self.domains, **{name: (value,) for name, value in fixed.items()}})

    @cached_property
    def likeliest(self) -> Choices:
        """Every open choice fixed at its first possible value."""
        return choosing({name: values[:1] for name, values in self.domains.items()})


def choosing(domains: Domains) -> Choices:
    return _interned(tuple(domains.items()))


@cache
def _interned(domains: tuple[tuple[str, tuple[str, ...]], ...]) -> Choices:
    return Choices(dict(domains))
