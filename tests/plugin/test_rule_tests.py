import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from xml.etree import ElementTree

import pytest
import tiny_queue

from queuespec.conformance import check
from queuespec.model import RULES

IMPORTS = "import pytest\nfrom tiny_queue import *\nfrom queuespec.conformance.plugin import rule_tests\n"


@pytest.fixture
def run_pytest(tmp_path):
    """Runs a test module, and gives each test's outcome with its text."""
    shutil.copy(tiny_queue.__file__, tmp_path)

    def run(module, *options):
        (tmp_path / "test_it.py").write_text(IMPORTS + module)
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        argv = [sys.executable, "-m", "pytest", "-Werror", "--junitxml=results.xml", "--basetemp=temp", *options]
        subprocess.run(argv, cwd=tmp_path, env=env, timeout=300)
        cases = ElementTree.parse(tmp_path / "results.xml").iter("testcase")
        return {case.get("name"): next(map(outcome, case), ("passed", "")) for case in cases}

    def outcome(child):
        return "xfail" if child.get("type") == "pytest.xfail" else child.tag, f"{child.get('message')}\n{child.text}"

    return run


def having(outcome, results):
    return [name.partition("[")[2][:-1] for name, (each, _) in results.items() if each == outcome]


def test_each_rule_is_a_test_and_a_broken_one_shows_its_steps_and_hypothesis_s_seed(run_pytest):
    results = run_pytest("test = rule_tests(CountsOne, seed=1)", "--hypothesis-seed=77")
    assert [*results] == [f"test[{rule}]" for rule in (*RULES, "coverage")]
    assert having("failure", results) == ["count.pending"]
    assert "dispatch.once" in having("passed", results)
    assert "pause.by-status" in having("skipped", results)
    text = results["test[count.pending]"][1]
    assert all(part in text for part in ("add c", "queuespec replay", "seed      77"))
    assert "plugin.py" not in text


def test_xdist_workers_share_one_check_and_keep_two_targets_apart(run_pytest, tmp_path):
    results = run_pytest("test_a = rule_tests(Counted)\ntest_b = rule_tests(CountsOne)", "-n2")
    assert [name for name, (outcome, _) in results.items() if outcome == "failure"] == ["test_b[count.pending]"]
    assert results["test_a[coverage]"][0] == "passed"
    assert len((tmp_path / "processes.txt").read_text().split()) == 1


def test_no_check_is_made_if_no_rule_is_selected(run_pytest, tmp_path):
    assert [*run_pytest("test = rule_tests(Counted)\ndef test_other(): pass", "-k", "other")] == ["test_other"]
    assert not (tmp_path / "processes.txt").exists()


def test_an_inconclusive_check_fails_coverage(run_pytest):
    results = run_pytest("test = rule_tests(Purging, budget=1e-9)")
    assert {"coverage", "purge.deletes-waiting-jobs"} <= {*having("failure", results)}
    assert "inconclusive" in results["test[coverage]"][1]


def test_the_project_s_table_gives_the_target_and_its_known_failures(run_pytest, tmp_path):
    check(tiny_queue.CountsOne, known=tmp_path / "known.toml", accept="it counts to one", phases=["tours"])
    (tmp_path / "pyproject.toml").write_text('[tool.queuespec]\ntarget = "tiny_queue:CountsOne"\nknown = "known.toml"')
    results = run_pytest("test = rule_tests()")
    assert (having("xfail", results), having("failure", results)) == (["count.pending"], [])


def test_a_broken_adapter_from_a_fixture_fails_the_tests_with_its_cause(run_pytest):
    module = """
class Broken(Tiny):
    def reset(self, concurrency):
        raise OSError("no database")

@pytest.fixture
def adapter():
    return Broken

test = rule_tests(fixture="adapter")
"""
    results = run_pytest(module, "-k", "fifo")
    assert having("failure", results) == ["order.fifo"]
    assert "no database" in results["test[order.fifo]"][1]


def test_a_rule_of_the_user_s_own_is_a_test_too(run_pytest):
    module = """
from hypothesis.stateful import invariant
from queuespec.conformance import QueueMachine

class Machine(QueueMachine):
    @invariant()
    def short_line(self):
        assert self.ask("observe")["pending"] < 2

test = rule_tests(Tiny, machine=Machine, seed=1)
"""
    assert having("failure", run_pytest(module)) == ["own.short_line"]


def test_other_test_runs_import_nothing_of_queuespec():
    assert [point.group for point in distribution("queuespec").entry_points] == ["console_scripts"]


def test_a_skip_gives_its_reason_and_a_misspelt_op_is_a_warning(run_pytest):
    results = run_pytest("class Typo(Tiny):\n    def pasue(self): pass\ntest = rule_tests(Typo)")
    assert "the target lacks pause" in results["test[pause.by-status]"][1]
    assert having("failure", results) == ["coverage"], "warnings are errors here"
    assert "Did you mean pause?" in results["test[coverage]"][1]
