"""`crashtest celery --app`: the bundled Celery deployment, with a team's own settings.

Their app is imported once, in a process that can connect to nothing, and only numbers and switches come back. No
process of a trial loads their code or learns their addresses, so none of their tasks, schedules or signals can run.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...conformance.errors import InputError
from ...conformance.files import cache_folder, write_whole
from ...conformance.wording import plain

IMPORT_SECONDS = 60

_READER = Path(__file__).with_name("celery_app_reader.py")


class _App(msgspec.Struct):
    version: str
    transports: list[str]
    has_backend: bool
    settings: dict[str, object]
    task: str | None
    """The task whose options were taken, if only some tasks acknowledge late."""


def python_with_celery() -> str | None:
    """The interpreter that has the team's own Celery: ours, or else the one on PATH."""
    finds = "import sys, importlib.util as u; del sys.path[0]; sys.exit(not all(map(u.find_spec, ['celery', 'redis'])))"
    candidates = filter(None, (sys.executable, shutil.which("python")))
    return next((each for each in candidates if not subprocess.call([each, "-c", finds])), None)


def deployment_with_settings_of(
    spelling: str, bundled: Path, python: Path, env: dict[str, str], say: Callable[[str], None]
) -> Path:
    """Write a copy of the bundled deployment, with the app's settings, into the cache. Returns its file."""
    app = _read(spelling, python, env)
    if app.transports and not any(name.startswith(("redis", "sentinel")) for name in app.transports):
        raise InputError(
            f"the broker of {spelling} is {app.transports[0]}, and a verdict on Redis would not hold for it. "
            "To test its other settings on Redis, set CELERY_BROKER_URL=redis://"
        )
    addresses = "broker_url = result_backend" if app.has_backend else "broker_url"
    settings = [f"{name} = {value!r}" for name, value in sorted(app.settings.items())]
    config = "\n".join(["import os", "", f'{addresses} = os.environ["QUEUESPEC_STORE_URL"]', *settings, ""])

    guarantee = "at-least-once" if app.settings.get("task_acks_late") else "at-most-once"
    keeps_states = app.has_backend and not app.settings.get("task_ignore_result")
    lines = bundled.read_text().replace("at-least-once", guarantee).splitlines(keepends=True)
    deployment = "".join(line for line in lines if keeps_states or not line.startswith("state ="))

    files = {source.name: source.read_text() for source in bundled.parent.glob("*.py")}
    files |= {"celeryconfig.py": config, bundled.name: deployment}
    folder = cache_folder().absolute() / "apps" / hashlib.sha256(msgspec.json.encode(files)).hexdigest()[:12]
    for name, text in files.items():
        write_whole(folder / name, text)
    subject = f"{spelling} with the options of {app.task}" if app.task else spelling
    heading = f"Testing {subject} on Celery {app.version} as {guarantee}. Settings that differ from the defaults:"
    say(plain("\n  ".join([heading, *(settings or ["none"])])))
    return folder / bundled.name


def _read(spelling: str, python: Path, env: dict[str, str]) -> _App:
    paths = os.pathsep.join(filter(None, (env.get("PYTHONPATH"), os.environ.get("PYTHONPATH"))))
    try:
        run = subprocess.run(
            [python, "-c", _READER.read_text(), spelling],
            env=os.environ | env | {"PYTHONPATH": paths},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=IMPORT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(
            f"importing {spelling} took over {IMPORT_SECONDS} s. It may be waiting for a server, and has no network"
        ) from error
    if run.returncode or not run.stdout:
        ending = "".join(f"\n  {line[:300]}" for line in run.stderr.strip().splitlines()[-12:])
        raise InputError(f"cannot read the Celery app {spelling} with {python}:{ending}")
    return msgspec.json.decode(run.stdout, type=_App)
