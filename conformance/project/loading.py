"""Finding the class that `package.module:Class` or `folder/file.py:Class` names."""

import os
import sys
from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from ..errors import InputError
from ..kit import Adapter
from ..stores import Store, store_environment
from ..target import Command
from ..wording import suggestion
from .settings import Settings, names_a_version
lazy from ..generators.state_machine import QueueMachine


def is_own(target: str | list[str] | None) -> bool:
    """Whether it is a command or an adapter class, and not a bundled target."""
    return isinstance(target, list) or bool(target and ":" in target and not names_a_version(target))


@contextmanager
def own_target(settings: Settings, *, in_own_process: bool = False) -> Generator[Command | type[Adapter]]:
    """The command or the adapter class that the settings name. Its private stores run until the block ends."""
    private: list[Store] = [store for store in settings.stores if not (store == "redis" and settings.redis)]
    with store_environment(private) as env:
        if settings.redis:
            env["QUEUESPEC_REDIS_URL"] = settings.redis
        if isinstance(settings.target, list):
            yield Command(settings.target, env, folder=settings.target_folder)
        elif in_own_process:
            argv = [sys.executable, "-P", "-m", f"{__package__}.serve_class", str(settings.target)]
            yield Command(argv, env, folder=settings.target_folder)
        else:
            os.environ.update(env)
            yield load_adapter(str(settings.target), settings.target_folder)


def load_adapter(spelling: str, folder: Path) -> type[Adapter]:
    return _load(spelling, Adapter, folder)


def load_machine(spelling: str, folder: Path) -> type[QueueMachine]:
    return _load(spelling, QueueMachine, folder)


def _load[T](spelling: str, base: type[T], folder: Path) -> type[T]:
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
