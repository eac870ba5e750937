"""Choices that only say what an ended job is called. Following each value is wasted where no line could show it."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

from ...model import OPS_ON_A_JOB, Choices, Hello
from ..errors import InputError
from ..protocol.history import History, read_history
from ..report import Line

_NAMING_AN_END = ("exhausted", "succeeded", "cancelled_job")
_OPS_THAT_SHOW_IT = tuple(OPS_ON_A_JOB - {"cancel", "wait_job"})


def _could_show_an_end(line: Line) -> bool:
    return "jobs" in line or "key" in line or line.get("op") in _OPS_THAT_SHOW_IT


def _first_values(choices: Choices) -> dict[str, str]:
    return {name: choices.domains[name][0] for name in _NAMING_AN_END if name not in choices}


def unshowable_choices(hello: Hello, choices: Choices) -> dict[str, str]:
    """The open choices that no history of this target could show, each with its first value."""
    return _first_values(choices) if hello.features().isdisjoint(("observe", "key", *_OPS_THAT_SHOW_IT)) else {}


def unseen_choices(history: History, choices: Choices) -> dict[str, str]:
    """The open choices that this history cannot show, each with its first value. It is read ahead, if it can be."""
    can_read_twice = Path(history).is_file() if isinstance(history, str | PathLike) else isinstance(history, Sequence)  # pyright: ignore[reportUnknownArgumentType]
    unfixed = _first_values(choices)
    with suppress(InputError):  # The reading that judges it will say what is wrong.
        if unfixed and can_read_twice and not any(_could_show_an_end(line) for _, line in read_history(history, str)):
            return unfixed
    return {}
