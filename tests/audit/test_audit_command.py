"""`queuespec audit` as a user runs it."""

import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from queuespec.conformance.audit import AuditReport
from queuespec.diagrams import saved_report_drawing

HEADER = "time,job,state\n"


def run(*arguments, stdin=""):
    command = [sys.executable, "-m", "queuespec", "audit", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("rows", "code", "text"),
    [
        ("1,a,pending\n2,a,taken\n", 0, "PASS"),
        ("1,a,scheduled\n2,a,taken\n", 1, "scheduled -> active  a      3"),
        ("1,a,pending\n2,a,taken\n3,a,comp", 0, "Row 4, the last, was cut off"),
        ("1,a,waiting\n2,a,active\n", 0, "queue BullMQ, columns time=time, job=job, state=state"),
        ("1,a,lost\n", 2, "error: unknown state in the column 'state': 'lost' (row 2)"),
        ("1,a,pending\n2,b,taken\n", 3, "nothing to judge"),
    ],
)
def test_the_exit_code_follows_the_verdict(rows, code, text):
    done = run("-", "--map", "taken=active", stdin=HEADER + rows)
    assert done.returncode == code
    assert text in done.stdout + done.stderr


def test_the_json_report_is_whole_and_the_terminal_is_short_and_safe(tmp_path):
    log, report = tmp_path / "log.csv", tmp_path / "report.json"
    log.write_text(HEADER + "".join(f"{n},\x1b[2J{n},active\n" for n in range(50)))
    shown = run(log, "--json", report).stdout
    assert "and 30 more" in shown
    assert "\x1b" not in shown
    assert len(msgspec.json.decode(report.read_bytes(), type=AuditReport).unfinished) == 50


def test_the_report_never_replaces_the_log(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(HEADER)
    assert run(log, "--json", log).returncode == 2
    assert log.read_text() == HEADER


def test_one_report_never_replaces_the_other(tmp_path):
    done = run("-", "--json", tmp_path / "report", "--html", tmp_path / "report", stdin=HEADER)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])


def test_a_report_on_stdout_has_it_to_itself():
    done = run("-", "--json", "-", stdin=HEADER + "1,a,pending\n2,a,active\n")
    assert msgspec.json.decode(done.stdout, type=AuditReport).moves == 1
    assert "PASS" in done.stderr


def test_a_missing_log_is_named(tmp_path):
    assert "cannot read" in run(tmp_path / "absent.csv").stderr


def test_a_report_of_the_first_release_is_still_drawn():
    assert saved_report_drawing("job", Path(__file__).with_name("report-0.1.0.json")).title.endswith("88 rows")
