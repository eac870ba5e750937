"""The timeline of a whole history, with its verdict."""

from collections.abc import Callable
from itertools import islice
from os import PathLike
from pathlib import Path

from ..conformance.errors import InputError
from ..conformance.protocol.history import History, bad_line, read_history
from ..conformance.protocol.line_validation import validate_line
from ..conformance.protocol.wire import ProtocolError
from ..conformance.report import Report
from .lanes import TimelineRow
from .templating import filled
from .timeline_layout import history_rows
lazy from ..conformance.oracle.verification import verify

MOST_LINES = 200_000

Warn = Callable[[str], object]
"""It is told if the last line was cut off and skipped."""


def history_page(history: History, warn: Warn | None = None) -> str:
    """An HTML page of a history, given as a file or as lines. Each line that breaks a rule is marked."""
    report, rows = _judged_and_drawn(history, warn)
    return filled("history.html.jinja", report=report, rows=rows)


def history_svg(history: History, warn: Warn | None = None) -> str:
    """The same timeline as one static picture."""
    report, rows = _judged_and_drawn(history, warn)
    return filled("history.svg.jinja", report=report, rows=rows)


def _judged_and_drawn(history: History, warn: Warn | None) -> tuple[Report, list[TimelineRow]]:
    skipped: list[str] = []
    lines = list(islice(read_history(history, skipped.append), MOST_LINES + 1))
    if warn and skipped:
        warn(skipped[0])
    if len(lines) > MOST_LINES:
        raise InputError(f"the history has more than {MOST_LINES:,} lines, which is too many to draw: take its start")
    if isinstance(history, str | PathLike) and Path(str(history)).is_file():
        report = verify(str(history))
    else:  # A pipe or an iterator cannot be read twice.
        lines = [(number, line) for number, (_, line) in enumerate(lines, 1)]
        report = verify([line for _, line in lines])
        report.notes += skipped
    for number, line in lines:  # Those between a failure and the next reset were not judged.
        try:
            validate_line(line)
        except ProtocolError as error:
            raise bad_line(history, number, error) from None
    return report, history_rows(lines, {failure.line: failure for failure in report.failures if failure.line})
