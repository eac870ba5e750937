"""Learning a target's open choices from what it does, and remembering which history ruled out each value."""

import threading
from collections.abc import Collection

from ...model import CHOICES, PROFILES, Choices, Hello, choosing, either_of
from ..report import Basis, Line
from .unseen_choices import unshowable_choices


class ChoiceLearning:
    def __init__(self, hello: Hello, declared: Choices) -> None:
        self._unshowable = unshowable_choices(hello, declared)
        self.possible = self.declared = declared.narrowed(self._unshowable)
        self._consulted: set[str] = set()
        self._ruled_out_by: dict[tuple[str, str], list[Line]] = {}
        self._lock = threading.Lock()

    def learn(self, settings: set[Choices], lines: list[Line]) -> bool:
        """Keep the values that explain a history. False if another history has just ruled them all out."""
        explaining = either_of(settings)
        with self._lock:
            before = self.possible.domains
            if explaining is not self.possible:
                after = {name: tuple(v for v in before[name] if v in explaining.domains[name]) for name in before}
                if not all(after.values()):
                    return False
                self._ruled_out_by |= {
                    (name, v): lines for name in before for v in before[name] if v not in after[name]
                }
                self.possible = choosing(after)
            if len(settings) > 1:
                self._consulted.update(name for each in settings for name in each)
        return True

    def contradiction(self, settings: set[Choices]) -> tuple[str, str, list[Line]] | None:
        """For a history that only these settings explain: a choice, the value it needs, and what ruled that out."""
        needed = either_of(settings).domains
        for name, possible in self.possible.domains.items():
            if set(needed[name]).isdisjoint(possible):
                return name, needed[name][0], self._ruled_out_by[name, needed[name][0]]
        return None

    def learnt(self) -> dict[str, str]:
        """The choices that are declared or shown. A lax value is never ruled out, so it counts only if needed."""
        shown: dict[str, str] = {}
        for name, values in self.possible.domains.items():
            if len(values) == 1 or (values[1:] == (CHOICES[name].lax,) and name in self._consulted):
                shown[name] = values[0]
        return {name: value for name, value in shown.items() if name not in self._unshowable}


def basis_of_choices(known: Collection[str], hello: Hello, recorded: Collection[str] = ()) -> dict[str, Basis]:
    """Where each choice's value comes from. `known` are those that have one, and `recorded` came from a history."""
    declared = {*PROFILES[hello.profile], *hello.choices, *(name for name in recorded if CHOICES[name].learnt)}
    return {
        name: "declared" if name in declared else "observed" if name in known and choice.learnt else "assumed"
        for name, choice in CHOICES.items()
    }
