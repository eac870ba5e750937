"""Finding the class that `package.module:Class` or `folder/file.py:Class` names."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..errors import InputError
from ..kit import Adapter
from ..target import Command
from ..wording import suggestion
from .settings import Settings

if TYPE_CHECKING:
    from ..phases.state_machine import QueueMachine

T = TypeVar("T")


def own_target(settings: Settings) -> Command | type[Adapter] | None:
    """The command or the adapter class that the settings name. None for a bundled target."""
    env = {"QUEUESPEC_REDIS_URL": settings.redis} if settings.redis else {}
    if isinstance(settings.target, list):
        return Command(settings.target, env, folder=settings.target_folder)
    if settings.target and ":" in settings.target:
        os.environ.update(env)
        return _load(settings.target, Adapter, settings.target_folder)
    return None


def load_machine(spelling: str, folder: Path) -> "type[QueueMachine]":
    from ..phases.state_machine import QueueMachine

    return _load(spelling, QueueMachine, folder)


def _load(spelling: str, base: type[T], folder: Path) -> type[T]:
    where, _, name = spelling.rpartition(":")
    if not where:
        raise InputError(f"name the class too, as in {spelling}:Class")
    sys.path.insert(0, os.path.abspath(folder))
    file = None
    if where.endswith(".py") or os.sep in where:
        file = folder / f"{where.removesuffix('.py')}.py"
        if not file.is_file():
            raise InputError(f"cannot load {spelling}: there is no file {file}")
        sys.path.insert(0, os.path.abspath(file.parent))
        where = file.stem
    try:
        members = vars(import_module(where))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {spelling}: {type(error).__name__}: {error}") from None
    if file and file.resolve() != Path(members.get("__file__") or "").resolve():
        raise InputError(f"cannot load {spelling}: another module is named {where} already. Rename {file}")
    classes = {
        each: value
        for each, value in members.items()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    if name not in classes:
        hint = suggestion(name, classes) if classes else "It has none."
        raise InputError(f"{where} has no subclass of {base.__name__} named {name!r}. {hint}")
    return classes[name]
