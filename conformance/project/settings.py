"""`[tool.queuespec]` in pyproject.toml: a project's target, and the options for checking it."""

import os
import re
import shlex
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, cast

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from ..stores import Store
from ..toml_file import TomlFile

_PATHS = ("known", "witnesses", "json", "junit", "html")

_Text = Annotated[str, Meta(min_length=1)]


class _Table(Struct):
    target: _Text | Annotated[list[_Text], Meta(min_length=1)] | None = None
    machine: _Text | None = None
    seed: int | None = None
    budget: Annotated[float, Meta(gt=0)] | None = None
    redis: _Text | None = None
    stores: Store | tuple[Store, ...] = ()
    known: _Text | None = None
    witnesses: _Text | None = None
    json: _Text | None = None
    junit: _Text | None = None
    html: _Text | None = None


class Settings(Struct, frozen=True):
    folder: Path = Path()
    """The project's, where its machine is found."""
    target_folder: Path = Path()
    """Where the target's class is found, or its command runs."""
    target: str | list[str] | None = None
    """A bundled target or a class, or else the words of a command."""
    machine: str | None = None
    seed: int | None = None
    budget: float | None = None
    redis: str | None = None
    stores: Sequence[Store] = ()
    """The private servers to start for an adapter of the project's own."""
    known: Path | None = None
    witnesses: Path = Path(".queuespec")
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None

    def overridden(self, **options: object) -> Settings:
        return replace(self, **{name: value for name, value in options.items() if value is not None})

    def replay_options(self) -> list[str]:
        """What `replay` needs besides the target. Reports are shared, so a password is left for the user to fill in."""
        stores = [word for store in self.stores for word in ("--store", str(store))]
        if not self.redis:
            return stores
        url = re.sub(r"(://[^:/@]*:).*@", r"\1PASSWORD@", self.redis)
        return [*stores, "--redis", re.sub(r"([?&]password=)[^&]*", r"\1PASSWORD", url)]


def read_settings(start: Path = Path()) -> Settings:
    """From the nearest pyproject.toml that has the table: in `start`, or above it in the same repository."""
    for height in range(len(start.resolve().parts)):
        folder = start.joinpath(*[os.pardir] * height)
        path = folder / "pyproject.toml"
        if path.is_file() and (settings := _read(TomlFile(path))):
            return settings
        if (folder / ".git").exists():
            break
    return Settings()


def name_or_command(text: str) -> str | list[str]:
    """A command is split as a shell would, and is told from a name by a space or by a path that names no class."""
    words = shlex.split(text.replace("\N{NO-BREAK SPACE}", " ").removeprefix("-- "))
    if not words:
        raise ValueError("it is empty")
    is_path = os.sep in text and ":" not in text and not names_a_version(words[0])
    return words if len(words) > 1 or is_path else words[0]


def names_a_version(target: str) -> bool:
    """Whether it is `NAME@VERSION` or `NAME@PATH`, whatever else the path holds."""
    return bool(re.match(r"\s*[\w-]+@", target))


def _keys(table: object) -> list[str]:
    return list(cast(dict[str, object], table)) if isinstance(table, dict) else []


def _read(file: TomlFile) -> Settings | None:
    if "queuespec" not in _keys(file.fields.get("tool")):
        headed = (*_keys(file.fields.get("tool")), *_keys(file.fields.get("tools")), *file.fields)
        if mistyped := next((name for name in headed if get_close_matches(name.lower(), ["queuespec"], 1, 0.8)), None):
            raise file.error(file.line_of(mistyped), "did you mean [tool.queuespec]?")
        return None
    start, folder = file.line_of("queuespec", file.line_of("tool")), file.path.parent
    table = file.table(file.fields["tool"]["queuespec"], _Table, start)
    for key, value in asdict(table).items():  # Some releases of msgspec crash on a `pattern` in a union.
        if "\0" in "".join(cast(list[str], value) if isinstance(value, list) else str(value)):
            raise file.error(file.line_of(key, start), f"{key}: it holds a NUL character")
    try:
        target = name_or_command(table.target) if isinstance(table.target, str) else table.target
    except ValueError as error:
        raise file.error(file.line_of("target", start), f"target: {error}") from None
    paths = {name: folder / os.path.expanduser(path) for name in _PATHS if (path := getattr(table, name))}
    stores = (table.stores,) if isinstance(table.stores, str) else table.stores
    settings = Settings(folder, folder, target, table.machine, table.seed, table.budget, table.redis, stores)
    return settings.overridden(**{"witnesses": folder / settings.witnesses, **paths})
