import json

import pytest
from histories import history
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from queuespec.conformance import InputError, verify
from queuespec.conformance.protocol.programs import programs_in
from queuespec.conformance.protocol.wire import DEEPEST_NESTING, LONGEST_LINE

LINES = history(
    "reset; add a delay=1 max_retry=1; advance seconds=1; a!; +wait; finish a outcome=error; a!; finish a; -wait;"
    'observe -> pending=0 jobs={"a":"deleted"}; settle; quiet'
)
TEXT = "".join(json.dumps(line) + "\n" for line in LINES)


def verified(tmp_path, text):
    file = tmp_path / "history.jsonl"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return verify(file)


@pytest.mark.parametrize(
    "text",
    [TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, "\n" + TEXT.replace("\n", "\n \n"), TEXT.rstrip()],
    ids=["CRLF", "a byte-order mark", "blank lines", "no last newline"],
)
def test_a_history_as_an_editor_saves_it_reads_as_a_clean_one(tmp_path, text):
    report, clean = verified(tmp_path, text), verify(LINES)
    assert (report.verdict, report.steps, report.coverage) == ("pass", clean.steps, clean.coverage)


LAST = len(LINES) + 1
BROKEN = {
    "line 1: it is empty": "",
    "line 1: a history must begin with hello": TEXT.split("\n", 2)[2],
    "line 1: hello must be followed by its return": TEXT.split("\n", 1)[0],
    "line 1: protocol 2 is unknown": TEXT.replace('"protocol": 1', '"protocol": 2'),
    "line 2: 'refrence' is no profile. Did you mean reference": TEXT.replace('"reference"', '"refrence"'),
    f"line {LAST}: not a JSON object": TEXT + '{"id": 99, "op": "pa\n',
    f"line {LAST}: a return for id 99, but no such call is open": TEXT + '{"id": 99}',
    f"line {LAST}: finish names 'a', whose handler is not running": TEXT
    + '{"id": 99, "op": "finish", "job": "a", "outcome": "ok"}',
    f"line {LAST}: the job name 'a' is used twice": TEXT + '{"id": 99, "op": "add", "job": "a"}',
    f"line {LAST}: the tune call has no concurrency": TEXT + '{"id": 99, "op": "tune"}',
    f"line {LAST}: Expected `float` >= 0.0 - at `delay`": TEXT + '{"id": 99, "op": "add", "job": "b", "delay": -1}',
    f"line {LAST + 1}: the adapter failed in pause: oops": TEXT
    + '{"id":99,"op":"pause"}\n{"id":99,"error":"adapter","message":"oops"}',
    f"line {LAST}: the line is longer than the limit": TEXT + json.dumps({"event": "x" * LONGEST_LINE}),
    f"line {LAST}: the line nests deeper than the limit of {DEEPEST_NESTING}": TEXT + '{"event":' + "[" * 50_000,
    "is not UTF-8": TEXT.encode("utf-16"),
}  # fmt: skip


@pytest.mark.parametrize(("message", "text"), BROKEN.items(), ids=BROKEN)
def test_a_broken_history_is_refused_with_its_line(tmp_path, message, text):
    with pytest.raises(InputError) as refusal:
        verified(tmp_path, text)
    assert message in str(refusal.value)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 20) | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["a", "", "reset", "observe", "hello", "finish", "started", "a@1", "a@²", "publish"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "name"]), inner, max_size=2),
    max_leaves=3,
)  # fmt: skip
FIELDS = sorted({field for line in LINES for field in line} | {"t", "worker", "queue", "queues", "burst", "error"})
EDITS = st.tuples(st.integers(0, len(LINES) - 1), st.sampled_from([*FIELDS, "drop", "repeat"]), VALUES)


@seed(1)
@settings(max_examples=600, deadline=None, database=None)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_any_damage_to_a_history_gives_a_verdict_or_a_message_with_a_line(edits):
    lines = [[line] for line in LINES]
    for at, field, value in edits:
        lines[at] = {"drop": [], "repeat": lines[at] * 2}.get(field, [{**LINES[at], field: value}])
    damaged = [line for group in lines for line in group]
    try:
        programs_in(damaged)
    except InputError as refusal:
        assert ", line " in str(refusal)
    try:
        report = verify(damaged)
    except InputError as refusal:
        assert ", line " in str(refusal)
    else:
        assert (report.verdict == "fail") == bool(report.failures)
