"""Each library gets the verdict that its page states, and each bug that a page names shows with no adapter."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from queuespec.adapters import TARGETS, open_target
from queuespec.adapters.libraries import GoModule, NpmPackage
from queuespec.conformance import Command, check, replay

ROOT = Path(__file__).parents[2]
PAGES = ROOT / "docs" / "targets"


def rule_of(witness):
    return re.sub(r"-\d+$", "", witness.stem)


def needs(target):
    """The marks that skip a test of this target where a tool is missing."""
    target = TARGETS[target.partition("@")[0]]
    tools = {GoModule: ["go"], NpmPackage: ["npm"]}.get(type(target.library), [])
    tools += [{"redis": "redis-server", "postgres": "psql"}[store] for store in target.stores]
    return [pytest.mark.skipif(not shutil.which(tool), reason=f"install {tool}") for tool in tools]


def case(target, *values):
    return pytest.param(target, *values, marks=needs(target))


@pytest.mark.parametrize("target", [case("p-queue")])
def test_a_quick_library_passes_a_default_check(target):
    with open_target(target) as command:
        report = check(command, seed=1)
    assert (report.verdict, report.failures) == ("pass", [])


def assert_a_short_check_breaks_no_rule(command):
    """A whole check of each would take too long. How far a short one gets depends on the machine."""
    report = check(command, seed=1, budget=12, phases=["tours"])
    assert [failure.rule for failure in report.failures] == []
    assert report.coverage.covered > 0


@pytest.mark.parametrize("target", [case(name) for name in ("bullmq", "dramatiq", "huey", "asynq", "river")])
def test_a_library_on_a_store_breaks_no_rule(target):
    with open_target(target) as command:
        assert_a_short_check_breaks_no_rule(command)


@pytest.mark.parametrize(
    ("target", "rules"),
    [
        case("celery", {"cancel.deletes-waiting-job", "order.fifo"}),
        case("huey@3.6.0", {"delay.not-early"}),
        case("rq", {"dispatch.not-while-halted"}),
        case("pond", {"add.refused-after-stop"}),
    ],
)
def test_the_tours_find_the_documented_bugs(target, rules):
    with open_target(target) as command:
        report = check(command, seed=1, phases=["tours"])
    assert rules <= {failure.rule for failure in report.failures}


@pytest.mark.skipif(not shutil.which("java"), reason="install a JDK, 17 or later")
def test_the_java_example_breaks_no_rule():
    assert_a_short_check_breaks_no_rule(Command(["java", str(ROOT / "examples/ThreadPoolAdapter.java")]))


@pytest.mark.parametrize(
    ("target", "name"), [case("bullmq-worker", file.name) for file in sorted(PAGES.glob("witnesses/bullmq-worker/*"))]
)
def test_each_witness_of_the_bullmq_worker_replays(target, name):
    witness = PAGES / "witnesses" / target / name
    with open_target(target) as command:
        assert [failure.rule for failure in replay(witness, command).failures] == [rule_of(witness)]


@pytest.mark.parametrize(
    ("target", "script", "bugs"),
    [
        case("celery", "celery_threads_pool.py", 3),
        case("huey@3.6.0", "huey_eta_early.py", 1),
        case("huey", "huey_eta_early.py", 0),
        case("rq", "rq_suspended_worker_starts_job.py", 1),
        case("bullmq", "bullmq_worker_pause.cjs", 2),
    ],
)
def test_a_bug_shows_with_no_adapter(target, script, bugs):
    with open_target(target) as command:
        env = {**os.environ, **command.env, "NODE_PATH": str(Path(command.argv[1]).parent / "node_modules")}
        argv = [sys.executable if script.endswith(".py") else "node", PAGES / "reproductions" / script]
        ran = subprocess.run([*argv, env["QUEUESPEC_REDIS_URL"]], env=env, capture_output=True, text=True, timeout=200)
    assert (ran.returncode, ran.stderr.count("BUG: ")) == (min(bugs, 1), bugs), ran.stderr


@pytest.mark.parametrize(("target", "script"), [case("pond", "pond_submit_after_stop.go")])
def test_a_bug_in_go_shows_with_no_adapter(target, script):
    argv = ["go", "run", PAGES / "reproductions" / script]
    ran = subprocess.run(argv, cwd=ROOT / "adapters/go" / target, capture_output=True, text=True, timeout=200)
    assert "BUG: " in ran.stderr, ran.stderr


@pytest.mark.skipif(not shutil.which("npm"), reason="install npm")
def test_a_default_check_finds_the_known_bugs_of_p_queue():
    argv = [sys.executable, "-m", "benchmarks.known_bugs", "p-queue"]
    scored = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert scored.returncode == 0, scored.stdout + scored.stderr
