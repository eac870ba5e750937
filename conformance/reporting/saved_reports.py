"""Reading back what `--json` wrote."""

from collections.abc import Generator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ...model import CHOICES
from ..errors import InputError
from ..oracle.report_details import assumed_transitions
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


def completed(report: Report) -> Report:
    """A report that does not say what was assumed gets as much of that as follows from its choices."""
    if not report.choice_basis:
        defaults = {
            name for name, each in CHOICES.items() if not each.learnt and report.choices.get(name) == each.values[0]
        }
        report.choice_basis = {name: "assumed" for name in CHOICES if name in defaults or name not in report.choices}
        report.coverage.assumed = assumed_transitions(report)
    return report


def check_histories(report: Report) -> None:
    """For the block of `saved_report`: a report's type allows any object as a line, but not all can be drawn."""
    for failure in report.failures:
        for number, line in (*enumerate(failure.history, 1), *enumerate(failure.contradicts or (), 1)):
            try:
                validate_line(line)
            except ProtocolError as error:
                raise msgspec.ValidationError(f"in line {number} of a history of {failure.rule}: {error}") from None
