"""`queuespec audit`: check a production log against the job lifecycle."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option
lazy import msgspec

from ..conformance.errors import InputError
from ..conformance.wording import one_line
from .outputs import HtmlOption, JsonOption, Outputs, write
from .terminal import EXIT_CODES
lazy from ..conformance.audit import AuditReport
lazy from ..conformance.audit import audit as run_audit
lazy from ..diagrams import audit_page

_SHOWN = 20


def audit(
    log: Annotated[
        Path, Argument(metavar="LOG", description="CSV or JSON Lines, plain or gzipped; - is stdin.")
    ] = Path("-"),
    queue: Annotated[
        str | None,
        Option(metavar="NAME", description="The queue that wrote the log, or generic. By default it is detected."),
    ] = None,
    time_column: Annotated[
        list[str] | None, Option(metavar="NAME", description="Repeat it to join date and time.")
    ] = None,
    job_column: Annotated[
        list[str] | None, Option(metavar="NAME", description="Repeat it to join queue and id.")
    ] = None,
    state_column: Annotated[list[str] | None, Option(metavar="NAME", description="The column with the state.")] = None,
    mapped: Annotated[
        list[str] | None,
        Option(
            "--map", metavar="WORD=STATE", description="What a word means: a state, several joined by |, or ignore."
        ),
    ] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", description="How to read 01/02/2024.")
    ] = None,
    time_format: Annotated[
        str | None,
        Option(metavar="FORM", description="A strftime format, serial, or a unit from seconds to nanoseconds."),
    ] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", description="The zone of times that name none.")] = None,
    skew: Annotated[float, Option(metavar="SECONDS", description="Rows of a job this close may be in any order.")] = 0,
    unlogged: Annotated[list[str] | None, Option(metavar="STATE", description="A state that leaves no row.")] = None,
    heartbeats: Annotated[bool, Option("--heartbeats", description="A second active row is no second start.")] = False,
    json: JsonOption = None,
    html: HtmlOption = None,
) -> None:
    """Check a log of job states against the job lifecycle.

    Each row has a time, a job and a state. The logs of common queues need no options.
    Reports illegal moves, what became of the jobs, and the time in each state.
    """
    from_stdin = log == Path("-")
    if from_stdin and sys.stdin.isatty():
        raise InputError("name a log, or pipe one in")
    console = Outputs(json, html=html).vetted(None if from_stdin else log).console()
    report = run_audit(
        sys.stdin.buffer if from_stdin else log,
        queue=queue,
        time_column=time_column or (),
        job_column=job_column or (),
        state_column=state_column or (),
        states=dict(map(_split_mapping, mapped or ())),
        time_format=time_format,
        date_order=None if day_first is None else "day-first" if day_first else "month-first",
        timezone=timezone,
        skew=skew,
        unlogged=unlogged or (),
        heartbeats=heartbeats,
    )
    if json:
        write(json, msgspec.json.encode(report) + b"\n")  # Not indented, since it may list millions of jobs.
    if html:
        write(html, audit_page(report).encode())
    console.say("\n".join(_describe(report)))
    raise typer.Exit(EXIT_CODES[report.verdict])


def _split_mapping(mapping: str) -> tuple[str, str]:
    word, equals, state = mapping.rpartition("=")
    if not equals:
        raise InputError(f"--map takes WORD=STATE, such as reserved=active, not {mapping!r}")
    return word, state


def _describe(report: AuditReport) -> Iterator[str]:
    outcome = {
        "pass": "no illegal move",
        "fail": f"{len(report.violations):,} illegal",
        "inconclusive": report.reason,
    }[report.verdict]
    yield f"{report.verdict.upper()}  {outcome}"
    columns = (f"{role}={' + '.join(map(_cell, names))}" for role, names in report.columns.items())
    yield f"queue {report.queue}, columns {', '.join(columns)}"
    yield (
        f"rows {report.rows:,}, jobs {report.jobs:,}, moves {report.moves:,}, "
        f"repeated rows {report.repeats:,}, ignored rows {report.ignored:,}"
    )
    if jobs := report.account:
        yield (
            f"succeeded {jobs.succeeded:,}, failed {jobs.failed:,}, removed {jobs.removed:,}, "
            f"in progress {jobs.in_progress:,}, stuck {jobs.stuck:,}"
        )
        yield (
            f"run more than once {jobs.run_more_than_once:,}, "
            f"succeeded more than once {jobs.succeeded_more_than_once:,}"
        )
    yield from report.notes()
    yield from _table(
        ("illegal move", "job", "row", "after row", "time", ""),
        [
            (f"{v.source} -> {v.target}", v.job, v.row, v.previous_row, v.time, "clock skew?" if v.skew else "")
            for v in nsmallest(_SHOWN, report.violations, key=lambda v: v.skew is not None)
        ],
        len(report.violations),
    )
    yield from _table(
        ("unfinished job", "state", "row", "since", ""),
        [
            (job.job, job.state, job.row, job.time, "stuck" if job.stuck else "")
            for job in nsmallest(_SHOWN, report.unfinished, key=lambda job: not job.stuck)
        ],
        len(report.unfinished),
    )
    yield from _table(
        ("transition", "count", ""),
        [(f"{t.source} -> {t.target}", t.count, "" if t.legal else "illegal") for t in report.transitions],
    )
    yield from _table(
        ("seconds in", "stays", "total", "mean", "median", "p95", "longest"),
        [(state, t.stays, t.total, t.mean, t.median, t.p95, t.longest) for state, t in report.time_in_state.items()],
    )


def _table(titles: Sequence[str], rows: Sequence[Iterable[str | float]], total: int = 0) -> Iterator[str]:
    if not rows:
        return
    cells = [titles, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligners = [str.ljust if isinstance(value, str) else str.rjust for value in rows[0]]
    yield ""
    for line in cells:
        yield "  ".join(align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True)).rstrip()
    if total > len(rows):
        yield f"and {total - len(rows):,} more; --json lists them all"


def _cell(value: str | float) -> str:
    return f"{value:.3f}" if isinstance(value, float) else one_line(str(value)[:100])
