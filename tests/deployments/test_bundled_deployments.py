import re
import shutil
import subprocess
import sys

import pytest

from queuespec.adapters.deployments import bundled_deployment
from queuespec.conformance.crashtest import crashtest
from queuespec.conformance.errors import InputError

TOOLS = {"bullmq": "node", "asynq": "go", "river": "go"}


@pytest.mark.parametrize("name", ["rq-two-queues", "dramatiq", "huey", "bullmq", "asynq", "river"])
def test_a_deployment_runs_a_job_and_stops_on_sigterm(name, tmp_path):
    if not shutil.which(TOOLS.get(name, "sh")):
        pytest.skip(f"install {TOOLS[name]}")
    bundled = bundled_deployment(name)
    file = shutil.copytree(bundled.file.parents[1], tmp_path / "copy") / name / bundled.file.name
    file.write_text(re.sub(r"recovery = \d+", "recovery = 2", file.read_text()))  # No lease has to end here.
    report = crashtest(file, env=bundled.env, faults=["terminate"], scenarios=["idle"])
    assert report.verdict == "pass", report


def test_the_changed_timeouts_are_told():
    said = []
    bundled_deployment("Dramatiq", say=said.append)
    assert "heartbeat_timeout 3 s (1 minute)" in said[-1]


@pytest.mark.parametrize(
    ("spelling", "app", "message"),
    [
        ("celry", None, "Did you mean celery?"),
        ("rq@latest", None, "give an exact one"),
        ("reference-redis@1", None, "has no other release"),
        ("rq", "proj:app", "goes with celery"),
    ],
)
def test_a_bad_name_is_explained(spelling, app, message):
    with pytest.raises(InputError, match=message):
        bundled_deployment(spelling, app=app)


def test_the_deployment_that_init_writes_passes_outside_our_environment(tmp_path):
    def run(*arguments, cwd):
        argv = [sys.executable, "-m", "queuespec", *arguments]
        return subprocess.run(argv, cwd=cwd, env={"PATH": f"{tmp_path}:/bin"}, capture_output=True, text=True)

    (tmp_path / "redis-server").symlink_to(shutil.which("redis-server"))
    printed = run("init", "deployment", cwd=tmp_path).stdout.splitlines()
    (_, folder), (_, *command) = (line.split() for line in printed if line.startswith("    "))
    done = run(*command, "--fault", "terminate", "--scenario", "idle", cwd=tmp_path / folder)
    assert done.returncode == 0, done.stdout + done.stderr
