"""The Node targets, under the checker."""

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


@pytest.mark.parametrize("target", ["p-queue", pytest.param("bullmq", marks=needs_redis)])
def test_the_pinned_release_passes(target, queuespec):
    checked = queuespec("check", target, "--seed", 0)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_default_check_finds_the_known_bugs_of_p_queue():
    argv = [sys.executable, "-m", "benchmarks.known_bugs", "p-queue"]
    scored = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert scored.returncode == 0, scored.stdout + scored.stderr


@needs_redis
@pytest.mark.parametrize("rule", sorted({witness.stem for witness in WITNESSES.iterdir()} - {RACE}))
def test_each_documented_fault_of_the_bullmq_worker_replays(rule, queuespec):
    replayed = queuespec("replay", WITNESSES / f"{rule}.jsonl", "bullmq-worker")
    assert replayed.returncode == 1, replayed.stdout + replayed.stderr
    assert f"FAIL {rule}" in replayed.stdout
