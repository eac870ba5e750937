"""`queuespec explore`: prove the model's own properties."""

from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Option

from ..conformance.errors import InputError
from ..conformance.garbage import seldom_collecting
from ..conformance.wording import suggestion
from .outputs import JsonOption, Outputs, write_json
from .terminal import EXIT_CODES
lazy from ..model import PROFILES
lazy from ..model.explorer import Bounds, ExploreReport, SceneReport
lazy from ..model.explorer import explore as run_explore
lazy from ..model.explorer.proof import SCENE_NAMES, check_names

_COLUMNS = "{:18}{:11}{:>4}{:>10}{:>12}  {}"
_SHOWN = 10


def explore(
    profile: Annotated[
        list[str] | None, Option(metavar="NAME", description="Only this profile. Can be repeated.")
    ] = None,
    scene: Annotated[list[str] | None, Option(metavar="NAME", description="Only this scene. Can be repeated.")] = None,
    jobs: Annotated[int, Option(ge=1, le=100, description="Jobs that exist at once.")] = 4,
    side_jobs: Annotated[int, Option(ge=1, le=100, description="The same, in the side scenes.")] = 2,
    slots: Annotated[int, Option(ge=1, le=100, description="The highest limit.")] = 2,
    blocked: Annotated[int, Option(ge=0, le=100, description="Blocking calls open at once.")] = 1,
    retries: Annotated[int, Option(ge=0, description="Retries of each job.")] = 1,
    max_states: Annotated[
        int, Option(ge=1, description="Give up on an exploration past this many states.")
    ] = 1_000_000,
    json: JsonOption = None,
) -> None:
    """Prove the model's own properties.

    Visits every state that each profile can reach within the bounds. A broken property gets its shortest trace.
    """
    profiles, scenes = profile or PROFILES, scene or SCENE_NAMES
    try:
        check_names(profiles, scenes, suggestion)
    except ValueError as error:
        raise InputError(str(error)) from None
    console = Outputs(json).vetted().console()
    console.say(_COLUMNS.format("scene", "profile", "jobs", "states", "edges", "verdict"))
    bounds = Bounds(jobs=jobs, slots=slots, blocked=blocked, retries=retries, side_jobs=side_jobs)
    with seldom_collecting():
        report = run_explore(
            bounds,
            profiles=profiles,
            scenes=scenes,
            max_states=max_states,
            progress=lambda run: console.say(_line(run)),
        )
    if json:
        write_json(json, report)
    console.say("\n".join(describe(report)))
    raise typer.Exit(EXIT_CODES[report.verdict])


def _line(run: SceneReport) -> str:
    verdict = {"inconclusive": "inconclusive: past --max-states"}.get(run.verdict, run.verdict)
    verdict += f", same as {run.same_as}" if run.same_as else ""
    return _COLUMNS.format(run.scene, run.profile, run.jobs, f"{run.states:,}", f"{run.edges:,}", verdict)


def describe(report: ExploreReport) -> Iterator[str]:
    yield ""
    yield from (f"{verdict:14}{name}" for name, verdict in report.properties.items())
    for failure in report.failures:
        yield f"\nFAIL {failure.property}   (--scene {failure.scene} --profile {failure.profile})"
        for index, step in enumerate(failure.steps):
            if index == failure.loop:
                yield "     and then, for ever:"
            yield f"{index + 1:3}  {step}"
        if failure.loop == len(failure.steps):
            yield "     and nothing more need ever happen"
    for name, rows in report.rows_missed.items():
        yield f"\n{len(rows)} transitions of {name} were not taken within these bounds. --json lists them all"
        yield from (f"  {row}" for row in rows[:_SHOWN])
    bounds, states = report.bounds, sum(run.states for run in report.scenes if not run.same_as)
    yield f"\nFairness: {report.fairness}."
    yield (
        f"{report.verdict.upper()}  {states:,} states and {report.rows_taken} transitions, "
        f"with slots {bounds.slots}, blocked calls {bounds.blocked}, retries {bounds.retries}"
    )
