"""The target that a command line names: a bundled one, a Python class, or a program."""

import os
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..conformance.errors import InputError

if TYPE_CHECKING:
    from ..conformance.connection import Target

TargetWords = Annotated[
    list[str] | None,
    Argument(
        metavar="[TARGET]", help="NAME, NAME@VERSION, package.module:Class, or -- and a command.", show_default=False
    ),
]
RedisOption = Annotated[
    str | None,
    Option("--redis", metavar="URL", help="Use this Redis, and only new keys in it, instead of a private one."),
]


@contextmanager
def opened(words: Sequence[str], redis_url: str | None = None, is_command: bool | None = None) -> "Generator[Target]":
    """Unless `is_command` says, the words are a command if they came after `--`."""
    from ..adapters import open_target
    from ..conformance.target import Command

    if is_command is None:
        is_command = sys.argv[-len(words) - 1 :] == ["--", *words]
    if is_command:
        yield Command(words, {"QUEUESPEC_REDIS_URL": redis_url} if redis_url else {})
    elif len(words) > 1 or (os.sep in words[0] and ":" not in words[0]):
        raise InputError(f"to check a program, put -- before it: -- {' '.join(words)}")
    elif ":" in words[0]:
        with redirect_stdout(sys.stderr):  # What the queue prints is not part of the report.
            yield _adapter_class(words[0])
    else:
        with open_target(words[0], redis_url=redis_url) as command:
            yield command


def _adapter_class(spelling: str) -> "Target":
    from ..conformance.kit import Adapter

    module, _, name = spelling.partition(":")
    sys.path.insert(0, os.getcwd())
    try:
        found = getattr(import_module(module.removesuffix(".py").replace(os.sep, ".")), name)
    except Exception as error:
        raise InputError(f"cannot load {spelling}: {type(error).__name__}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        raise InputError(f"{spelling} is not a subclass of queuespec.conformance.kit.Adapter")
    return found
