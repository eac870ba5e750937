"""`queuespec check`: hold a queue to the model."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from .console import Console
from .outputs import HtmlOption, JsonOption, conclude
from .targets import RedisOption, TargetWords, opened


def check(
    target: TargetWords = None,
    seed: Annotated[int | None, Option(metavar="N", help="Repeat the mixes and races of an earlier run.")] = None,
    budget: Annotated[float | None, Option(metavar="SECONDS", min=0.001, help="Go on looking for this long.")] = None,
    json: JsonOption = None,
    html: HtmlOption = None,
    witnesses: Annotated[
        Path, Option(metavar="FOLDER", help="Where failures are kept, to be tried first next time.")
    ] = Path(".queuespec"),
    redis: RedisOption = None,
) -> None:
    """Hold a queue to the model, and show each broken rule as a few calls.

    With no target, it checks the reference queue.
    """
    from ..conformance import check
    from ..conformance.files import cache_folder

    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
    console = Console()
    with opened(target or ["reference"], redis) as adapter:
        try:
            report = check(
                adapter,
                seed=seed,
                budget=budget,
                witnesses=witnesses,
                on_progress=console.progress,
                on_failure=console.failure,
            )
        finally:
            console.clear()
    conclude(report, console, json=json, html=html)
