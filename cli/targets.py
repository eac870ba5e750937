"""The target that a command line names: a bundled one, a Python class, or a program."""

import os
import shlex
import sys
from collections.abc import Generator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..conformance.errors import InputError
lazy from ..adapters import open_target
lazy from ..conformance.project.loading import is_own, own_target
lazy from ..conformance.project.settings import Settings, names_a_version, read_settings
lazy from ..conformance.runner.connection import Target


class StoreName(StrEnum):
    REDIS = "redis"
    POSTGRES = "postgres"


TargetWords = Annotated[
    list[str] | None,
    Argument(
        metavar="TARGET",
        description="NAME, NAME@VERSION, NAME@PATH, module:Class, file.py:Class, or -- and a command.",
        show_default=False,
    ),
]
RedisOption = Annotated[
    str | None,
    Option("--redis", metavar="URL", description="Use this Redis, and only new keys in it, instead of a private one."),
]
StoreOption = Annotated[
    list[StoreName] | None,
    Option("--store", description="Start a private server for an adapter of your own. Give it once for each."),
]


def settings_for(words: list[str] | None) -> Settings:
    """The project's settings, with this target. They describe one queue, so another target is given none of them."""
    project = read_settings()
    if not words:
        if sys.argv[-1] == "--":
            raise InputError("no command follows --")
        if not project.target:
            print("No target is named here or in [tool.queuespec], so this is the reference queue.", file=sys.stderr)
        return project.overridden(target=project.target or "reference")
    target = words if sys.argv[-len(words) - 1 :] == ["--", *words] else _one_name(words)
    if project.target is None:
        return project.overridden(target=target, target_folder=Path())
    return project if project.target == target else Settings(target=target)


def _one_name(words: list[str]) -> str:
    name = words[0]
    if len(words) == 1 and names_a_version(name):
        return name
    if len(words) == 1 and name.endswith(".py") and " " not in name:
        raise InputError(f"name the adapter's class, as in {name}:MyAdapter, or run the file: -- python {name}")
    if len(words) > 1 or (":" not in name and (os.sep in name or " " in name.strip())):
        raise InputError(f"to check a program, put -- before it: -- {shlex.join(words) if words[1:] else name}")
    return name


@contextmanager
def opened(settings: Settings, *, in_own_process: bool = False) -> Generator[Target]:
    with redirect_stdout(sys.stderr):  # What a queue in this process prints is no part of the report.
        if is_own(settings.target):
            opening = own_target(settings, in_own_process=in_own_process)
        else:
            opening = open_target(str(settings.target), redis_url=settings.redis, folder=settings.target_folder)
        with opening as target:
            yield target
