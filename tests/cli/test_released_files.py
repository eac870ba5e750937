"""The files in tests/released were written by release 0.1.0, from `tiny_queue.py`. Never write them again."""

import json
import shutil
from pathlib import Path

import pytest
from tiny_queue import CountsOne, Tiny

from queuespec.conformance import check, compare, junit_xml, read_reports, replay, verify
from queuespec.conformance.failures.known_file import read_known
from queuespec.diagrams import comparison_page, history_page, render, report_page, saved_report_drawing

RELEASED = Path(__file__).parents[1] / "released"
REPORTS = ["check.json", "verify.json"]


def assert_holds(new, old):
    """Keys may have been added, at any depth."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


def test_compare_opens_old_reports_and_comparisons_and_writes_them_back_whole(queuespec, project):
    files = [RELEASED / name for name in (*REPORTS, "compare.json")]
    done = queuespec("compare", *files, "--json", "all.json", "--html", "all.html")
    assert done.returncode == 1
    assert next(line for line in done.stdout.splitlines() if "count.pending" in line).split()[1:5] == [
        *("known", "FAIL", "known", "pass")
    ]
    *reports, comparison = (json.loads(file.read_text()) for file in files)
    assert_holds(json.loads((project / "all.json").read_text())["reports"], [*reports, *comparison["reports"]])
    assert "it counts to one" in (project / "all.html").read_text()


@pytest.mark.parametrize("name", REPORTS)
def test_an_old_report_opens_in_every_output(name):
    [report] = read_reports(RELEASED / name)
    assert report.choice_basis["exhausted"] == report.choice_basis["expiry"] == "assumed"
    assert "pending is 2" in junit_xml(report).decode()
    assert "pending is 2" in report_page(report) and "pending is 2" in comparison_page([report])
    assert "count.pending" in compare([report]).markdown()
    assert "✓ add" in render(saved_report_drawing("job", RELEASED / name), "mmd").decode()


def test_what_an_old_report_only_assumed_is_drawn_so():
    assert "? error" in render(saved_report_drawing("job", RELEASED / "check.json"), "mmd").decode()


def test_a_new_report_has_every_key_of_an_old_one(queuespec):
    old = json.loads((RELEASED / "check.json").read_text())
    new = json.loads(queuespec("check", "tiny_queue:CountsOne", "--json", "-").stdout)
    for part in (lambda r: r, lambda r: r["coverage"], lambda r: r["failures"][0], lambda r: r["rules"]):
        assert part(old).keys() <= part(new).keys()


def test_an_old_list_of_known_failures_accepts_its_fault_and_can_be_added_to(tmp_path):
    known = Path(shutil.copy(RELEASED / "known.toml", tmp_path))
    assert check(CountsOne, known=known, phases=["tours"], accept="unused").verdict == "pass"
    assert known.read_bytes() == (RELEASED / "known.toml").read_bytes()
    assert [entry.reason for entry in read_known(known)] == ["it counts to one"]
    assert list(check(Tiny, known=known, phases=["tours"]).outdated) == ["count.pending"]


def test_an_old_history_is_verified_replayed_and_drawn():
    history = RELEASED / "history.jsonl"
    for report in (verify(history), replay(history, CountsOne)):
        assert [failure.rule for failure in report.failures] == ["count.pending"]
    assert replay(history, Tiny).verdict == "pass"
    assert "count.pending" in history_page(history)
