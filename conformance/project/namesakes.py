"""A process has one module of each name, so adapters in one process cannot each have their own."""

import os
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from importlib.machinery import PathFinder

from ..errors import InputError


class Namesakes:
    """Notices when a name that has been imported means one file to one target, and another file to another."""

    def __init__(self) -> None:
        self._first_modules = set(sys.modules)
        self._first_path = set(sys.path)
        self._paths: dict[str, list[str]] = {}
        """For each target in this process, the `sys.path` that it would have if it were alone."""

    @contextmanager
    def loading(self, target: str) -> Generator[None]:
        before = Counter(sys.path)
        yield
        if added := Counter(sys.path) - before:
            self._paths[target] = [entry for entry in sys.path if entry in added or entry in self._first_path]
        self.refuse_any()

    def refuse_any(self) -> None:
        """Call it after the checks too, since an adapter may import its queue only when it is first used."""
        if len(self._paths) < 2:
            return
        for name in [name for name in sys.modules.copy() if name not in self._first_modules and "." not in name]:
            meanings = {place: target for target, path in self._paths.items() if (place := _place_of(name, path))}
            if len(meanings) > 1:
                each = " and ".join(f"{place} to {target}" for place, target in meanings.items())
                raise InputError(
                    f"one process can import only one module named {name}, but it means {each}. "
                    "Rename one, or check each target with --json and compare the reports"
                )


def _place_of(module: str, path: list[str]) -> str | None:
    """The module's file, or the first folder of a package with no `__init__.py`."""
    spec = PathFinder.find_spec(module, path)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    return os.path.realpath(place) if place else None
