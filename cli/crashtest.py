"""`queuespec crashtest`: find the moment at which a deployment loses a job."""

from collections import Counter
from pathlib import Path
from typing import Annotated, NoReturn, TextIO

from typer import Argument, Option

from ..conformance.errors import InputError
from ..conformance.wording import paragraph
from .check import AcceptOption, KnownOption
from .console import Console, rule_counts
from .outputs import HtmlOption, JsonOption, JunitOption, Outputs
lazy from ..adapters.deployments import DEPLOYMENTS, bundled_deployment
lazy from ..conformance import Failure, Report
lazy from ..conformance.crashtest import CrashProgress, CrashReport
lazy from ..conformance.crashtest import crashtest as run_crashtest
lazy from ..conformance.crashtest import replay_trial as run_replay_trial
lazy from ..conformance.crashtest.outcome import EFFECTS
lazy from ..model.delivery import FAULT_KINDS

_DEFAULT = "deployment.toml"
_SHOWN_IN_FULL = 3

AppOption = Annotated[
    str | None, Option(metavar="module:attr", description="With celery: test the settings of this Celery app.")
]


def crashtest(
    deployment: Annotated[
        str, Argument(metavar="[DEPLOYMENT]", description="A deployment file, or NAME[@VERSION].", show_default=False)
    ] = _DEFAULT,
    app: AppOption = None,
    fault: Annotated[
        list[str] | None,
        Option(
            metavar="KIND",
            description="Only this fault: kill, disconnect, terminate, freeze, outage or hold. Repeatable.",
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None, Option(metavar="NAME", description="Only this scenario; a wrong name lists them. Repeatable.")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="SECONDS", gt=0, description="Run trials for at most this long.")
    ] = None,
    json: JsonOption = None,
    junit: JunitOption = None,
    html: HtmlOption = None,
    known: KnownOption = None,
    accept: AcceptOption = None,
    witnesses: Annotated[Path, Option(metavar="FOLDER", description="Keep failures here.")] = Path(".queuespec"),
) -> None:
    """Find the moment at which a deployment loses a job.

    It runs the real worker command behind a proxy, and injects each fault at each store request in turn.
    Ctrl-C ends the test and keeps what it has found.

    \b
    queuespec crashtest celery            a bundled deployment; a wrong name lists them
    queuespec crashtest deployment.toml   your own
    """
    file, env = located(deployment, app)
    outputs = Outputs(json, junit, html).vetted(file, known)
    console = CrashConsole(outputs.for_people)
    try:
        report = run_crashtest(
            file,
            env=env,
            faults=fault or (),
            scenarios=scenario or (),
            budget=budget,
            known=known,
            accept=accept,
            witnesses=witnesses,
            replay_with=[deployment, *(["--app", app] if app else [])],
            on_progress=console.trials,
            on_failure=console.failure,
        )
    finally:
        console.clear()
    outputs.conclude(report, console)


def replay_trial(file: Path, words: list[str], app: str | None, outputs: Outputs) -> NoReturn:
    if len(words) > 1:
        raise InputError(f"{file} is from a crash test, so it needs one deployment file or name, and not a command")
    deployment, env = located(words[0] if words else _DEFAULT, app)
    console = CrashConsole(outputs.vetted(deployment).for_people)
    report = run_replay_trial(file, deployment, env=env)
    for failure in report.failures:
        console.failure(failure)
    outputs.conclude(report, console)


def located(deployment: str, app: str | None) -> tuple[Path, dict[str, str]]:
    """The file of a deployment, and what to add to the environment of its commands."""
    path = Path(deployment)
    is_path = path.suffix.lower() == ".toml" or "/" in deployment or path.exists()
    if deployment.partition("@")[0] in DEPLOYMENTS or not is_path:
        bundled = bundled_deployment(deployment, app=app)
        return bundled.file, bundled.env
    if app is not None:
        raise InputError("--app goes with the bundled deployment celery, and not with a file")
    return path / _DEFAULT if path.is_dir() else path, {}


class CrashConsole(Console):
    def __init__(self, out: TextIO) -> None:
        super().__init__(out)
        self._shown = Counter[str]()

    def failure(self, failure: Failure) -> None:
        """One mistake can break its rule at dozens of points, so only the first few get their steps."""
        self._shown[failure.rule] += not failure.known
        if failure.known or self._shown[failure.rule] <= _SHOWN_IN_FULL:
            super().failure(failure)
        else:
            self._announce("fail", paragraph(f"{failure.rule}   {failure.row}", [f"replay    {failure.replay}"]) + "\n")

    def trials(self, progress: CrashProgress) -> None:
        self._show_progress(f"{progress.done} of {progress.planned} trials", progress.failures)

    def verdict(self, report: Report) -> None:
        effects = report.effects if isinstance(report, CrashReport) else {}
        lines = [
            f"{kind:<11}  "
            + ", ".join(f"{effect} at {counts[effect]}" for effect in reversed(EFFECTS) if effect in counts)
            + f" of {sum(counts.values())} points"
            for kind, counts in sorted(effects.items(), key=lambda each: (*FAULT_KINDS, each[0]).index(each[0]))
        ]
        lines += [f"rules        {rule_counts(report)}", *(f"note         {note}" for note in report.notes)]
        coverage = report.coverage
        headline = f"{report.target}   {coverage.covered} of {coverage.total} trials in {report.seconds:.1f} s"
        self._announce(report.verdict, paragraph(headline, lines))
