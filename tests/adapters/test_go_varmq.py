"""VarMQ through its adapter. These tests never download it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from go_driver import needs_go

from queuespec.adapters import TARGETS, open_target
from queuespec.conformance import check, verify

pytestmark = needs_go

MODULE = f"github.com/goptics/varmq@v{TARGETS['varmq'].version}"
WITNESSES = Path(__file__).parents[2] / "docs/targets/witnesses/varmq"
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


@pytest.mark.parametrize("witness", sorted(WITNESSES.glob("*.jsonl")), ids=lambda path: path.stem)
def test_each_documented_witness_breaks_the_rule_that_names_it(witness):
    assert [failure.rule for failure in verify(witness).failures] == [witness.stem]
