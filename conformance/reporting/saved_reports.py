"""Reading back what `--json` wrote."""

from collections.abc import Generator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError
from ..protocol.line_validation import validate_line
from ..protocol.wire import ProtocolError
from ..report import Report


@contextmanager
def saved_report(path: str | PathLike[str]) -> Generator[dict[str, Any]]:
    """The file's fields. If the block cannot convert them to a report, that too is an `InputError`."""
    try:
        yield msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=dict[str, Any])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a report as --json writes it: {error}") from None


def check_histories(report: Report) -> None:
    """For the block of `saved_report`: a report's type allows any object as a line, but not all can be drawn."""
    for failure in report.failures:
        for number, line in (*enumerate(failure.history, 1), *enumerate(failure.contradicts or (), 1)):
            try:
                validate_line(line)
            except ProtocolError as error:
                raise msgspec.ValidationError(f"in line {number} of a history of {failure.rule}: {error}") from None
