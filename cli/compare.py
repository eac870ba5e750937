"""`queuespec compare`: several queues side by side."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from ..conformance.errors import AdapterError, InputError
from .check import BudgetOption, SeedOption, keep_hypothesis_out_of_the_project
from .outputs import HtmlOption, JsonOption, MarkdownOption, Outputs, write, write_json
from .targets import RedisOption, StoreOption, opened
from .terminal import EXIT_CODES
lazy from ..conformance import Command, Report, Target, read_reports
lazy from ..conformance import compare as run_compare
lazy from ..conformance.project.settings import Settings, name_or_command
lazy from ..conformance.runner.link import Link
lazy from ..diagrams import comparison_page


def compare(
    targets: Annotated[
        list[str],
        Argument(
            metavar="TARGET...", description="Each a NAME, module:Class, 'a command in quotes', or a saved REPORT.json."
        ),
    ],
    markdown: MarkdownOption = False,
    json: JsonOption = None,
    html: HtmlOption = None,
    seed: SeedOption = None,
    budget: BudgetOption = None,
    redis: RedisOption = None,
    stores: StoreOption = None,
) -> None:
    """Tabulate queues' rules and choices side by side.

    Each target is checked in turn, in a process of its own. A report that --json saved is taken as it stands.
    """
    console = Outputs(json, html=html).vetted(*map(Path, filter(_is_saved, targets))).console()
    keep_hypothesis_out_of_the_project()
    with ExitStack() as stack:
        stack.callback(console.clear)
        subjects = [subject for target in targets for subject in _subjects(target, redis, stores, stack)]
        comparison = run_compare(subjects, seed=seed, budget=budget, on_progress=console.progress)
    console.say(comparison.markdown() if markdown else comparison.text())
    if json:
        write_json(json, comparison)
    if html:
        write(html, comparison_page(comparison.reports).encode())
    raise typer.Exit(EXIT_CODES[comparison.verdict])


def _is_saved(target: str) -> bool:
    return target.lower().endswith(".json") and (" " not in target or Path(target).exists())


def _subjects(target: str, redis: str | None, stores: StoreOption, stack: ExitStack) -> list[Target] | list[Report]:
    """All are tried before any is checked, so that a mistake in the last costs no wait."""
    if _is_saved(target):
        return read_reports(target)
    try:
        settings = Settings(target=name_or_command(target), redis=redis).overridden(stores=stores)
    except ValueError as error:
        raise InputError(f"cannot read the command {target}: {error}") from None
    command = stack.enter_context(opened(settings, in_own_process=True))
    if isinstance(command, Command) and not command.name:
        try:
            Link(command).close()
        except AdapterError as error:
            raise AdapterError(f"{target}: {error}") from None
    return [command]
