"""`queuespec check`: check a queue against the model."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from ..conformance.files import cache_folder, refuse_unwritable
from .outputs import HtmlOption, JsonOption, JunitOption, Outputs
from .targets import RedisOption, StoreOption, TargetWords, opened, settings_for
lazy from ..conformance import check as run_check
lazy from ..conformance.project.loading import load_machine

SeedOption = Annotated[int | None, Option(metavar="N", description="Repeat the random tests of an earlier run.")]
BudgetOption = Annotated[float | None, Option(metavar="SECONDS", gt=0, description="Keep testing for this long.")]
KnownOption = Annotated[Path | None, Option(metavar="FILE", description="Accept the failures that this file lists.")]
AcceptOption = Annotated[
    str | None, Option(metavar="REASON", description="Add every new failure to the file of --known, for this reason.")
]


def check(
    target: TargetWords = None,
    seed: SeedOption = None,
    budget: BudgetOption = None,
    json: JsonOption = None,
    junit: JunitOption = None,
    html: HtmlOption = None,
    known: KnownOption = None,
    accept: AcceptOption = None,
    accept_rule: Annotated[
        list[str] | None, Option(metavar="RULE", description="Accept only this rule's failures. Repeat it, or use *.")
    ] = None,
    witnesses: Annotated[
        Path | None,
        Option(metavar="FOLDER", description="Keep failures here, and try them first next time: .queuespec."),
    ] = None,
    machine: Annotated[
        str | None, Option(metavar="module:Class", description="A QueueMachine with rules of your own.")
    ] = None,
    redis: RedisOption = None,
    stores: StoreOption = None,
) -> None:
    """Check a queue against the model.

    Each broken rule is shown as a few calls that replay it. Ctrl-C ends the check and keeps what it has found.
    [tool.queuespec] in pyproject.toml can hold the target and the options.

    \b
    queuespec check p-queue               a bundled target; a wrong name lists them
    queuespec check adapter:MyAdapter     a Python adapter, in this process
    queuespec check -- node adapter.mjs   any program that speaks the protocol
    """
    settings = settings_for(target).overridden(
        seed=seed,
        budget=budget,
        json=json,
        junit=junit,
        html=html,
        known=known,
        witnesses=witnesses,
        redis=redis,
        stores=stores,
    )
    outputs = Outputs(settings.json, settings.junit, settings.html).vetted(settings.known)
    if witnesses:
        refuse_unwritable(witnesses, folder=True)
    keep_hypothesis_out_of_the_project()
    console = outputs.console()
    with opened(settings) as adapter:
        spelling, folder = (machine, Path()) if machine else (settings.machine, settings.folder)
        try:
            report = run_check(
                adapter,
                seed=settings.seed,
                budget=settings.budget,
                witnesses=settings.witnesses,
                known=settings.known,
                accept=accept,
                accept_rules=accept_rule or (),
                replay_options=settings.replay_options(),
                machine=load_machine(spelling, folder) if spelling else None,
                on_progress=console.progress,
                on_failure=console.failure,
            )
        finally:
            console.clear()
    outputs.conclude(report, console)


def keep_hypothesis_out_of_the_project() -> None:
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))
