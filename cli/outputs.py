"""The files that options name: refusing unusable ones before a run, and writing them after it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn, TextIO

import typer
from typer import Option
lazy import msgspec

from ..conformance.errors import InputError
from ..conformance.files import refuse_unwritable, write_whole
from .console import Console
from .terminal import EXIT_CODES
lazy from ..conformance import Report
lazy from ..conformance.crashtest import CrashReport
lazy from ..conformance.reporting.junit import junit_xml
lazy from ..diagrams import crash_page, report_page

STDOUT = Path("-")

JsonOption = Annotated[
    Path | None, Option("--json", metavar="FILE", description="Write the report as JSON. - is stdout.")
]
JunitOption = Annotated[Path | None, Option("--junit", metavar="FILE", description="Write a JUnit test for each rule.")]
HtmlOption = Annotated[
    Path | None, Option("--html", metavar="FILE", description="Write the report as one offline page.")
]
MarkdownOption = Annotated[bool, Option("--markdown", description="Print Markdown.")]


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None

    def vetted(self, *inputs: Path | None) -> Outputs:
        """Refuse what cannot be written, or would replace an input or another output."""
        taken = {path.resolve(): f"the input {path}" for path in inputs if path}
        for path in filter(None, (self.json, self.junit, self.html)):
            if path.resolve() in taken and not path.is_char_device():
                raise InputError(f"the report {path} would replace {taken[path.resolve()]}")
            taken[path.resolve()] = "another report"
            if path != STDOUT:
                refuse_unwritable(path)
        return self

    @property
    def for_people(self) -> TextIO:
        """If a report takes stdout, the words for people go to stderr."""
        return sys.stderr if STDOUT in (self.json, self.junit, self.html) else sys.stdout

    def console(self) -> Console:
        return Console(self.for_people)

    def conclude(self, report: Report, console: Console) -> NoReturn:
        console.verdict(report)
        if self.json:
            write_json(self.json, report)
        if self.junit:
            write(self.junit, junit_xml(report))
        if self.html:
            write(self.html, _page(report).encode())
        raise typer.Exit(EXIT_CODES[report.verdict])


def _page(report: Report) -> str:
    return crash_page(report) if isinstance(report, CrashReport) else report_page(report)


def write_json(path: Path, value: object) -> None:
    write(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write(path: Path, content: bytes) -> None:
    if path == STDOUT:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    else:
        write_whole(path, content)
