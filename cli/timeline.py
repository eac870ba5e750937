"""`queuespec timeline`: draw the waits, or a history, along a time axis."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..conformance.errors import InputError
lazy from ..conformance.files import write_whole
lazy from ..diagrams import format_of, history_page, history_svg, waits_page


def timeline(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", description="An .html file, or for a history .svg.")
    ],
    history: Annotated[Path | None, Argument(metavar="[HISTORY]", description="A history, as JSON Lines.")] = None,
) -> None:
    """Draw a history, or else a page that plays every kind of wait."""
    as_svg = format_of(output, ("html", "htm", "svg")) == "svg"
    if history:
        write_whole(output, (history_svg if as_svg else history_page)(history, _warn))
    elif as_svg:
        raise InputError("the page of waits is interactive, so it must be .html. Name a history to draw an .svg")
    else:
        write_whole(output, waits_page())


def _warn(note: str) -> None:
    print(f"note: {note}", file=sys.stderr)
