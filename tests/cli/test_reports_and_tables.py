import json
from xml.etree import ElementTree

import msgspec
import pytest
from msgspec.structs import replace
from tiny_queue import CountsOne, Tiny

from queuespec.conformance import check, compare, junit_xml, rulebook
from queuespec.model import CHOICES, RULES, TRANSITIONS
from queuespec.model.delivery import DELIVERY_RULES

DIFFERS = ["<-", "differs"]
HOSTILE = "<b>a|b</b> & `c` \x1b[2J\n"


@pytest.fixture(scope="module")
def failed():
    return check(CountsOne, seed=1, phases=["tours"])


def outcomes(report):
    suite = ElementTree.fromstring(junit_xml(report)).find("testsuite")
    found = {case.get("name"): next((child.tag for child in case), "passed") for case in suite.iter("testcase")}
    counts = [[*found.values()].count(tag) for tag in ("failure", "error", "skipped")]
    assert [int(suite.get(total)) for total in ("tests", "failures", "errors", "skipped")] == [len(found), *counts]
    return found


def test_junit_has_a_test_for_each_rule_with_the_steps_of_a_failure(failed):
    found = outcomes(failed)
    assert [*found] == [*RULES, "coverage"]
    assert [found[rule] for rule in ("count.pending", "dispatch.once", "pause.by-status")] == [
        "failure",
        "passed",
        "skipped",
    ]
    assert "add c" in ElementTree.fromstring(junit_xml(failed)).find(".//failure").text


def test_junit_skips_a_known_failure_and_fails_an_outdated_one(failed):
    accepted = replace(failed, verdict="pass", failures=[replace(each, known="later") for each in failed.failures])
    assert {*outcomes(accepted).values()} == {"passed", "skipped"}
    assert outcomes(replace(accepted, verdict="fail", outdated={"order.fifo": "remove it"}))["order.fifo"] == "failure"


def test_junit_never_shows_an_inconclusive_check_as_green():
    assert outcomes(check(Tiny, phases=[]))["coverage"] == "error"


def test_a_target_s_name_stays_text_in_junit_text_and_markdown(failed):
    named = replace(failed, target=HOSTILE)
    assert ElementTree.fromstring(junit_xml(named)).find("testsuite").get("name").startswith("<b>a|b</b> &")
    assert "\x1b" not in compare([named]).text()
    assert compare([named]).markdown().splitlines()[0] == r"|  | \<b\>a\|b\</b\> \& \`c\` \\x1b\[2J\\n |"


def test_compare_sets_a_saved_report_beside_a_live_target_and_reads_its_own_json(queuespec, project, failed):
    (project / "saved.json").write_bytes(
        msgspec.json.encode(replace(failed, choices={"exhausted": "dropped"}, choice_basis={"exhausted": "declared"}))
    )
    done = queuespec("compare", "saved.json", "tiny_queue:Purging", "--json", "both.json", "--html", "both.html")
    rows = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines() if line}
    assert done.returncode == 1
    assert (rows["count.pending"], rows["purge.deletes-waiting-jobs"]) == (
        ["FAIL", "pass", *DIFFERS],
        ["-", "pass", *DIFFERS],
    )
    assert rows["dispatch.once"] == ["pass", "pass"]
    assert rows["exhausted"] == ["dropped", "(declared)", "-"]
    assert "pause.by-status" not in rows
    assert json.loads((project / "both.json").read_text())["rules"]["count.pending"] == ["fail", "pass"]
    assert "2 queues compared" in (project / "both.html").read_text()
    assert "| `count.pending` | **FAIL** | pass |" in queuespec("compare", "both.json", "--markdown").stdout


def verdicts_in(done):
    return done.stdout.splitlines()[1].split()[1:]


def test_compare_names_a_class_that_cannot_be_loaded_before_it_checks_any(queuespec, project):
    done = queuespec("compare", "tiny_queue:Counted", "tiny_queue:tiny")
    assert (done.returncode, "Did you mean Tiny?" in done.stderr) == (2, True)
    assert not (project / "processes.txt").exists()


def test_compare_names_the_release_of_a_bundled_target_and_numbers_targets_of_one_name(failed):
    reports = [replace(failed, target=name, release=release) for name, release in (("q@1", "1"), ("q", "2"))]
    assert compare([*reports, failed, failed]).text().split()[:6] == ["q@1", "q@2", "tiny", "(3)", "tiny", "(4)"]


def test_compare_never_takes_one_adapter_for_another_whose_file_has_the_same_name(queuespec, project):
    for folder, adapter in (("sound", "Tiny"), ("broken", "CountsOne")):
        (project / folder).mkdir()
        (project / folder / "adapter.py").write_text(f"from tiny_queue import {adapter} as Mine")
    done = queuespec("compare", "sound/adapter.py:Mine", "broken/adapter.py:Mine")
    assert (done.returncode, verdicts_in(done)) == (1, ["pass", "fail"])


IMPORTS_AT_ONCE = "from myqueue import Queue as Mine"
IMPORTS_LATE = """
from tiny_queue import Tiny

class Mine(Tiny):
    def observe(self):
        import myqueue
        return myqueue.Queue.observe(self)
"""


def write_two_adapters(project, source):
    for folder, queue in (("sound", "Tiny"), ("broken", "CountsOne")):
        (project / folder).mkdir()
        (project / folder / "myqueue.py").write_text(f"from tiny_queue import {queue} as Queue")
        (project / folder / f"{folder}_adapter.py").write_text(source)
    return "sound/sound_adapter.py:Mine", "broken/broken_adapter.py:Mine"


@pytest.mark.parametrize("source", [IMPORTS_AT_ONCE, IMPORTS_LATE], ids=["at once", "late"])
def test_compare_never_takes_one_adapter_s_module_for_another_s_of_the_same_name(queuespec, project, source):
    done = queuespec("compare", *write_two_adapters(project, source))
    assert (done.returncode, verdicts_in(done)) == (1, ["pass", "fail"])


@pytest.mark.parametrize("history", ["history", "contradicts"])
@pytest.mark.parametrize("damage", [{"id": [1]}, {"op": {}}, {"queues": [1]}], ids=str)
def test_compare_refuses_a_report_with_a_line_that_cannot_be_drawn(queuespec, project, failed, history, damage):
    report = msgspec.to_builtins(failed)
    report["failures"][0][history] = [{"id": 1, "op": "reset", **damage}]
    (project / "saved.json").write_text(json.dumps(report))
    done = queuespec("compare", "saved.json", "--html", "page.html")
    assert done.returncode == 2
    assert all(part in done.stderr for part in ("saved.json is not a report", "line 1 of a history", *damage))


def test_compare_refuses_json_that_is_no_report(queuespec, project):
    (project / "package.json").write_text('{"name": "x"}')
    done = queuespec("compare", "package.json")
    assert done.returncode == 2
    assert "package.json is not a report" in done.stderr


def test_rules_lists_every_rule_row_and_choice(queuespec):
    listed, text = json.loads(queuespec("rules", "--json", "-").stdout), queuespec("rules").stdout
    assert [rule["id"] for rule in listed["rules"]] == [*RULES, *DELIVERY_RULES]
    assert sorted(row for rule in listed["rules"] for row in rule["transitions"]) == sorted(
        row.id for row in TRANSITIONS
    )
    assert all(name in text for name in (*RULES, *CHOICES))


def test_a_word_narrows_the_rules():
    assert [rule.id for rule in rulebook("FIFO").rules] == ["order.fifo"]
