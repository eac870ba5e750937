"""A name that the checker ignores, or an option that it cannot use, is named, whatever the adapter is written in."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from go_driver import needs_go
from simulated import simulated
from tiny_queue import Tiny

from queuespec.adapters.reference import Reference
from queuespec.adapters.templates import scaffold
from queuespec.conformance import AdapterError, Command, check, junit_xml, replay, verify

BASIC = ["reset", "add", "finish", "settle"]


def warnings_of(target):
    report = check(target, phases=[])
    assert set(report.warnings) <= set(report.notes)
    return "\n".join(report.warnings)


def assert_names_each_mistake(text, op="wait_untill_idle"):
    near_misses = {
        op: "wait_until_idle",
        "retry_dealy": "retry_delay",
        "max_retries": "max_retry",
        "Pending": "pending",
    }
    lines = text.splitlines()
    for wrong, meant in near_misses.items():
        assert any(f"'{wrong}'" in line and line.endswith(f"Did you mean {meant}?") for line in lines), wrong
    assert "queue, but no rule can test it without queues" in text
    assert len(lines) == len(near_misses) + 1


class Misspelt(Tiny):
    retry_dealy = 1

    async def add(self, job, queue=None, max_retries=0):
        await super().add(job)

    def wait_untill_idle(self):
        pass

    def observe(self):
        return {"Pending": 99}


def test_the_python_kit():
    assert_names_each_mistake(warnings_of(Misspelt))


def edited_template(tmp_path, language, file, edits):
    scaffold(language, tmp_path)
    text = (tmp_path / file).read_text()
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    (tmp_path / file).write_text(text)


@pytest.mark.skipif(not shutil.which("node"), reason="install Node.js")
def test_the_node_kit(tmp_path):
    edits = {
        "wait_until_idle:": "waitUntilIdle:",
        "{ pending:": "{ Pending:",
        "parallel: true,": 'retry_dealy: 1, add_fields: ["queue", "max_retries"],',
    }
    edited_template(tmp_path, "node", "adapter.mjs", edits)
    assert_names_each_mistake(warnings_of(Command(["node", "adapter.mjs"], folder=tmp_path)), "waitUntilIdle")


@needs_go
def test_the_go_kit(tmp_path):
    edits = {
        '"parallel": true': '"retry_dealy": 1, "add_fields": []string{"queue", "max_retries"}',
        '"resume":': '"observe": func(_ queue, c *kit.Call) error { c.Return["Pending"] = 9; return nil }, '
        '"WaitUntilIdle":',
    }
    edited_template(tmp_path, "go", "main.go", edits)
    subprocess.run(["go", "build", "-o", "adapter", "."], cwd=tmp_path, check=True)
    assert_names_each_mistake(warnings_of(Command([str(tmp_path / "adapter")])), "WaitUntilIdle")


def test_a_recorded_history_and_its_replay():
    hello = {"name": "q", "ops": [*BASIC, "observe", "wait_untill_idle"], "add_fields": ["queue", "max_retries"]}
    lines = [{"id": 0, "op": "hello"}, {"id": 0, "retry_dealy": 1, **hello}]
    lines += [{"id": 1, "op": "reset", "concurrency": 1}, {"id": 1}, {"id": 2, "op": "add", "job": "a"}, {"id": 2}]
    lines += [{"id": 3, "op": "observe"}, {"id": 3, "Pending": 99}]
    assert_names_each_mistake("\n".join(verify(lines).warnings))
    assert_names_each_mistake("\n".join(replay(lines, Misspelt).warnings))


@pytest.mark.parametrize(
    ("hello", "warning"),
    [
        ({"ops": [*BASIC, "frobnicate"]}, "'frobnicate', which is no op, so it is never called. Remove it"),
        ({"reset_fields": ["capcity"]}, "Did you mean capacity?"),
        ({"add_fields": ["capacity"]}, "add takes 'capacity', which is no field of add. It is a field of reset"),
        ({"results": True}, "results, but no rule can test it without wait_job"),
        ({"lease": 1}, "lease, but no rule can test it without crash"),
        ({"retry_delay": 1}, "retry_delay, but no rule can test it without max_retry"),
        ({"reset_fields": ["queues"]}, "queues, but no rule can test it without queue"),
        ({"ops": [*BASIC, "subscribe"]}, "subscribe, but no rule can test it without publish"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_the_bare_protocol(hello, warning):
    assert warning in warnings_of(simulated({"ops": BASIC, **hello}))


def test_a_misspelt_op_that_is_required_is_named_in_the_error():
    with pytest.raises(AdapterError, match="Did you mean finish"):
        check(simulated({"ops": ["reset", "add", "finnish"]}))


def test_helpers_and_names_of_the_adapter_s_own_draw_no_warning():
    class WithHelpers(Tiny):
        release = "1.0"

        def started(self):
            return self.release

        def x_paused(self):
            pass

        def observe(self):
            return {**super().observe(), "x_release": self.started()}

    assert warnings_of(WithHelpers) == warnings_of(Reference) == ""


def test_an_observe_of_which_nothing_is_judged_makes_the_check_inconclusive():
    report = check(Misspelt, phases=["tours"])
    assert (report.verdict, report.coverage.missed) == ("inconclusive", [])
    assert (
        "Did you mean pending?" in ElementTree.fromstring(junit_xml(report)).find(".//*[@name='coverage']/error").text
    )
