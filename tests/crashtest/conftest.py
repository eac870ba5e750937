import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from queuespec.conformance.crashtest import run
from queuespec.conformance.crashtest.timing import Timing

PLANTED = Path(__file__).with_name("planted")


@pytest.fixture(autouse=True)
def own_python_first(monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))


@pytest.fixture
def postgres():
    if not (shutil.which("initdb") or Path("/usr/lib/postgresql").exists()):
        pytest.skip("install postgresql")


@pytest.fixture
def tiny(tmp_path):
    """Copies the tiny queue, and gives its deployment file with these keys changed. None removes a key."""
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")

    def deployment(**changes):
        shutil.copy(PLANTED / "leased_queue.py", tmp_path)
        lines = (PLANTED / "deployment.toml").read_text().splitlines()
        lines = [line for line in lines if line.split()[0] not in changes]
        lines += [f"{key} = {value}" for key, value in changes.items() if value is not None]
        (tmp_path / "deployment.toml").write_text("\n".join(lines))
        return tmp_path / "deployment.toml"

    return deployment


@pytest.fixture
def short_waits(monkeypatch):
    """The tiny queue has no timeouts of its own, so the waits that allow for those of real clients can be short."""
    monkeypatch.setattr(run, "SPARE_TIME", 0)
    monkeypatch.setattr(run, "Timing", partial(Timing, stop=3, reconnect=2, long_outage=2, longest_backoff=3))


@pytest.fixture
def queuespec(tmp_path):
    def command(*words, **env):
        argv = [sys.executable, "-m", "queuespec", *map(str, words)]
        return subprocess.run(argv, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=300)

    return command
