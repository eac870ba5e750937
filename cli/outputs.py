"""Writing a report to the files that options name, and leaving with its exit code."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from .console import Console
from .terminal import EXIT_CODES

if TYPE_CHECKING:
    from ..conformance import Report

JsonOption = Annotated[Path | None, Option("--json", metavar="FILE", help="Write the report as JSON.")]
HtmlOption = Annotated[Path | None, Option("--html", metavar="FILE", help="Write the report as one offline page.")]


def conclude(report: "Report", console: Console, *, json: Path | None, html: Path | None) -> NoReturn:
    import msgspec

    from ..conformance.files import write_whole

    console.verdict(report)
    if json:
        write_whole(json, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    if html:
        from ..diagrams import report_page

        write_whole(html, report_page(report))
    raise typer.Exit(EXIT_CODES[report.verdict])
