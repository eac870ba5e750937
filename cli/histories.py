"""`queuespec verify` and `queuespec replay`: judge a saved history as it stands, or by making its calls again."""

from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument

from ..conformance.errors import InputError
from .crashtest import AppOption, replay_trial
from .outputs import HtmlOption, JsonOption, JunitOption, Outputs
from .targets import RedisOption, StoreOption, TargetWords, opened, settings_for
lazy from ..conformance import Report
lazy from ..conformance import replay as run_replay
lazy from ..conformance import verify as run_verify
lazy from ..conformance.crashtest.witness import is_witness

HistoryArgument = Annotated[Path, Argument(metavar="HISTORY", description="A file of protocol lines.")]


def verify(
    history: HistoryArgument, json: JsonOption = None, junit: JunitOption = None, html: HtmlOption = None
) -> None:
    """Judge a recorded history offline."""
    outputs = Outputs(json, junit, html).vetted(history)
    _conclude(run_verify(history), outputs)


def replay(
    history: HistoryArgument,
    target: TargetWords = None,
    json: JsonOption = None,
    junit: JunitOption = None,
    html: HtmlOption = None,
    redis: RedisOption = None,
    stores: StoreOption = None,
    app: AppOption = None,
) -> None:
    """Send a saved history's calls to a queue again.

    What the queue does this time is judged. With no target, it is that of [tool.queuespec].
    For a failure that crashtest saved, the target is a deployment, and its one trial is repeated.
    """
    outputs = Outputs(json, junit, html).vetted(history)
    if is_witness(history):
        replay_trial(history, target or [], app, outputs)
    if app is not None:
        raise InputError(f"--app goes with a failure that crashtest saved, and {history} is not one")
    with opened(settings_for(target).overridden(redis=redis, stores=stores)) as adapter:
        report = run_replay(history, adapter)
    _conclude(report, outputs)


def _conclude(report: Report, outputs: Outputs) -> NoReturn:
    console = outputs.console()
    for failure in report.failures:
        console.failure(failure)
    outputs.conclude(report, console)
