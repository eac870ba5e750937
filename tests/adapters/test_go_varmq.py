"""VarMQ through its adapter. These tests never download it."""

import os
import subprocess
import sys

import pytest
from go_driver import needs_go

from queuespec.adapters import TARGETS, open_target
from queuespec.conformance import check

pytestmark = needs_go

MODULE = f"github.com/goptics/varmq@v{TARGETS['varmq'].version}"
OFFLINE = {**os.environ, "GOPROXY": "off"}


def test_varmq_passes_every_tour(tmp_path):
    if subprocess.run(["go", "mod", "download", MODULE], cwd=tmp_path, env=OFFLINE, capture_output=True).returncode:
        pytest.skip(f"VarMQ is not in Go's module cache: where it can be downloaded, run `go mod download {MODULE}`")
    with open_target("varmq") as command:
        # Its races are real, so the phases that may meet one would make this test flaky.
        report = check(command, seed=1, phases=["tours"])
    assert (report.verdict, report.failures) == ("pass", [])


def test_a_check_that_cannot_download_varmq_says_so_and_exits_with_2(tmp_path):
    env = {**OFFLINE, "GOMODCACHE": str(tmp_path / "modules"), "QUEUESPEC_CACHE": str(tmp_path / "cache")}
    argv = [sys.executable, "-m", "queuespec", "check", "varmq"]
    done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "cannot install varmq" in done.stderr
    assert "GOPROXY=off" in done.stderr
    assert "Traceback" not in done.stderr
