"""`queuespec diagram`: draw a lifecycle."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..conformance.errors import InputError
lazy from ..conformance.files import write_whole
lazy from ..diagrams import attempt_drawing, format_of, model_drawing, render, saved_report_drawing


class Which(StrEnum):
    WORKER = "worker"
    JOB = "job"
    ATTEMPT = "attempt"


def diagram(
    which: Annotated[Which, Argument(metavar="worker|job|attempt", description="Whose lifecycle to draw.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", description="A .svg, .png, .pdf, .dot or .mmd file.")
    ],
    admin: Annotated[bool, Option("--admin", description="Add cancel, purge, run_now, archive and delete.")] = False,
    everything: Annotated[
        bool, Option("--all", description="Draw every move, such as panics, timeouts and crashes.")
    ] = False,
    profile: Annotated[str | None, Option(metavar="NAME", description="common, reference, varmq or asynq.")] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", description="Draw what a check, a verify or an audit wrote with --json.")
    ] = None,
) -> None:
    """Draw the lifecycle of a worker, a job or an attempt, from the model's tables."""
    file_format = format_of(output)
    lifecycle = "worker" if which is Which.WORKER else "job"
    if report and profile:
        raise InputError("give --profile or --report, not both: a report has choices of its own")
    if which is Which.ATTEMPT:
        if admin or everything or profile or report:
            raise InputError("the life of an attempt is the same in every queue, so it takes no option but --output")
        drawing = attempt_drawing()
    elif report:
        drawing = saved_report_drawing(lifecycle, report)
    else:
        drawing = model_drawing(lifecycle, profile, "all" if everything else "admin" if admin else "core")
    write_whole(output, render(drawing, file_format))
