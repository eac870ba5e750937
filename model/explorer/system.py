"""What the explorer is given: a transition system, and properties of it."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Edge[S, A: Hashable](NamedTuple):
    action: A
    state: S
    fair: Hashable = None
    """Who takes it, if they are weakly fair: they take some edge of theirs, or at some moment have none."""
    finite: bool = False
    """Edges marked so are assumed to be taken only finitely often."""


class System[S, A: Hashable](Protocol):
    def initial(self) -> Iterable[S]: ...

    def edges(self, state: S, /) -> Iterable[Edge[S, A]]: ...

    def key(self, state: S, /) -> Hashable:
        """States with one key are visited once, so they must agree on every property and have matching edges."""
        ...


@dataclass(frozen=True)
class Always[S]:
    name: str
    holds: Callable[[S], object]


@dataclass(frozen=True)
class AlwaysOnStep[S, A: Hashable]:
    name: str
    holds: Callable[[S, A, S], object]


@dataclass(frozen=True)
class AlwaysPossible[S]:
    """From every state, some path leads to one where it holds. A state without such a path is a deadlock."""

    name: str
    holds: Callable[[S], object]


@dataclass(frozen=True)
class Eventually[S]:
    """No fair behaviour stays for ever in states that await the same thing."""

    name: str
    awaited: Callable[[S], Iterable[Hashable]]


@dataclass(frozen=True)
class Sometimes[S]:
    name: str
    holds: Callable[[S], object]


type Property[S, A: Hashable] = Always[S] | AlwaysOnStep[S, A] | AlwaysPossible[S] | Eventually[S] | Sometimes[S]
