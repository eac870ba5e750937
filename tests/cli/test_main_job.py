"""A project's whole use of queuespec. `.ci/run` runs this file again at the lowest versions that we allow."""

import json
import subprocess
import sys
import tomllib

TABLE = """
[tool.queuespec]
target = "tiny_queue:CountsOne"
machine = "own_rules:Machine"
seed = 1
known = "known.toml"
json = "report.json"
junit = "report.xml"
html = "report.html"
"""
OWN_RULES = '''
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule

from queuespec.conformance import Call, QueueMachine


class Machine(QueueMachine):
    @invariant()
    def never_negative(self):
        assert self.ask("observe")["pending"] >= 0

    @precondition(lambda self: "observe" in self.hello.ops)
    @rule(count=st.integers(1, 2))
    def nothing_is_added(self, count):
        """A rule that fails."""
        self.do(Call("add"))
        assert not count
'''
REASON = 'for "now" \x1b'


def test_a_project_with_a_table_known_failures_and_rules_of_its_own(queuespec, project):
    (project / "pyproject.toml").write_text(TABLE)
    (project / "own_rules.py").write_text(OWN_RULES)
    done = queuespec("check", "--accept", REASON)
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads((project / "report.json").read_text())
    verdicts = [report["rules"][rule] for rule in ("own.never_negative", "own.nothing_is_added", "count.pending")]
    assert verdicts == ["pass", "fail", "fail"]
    assert {entry["reason"] for entry in tomllib.loads((project / "known.toml").read_text())["known"]} == {REASON}
    assert "own.never_negative" in (project / "report.xml").read_text()
    assert "<svg" in (project / "report.html").read_text()
    assert queuespec("replay", report["failures"][0]["file"]).returncode == 1
    assert queuespec("compare", "report.json", "report.json").returncode == 0
    assert queuespec("diagram", "job", "--report", "report.json", "-o", "job.png").returncode == 0

    (project / "test_mine.py").write_text("from queuespec.conformance.plugin import *\ntest_mine = rule_tests()")
    tested = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=project, capture_output=True, text=True)
    assert tested.returncode == 0 and "2 xfailed" in tested.stdout, tested.stdout
