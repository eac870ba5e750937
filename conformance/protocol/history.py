"""Histories on disk: reading one line by line, and writing one."""

from collections.abc import Iterable, Iterator
from os import PathLike

from ...model import Choices, Hello
from ..errors import InputError
from ..report import Line
from .wire import LONGEST_LINE, ProtocolError, as_hello, decode, encode

History = str | PathLike[str] | Iterable[Line]
"""A history's file, or its lines."""
Numbered = Iterator[tuple[int, Line]]


def read_history(history: History) -> Numbered:
    """Each line with its number. The file is streamed; a byte-order mark, CRLF and blank lines make no difference."""
    if not isinstance(history, str | PathLike):
        yield from enumerate(history, 1)
        return
    number = 0
    try:
        with open(history, encoding="utf-8-sig") as file:  # pyright: ignore[reportUnknownArgumentType]
            while text := file.readline(LONGEST_LINE + 1):
                number += 1
                if not text.isspace():
                    yield number, decode(text)
    except ProtocolError as error:
        raise bad_line(history, number, error) from None  # pyright: ignore[reportUnknownArgumentType]
    except UnicodeDecodeError:
        raise InputError(f"{history} is not UTF-8 text, at or after line {number + 1}") from None
    except OSError as error:
        raise InputError(f"cannot read {history}: {error.strerror}") from None


def bad_line(history: History, number: int, problem: object) -> InputError:
    return InputError(f"{history if isinstance(history, str | PathLike) else 'the history'}, line {number}: {problem}")


def read_opening(history: History, lines: Numbered) -> tuple[list[Line], Hello, Choices]:
    """Take `hello` and its return off the front of `lines`."""
    number, call = next(lines, (1, None))
    if call is None or call.get("op") != "hello":
        raise bad_line(history, number, "it is empty" if call is None else "a history must begin with hello")
    if call.get("protocol", 1) != 1:
        raise bad_line(history, number, f"protocol {call['protocol']!r} is unknown: this release reads protocol 1")
    number, answer = next(((at, line) for at, line in lines if "event" not in line), (number, None))
    if answer is None or "op" in answer or answer.get("id") != call.get("id"):
        raise bad_line(history, number, "hello must be followed by its return")
    try:
        return [call, answer], *as_hello(answer)
    except ProtocolError as error:
        raise bad_line(history, number, error) from None


def dump_history(lines: Iterable[Line]) -> bytes:
    return b"".join(encode(line) + b"\n" for line in lines)
