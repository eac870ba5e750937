"""The timeline of a whole history, with its verdict."""

from itertools import islice
from os import PathLike
from pathlib import Path

from ..conformance.errors import InputError
from ..conformance.protocol.history import History, bad_line, read_history
from ..conformance.protocol.line_validation import validate_line
from ..conformance.protocol.wire import ProtocolError
from ..conformance.report import Report
from .lanes import Strip
from .strips import history_strips
from .templating import filled

MOST_LINES = 200_000


def history_page(history: History) -> str:
    """An HTML page of a history, given as a file or as lines. Each line that breaks a rule is marked."""
    report, strips = _judged_and_drawn(history)
    return filled("history.html.jinja", report=report, strips=strips)


def history_svg(history: History) -> str:
    """The same timeline as one static picture."""
    report, strips = _judged_and_drawn(history)
    return filled("history.svg.jinja", report=report, strips=strips)


def _judged_and_drawn(history: History) -> tuple[Report, list[Strip]]:
    from ..conformance.oracle.verification import verify

    lines = list(islice(read_history(history), MOST_LINES + 1))
    if len(lines) > MOST_LINES:
        raise InputError(f"the history has more than {MOST_LINES:,} lines, which is too many to draw: take its start")
    if isinstance(history, str | PathLike) and Path(str(history)).is_file():
        report = verify(str(history))
    else:  # A pipe or an iterator cannot be read twice.
        lines = [(number, line) for number, (_, line) in enumerate(lines, 1)]
        report = verify([line for _, line in lines])
    for number, line in lines:  # Those between a failure and the next reset were not judged.
        try:
            validate_line(line)
        except ProtocolError as error:
            raise bad_line(history, number, error) from None
    return report, history_strips(lines, {failure.line: failure for failure in report.failures if failure.line})
