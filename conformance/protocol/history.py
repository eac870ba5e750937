"""Histories on disk: reading one line by line, and writing one."""

from collections.abc import Callable, Iterable, Iterator
from os import PathLike

from msgspec import DecodeError

from ...model import Choices, Hello
from ..errors import InputError
from ..report import Line
from ..text_files import open_text
from .wire import LONGEST_LINE, ProtocolError, as_hello, decode, encode

History = str | PathLike[str] | Iterable[Line]
"""A history's file, or its lines."""
Numbered = Iterator[tuple[int, Line]]

_TRUNCATED = "line {}, the last, was cut off in mid-write and is skipped"


def read_history(history: History, warn: Callable[[str], object] | None = None) -> Numbered:
    """Each line with its number. The file is streamed; gzip, a byte-order mark, CRLF and blank lines change nothing.

    With `warn`, a last line that was cut off in mid-write is reported to it and skipped. Without, it is an error.
    """
    if not isinstance(history, str | PathLike):
        yield from enumerate(history, 1)
        return
    number, text = 0, ""
    try:
        with open_text(history, str(history)) as file:
            while text := file.readline(LONGEST_LINE + 1):
                number += 1
                if not text.isspace():
                    yield number, decode(text)
    except ProtocolError as error:
        is_unended = text.startswith("{") and not text.endswith("\n")
        if not (warn and number > 1 and is_unended and isinstance(error.__context__, DecodeError)):
            raise bad_line(history, number, error) from None
        warn(_TRUNCATED.format(number))
    except UnicodeDecodeError as error:
        if not (warn and number and error.reason == "unexpected end of data"):  # The cut is inside a character.
            raise InputError(f"{history} is not UTF-8 text, at or after line {number + 1}") from None
        warn(_TRUNCATED.format(number + 1))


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
