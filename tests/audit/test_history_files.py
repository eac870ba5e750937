"""`verify` and `timeline` read a gzipped history, and one whose last line was cut off in mid-write."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from queuespec.conformance import verify
from queuespec.conformance.errors import InputError

WITNESS = min((Path(__file__).parents[2] / "docs" / "targets").rglob("*.jsonl"))
WHOLE = WITNESS.read_bytes()
NEXT_LINE = '{"id": 999, "op": "add", "job": "é}", "x": {"y": true}}'.encode()
NOTE = f"line {len(WHOLE.splitlines()) + 1}, the last, was cut off in mid-write and is skipped"


def judge(folder, content):
    (folder / "history").write_bytes(content)
    report = verify(folder / "history")
    return report.verdict, report.steps, report.notes


def test_a_gzipped_history_gets_the_plain_ones_verdict(tmp_path):
    assert judge(tmp_path, gzip.compress(WHOLE)) == judge(tmp_path, WHOLE)
    with pytest.raises(InputError, match="gzip data is damaged"):
        judge(tmp_path, gzip.compress(WHOLE)[:-20])


def test_a_last_line_cut_off_anywhere_is_reported_and_leaves_the_verdict(tmp_path):
    verdict, steps, notes = judge(tmp_path, WHOLE)
    for length in range(1, len(NEXT_LINE)):
        assert judge(tmp_path, WHOLE + NEXT_LINE[:length]) == (verdict, steps, [*notes, NOTE]), NEXT_LINE[:length]


@pytest.mark.parametrize("ending", [b'{"id": 9\n', b"junk"])
def test_a_bad_last_line_that_was_not_cut_off_is_refused(tmp_path, ending):
    with pytest.raises(InputError, match="not a JSON object"):
        judge(tmp_path, WHOLE + ending)


@pytest.mark.parametrize("source", ["history.gz", "/dev/stdin"])
def test_the_timeline_says_so_on_the_page_and_in_the_terminal(tmp_path, source):
    content = gzip.compress(WHOLE + NEXT_LINE[:9])
    (tmp_path / "history.gz").write_bytes(content)
    command = [sys.executable, "-m", "queuespec", "timeline", source, "-o", "page.html"]
    done = subprocess.run(command, cwd=tmp_path, input=content, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr.decode()) == (0, f"note: {NOTE}\n")
    assert (tmp_path / "page.html").read_text().count(NOTE[1:]) == 1
