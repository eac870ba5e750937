"""The Node targets and the template, under the checker."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WITNESSES = ROOT / "docs/targets/witnesses/bullmq-worker"
RACE = "dispatch.fills-free-slots"

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="install Node.js and npm")
needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")


def run(*arguments, folder):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def test_the_template_passes_as_it_is_written(tmp_path):
    assert run("queuespec", "init", "node", tmp_path, folder=tmp_path).returncode == 0
    checked = run("queuespec", "check", "--seed", 0, "--", "node", "adapter.mjs", folder=tmp_path)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("target", ["p-queue", pytest.param("bullmq", marks=needs_redis)])
def test_the_pinned_release_passes(target, tmp_path):
    checked = run("queuespec", "check", target, "--seed", 0, folder=tmp_path)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_default_check_finds_the_known_bugs_of_p_queue():
    scored = run("benchmarks.known_bugs", "p-queue", folder=ROOT)
    assert scored.returncode == 0, scored.stdout + scored.stderr


@needs_redis
@pytest.mark.parametrize("rule", sorted({witness.stem for witness in WITNESSES.iterdir()} - {RACE}))
def test_each_documented_fault_of_the_bullmq_worker_replays(rule, tmp_path):
    replayed = run("queuespec", "replay", WITNESSES / f"{rule}.jsonl", "bullmq-worker", folder=tmp_path)
    assert replayed.returncode == 1, replayed.stdout + replayed.stderr
    assert f"FAIL {rule}" in replayed.stdout


def test_the_documented_race_of_the_bullmq_worker_breaks_its_rule(tmp_path):
    verified = run("queuespec", "verify", WITNESSES / f"{RACE}.jsonl", folder=tmp_path)
    assert f"FAIL {RACE}" in verified.stdout
