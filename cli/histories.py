"""`queuespec verify` and `queuespec replay`: judge a saved history as it stands, or by making its calls again."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..conformance.errors import InputError
from .console import Console
from .outputs import HtmlOption, JsonOption, conclude
from .targets import RedisOption, TargetWords, opened

HistoryArgument = Annotated[Path, Argument(metavar="HISTORY", help="A file of protocol lines.")]


def verify(history: HistoryArgument, json: JsonOption = None, html: HtmlOption = None) -> None:
    """Judge a recorded history offline."""
    from ..conformance import verify

    _protect(history, json, html)
    console, report = Console(), verify(history)
    for failure in report.failures:
        console.failure(failure)
    conclude(report, console, json=json, html=html)


def replay(
    history: HistoryArgument,
    target: TargetWords = None,
    json: JsonOption = None,
    html: HtmlOption = None,
    redis: RedisOption = None,
) -> None:
    """Send a saved history's calls to a queue again, and judge what it does."""
    from ..conformance import replay

    _protect(history, json, html)
    console = Console()
    with opened(target or ["reference"], redis) as adapter:
        report = replay(history, adapter)
    for failure in report.failures:
        console.failure(failure)
    conclude(report, console, json=json, html=html)


def _protect(history: Path, *outputs: Path | None) -> None:
    if any(output and output.resolve() == history.resolve() for output in outputs):
        raise InputError(f"the report would replace the history {history}")
