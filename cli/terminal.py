"""Writing to the terminal, or to whatever stands in for it."""

import io
import os
import sys
from typing import TYPE_CHECKING

from ..conformance.errors import InputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


class _Output(io.FileIO):
    """Once a write has failed, the rest is dropped."""

    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if not isinstance(error, BrokenPipeError):
                raise InputError(f"cannot write the output: {error.strerror}") from None
            return super().write(data)


def ignore_broken_pipes() -> None:
    """A reader that leaves early, such as `head`, or that lacks a character, changes no verdict and loses no report."""
    for name, number in (("stdout", 1), ("stderr", 2)):
        if stream := getattr(sys, name):
            raw = io.BufferedWriter(_Output(number, "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(raw, stream.encoding, "backslashreplace", line_buffering=True))
