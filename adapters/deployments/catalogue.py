"""Turning a name such as `rq@2.0.0` into a deployment file and the environment to run it in."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...conformance.errors import InputError
from ..installation import Library, installed
from ..libraries import GoModule, path_with
from ..targets import TARGETS, parse_spelling, to_stderr
from .celery_app import deployment_with_settings_of, python_with_celery

FOLDER = Path(__file__).parent

DEPLOYMENTS: dict[str, Library | None] = {
    "reference-redis": None,
    "celery": TARGETS["celery"].library,
    "rq": TARGETS["rq"].library,
    "rq-two-queues": TARGETS["rq"].library,
    "dramatiq": TARGETS["dramatiq"].library,
    "huey": TARGETS["huey"].library,
    "bullmq": TARGETS["bullmq"].library,
    "asynq": GoModule("asynq", "github.com/hibiken/asynq", FOLDER, "asynq-jobs"),
    "river": GoModule("river", "github.com/riverqueue/river", FOLDER, "river-jobs"),
}
"""Each deployment's folder, with the library that must be installed first."""

_USER_SETTINGS = ("CELERY_", "DJANGO_SETTINGS_MODULE", "RQ_")
"""How the variables begin that would send a bundled worker to the user's own store or code. They are emptied."""

_CHANGED = "# Changed: "


@dataclass(frozen=True)
class BundledDeployment:
    file: Path
    env: dict[str, str]
    """Goes on top of our own environment, for every command of the file."""
    name: str


def bundled_deployment(
    spelling: str, *, app: str | None = None, say: Callable[[str], None] = to_stderr
) -> BundledDeployment:
    """The deployment `NAME`, `NAME@VERSION` or `NAME@PATH`. The settings of a Celery `app` replace the bundled ones.

    The library is installed on first use. `say` is told so, and which timeouts differ from the library's defaults.
    """
    name, version = parse_spelling(spelling, DEPLOYMENTS, "deployment")
    if app is not None and name != "celery":
        raise InputError(f"--app names a Celery app, so it goes with celery and not with {name}")
    own_python = python_with_celery() if app and not version else None
    python = Path(own_python or sys.executable)
    env = path_with(python.parent)
    if not own_python and (library := DEPLOYMENTS[name]):
        env |= library.environment(installed(library, version or library.pinned_version(), say))
    file = FOLDER / name / "deployment.toml"
    if app is not None:
        file = deployment_with_settings_of(app, file, python, env, say)
    if changed := [line.removeprefix(_CHANGED) for line in file.read_text().splitlines() if line.startswith(_CHANGED)]:
        say("\n  ".join(["Timeouts changed for the test (and their defaults):", *changed]))
    env |= {variable: "" for variable in os.environ if variable.startswith(_USER_SETTINGS)}
    return BundledDeployment(file, env, f"{name}@{version}" if version else name)
