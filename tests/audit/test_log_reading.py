"""A log as people save it gives the clean log's result, or a message that names the row and the remedy."""

import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from queuespec.conformance.audit import audit, log_reader
from queuespec.conformance.errors import InputError

START = datetime(2024, 3, 14, 12, 59, tzinfo=UTC)
EVENTS = [(0, "007", "pending"), (1, "7", "pending"), (2, "007", "active"), (4, "7", "completed"), (9, "7", "deleted")]
ROWS = [(START + timedelta(minutes=minutes), job, state) for minutes, job, state in EVENTS]
seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


def as_csv(spell=datetime.isoformat, form="{},{},{}", header=("time", "job", "state")):
    return "".join(form.format(*row) + "\n" for row in [header, *((spell(time), *rest) for time, *rest in ROWS)])


def as_json(spell=datetime.isoformat):
    return "".join(json.dumps({"ts": spell(t), "x": [{}], "jobId": job, "status": s}) + "\n" for t, job, s in ROWS)


def run(log, **options):
    return audit(io.BytesIO(log if isinstance(log, bytes) else log.encode()), **options)


def result(log, **options):
    """The report, less what depends on where the rows are."""
    report = run(log, **options)
    violations = [replace(violation, row=0, previous_row=0) for violation in report.violations]
    unfinished = [replace(job, row=0) for job in report.unfinished]
    return replace(report, seconds=0, columns={}, violations=violations, unfinished=unfinished)


CLEAN = as_csv()
SAVED = {
    "semicolons": as_csv(form="{};{};{}"),
    "tabs": as_csv(form="{}\t{}\t{}"),
    "quotes": as_csv(form='"{}", "{}", "{}"'),
    "spaces": as_csv(form=" {} , {} , {} ,"),
    "other columns": as_csv(form='x,{2},"two\nlines",{1},{0}').replace('"two\nlines"', "note", 1),
    "stray quotes": as_csv(form='{},{},{},5" disk'),
    "other names": as_csv(form="Mailer,{},{},{}", header=("Time Stamp", "Job ID", "Status")).replace(
        "Mailer", "job", 1
    ),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "title": "Jobs; by time, and state\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "repeated header": CLEAN + "time,job,state\n",
    "joined files with byte-order marks": "\ufeff" + CLEAN.replace("active\n", "active\n\ufefftime,job,state\n"),
    "Latin-1": as_csv(form="{},{},{},café").encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line ending": CLEAN.strip(),
    "date and time of day": as_csv(lambda t: f"{t:%F,%T}", header=("date,time_of_day", "job", "state")),
    "JSON Lines": as_json(),
    "JSON Lines from Windows": "\ufeff" + as_json().replace("\n", "\r\n\r\n"),
    "JSON numbers": as_json(datetime.timestamp).replace('"7"', "7", 1),
}
SPELLINGS = {
    "seconds": lambda t: int(t.timestamp()),
    "milliseconds": lambda t: int(t.timestamp()) * 10**3,
    "nanoseconds": lambda t: int(t.timestamp()) * 10**9,
    "mixed units": lambda t: int(t.timestamp()) * 1000 ** (t.minute % 2),
    "mixed zones": lambda t: t.astimezone(timezone(timedelta(hours=5 - t.minute % 12))).isoformat(),
    "serial": lambda t: f"{t.timestamp() / 86400 + 25569:.10f}".replace(".", ","),
}
FORMATS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d %H:%M:%S +0000 UTC",
    "%Y/%m/%d %H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%m/%d/%y %I:%M %p",
    "%d %b %Y %H:%M",
    "%B %d, %Y, %I:%M:%S %p",
    "%a, %d %b %Y %H:%M:%S GMT",
]


@pytest.mark.parametrize("name", SAVED)
def test_a_file_saved_another_way_reads_as_the_clean_one(name):
    assert result(SAVED[name]) == result(CLEAN)


@pytest.mark.parametrize("name", [*SPELLINGS, *FORMATS])
def test_times_spelt_another_way_read_as_the_clean_ones(name):
    spell = SPELLINGS.get(name, lambda time: time.strftime(name))
    assert result(as_csv(spell, form="{};{};{}")) == result(CLEAN)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (as_csv(header="abc"), {"time_column": "a", "job_column": "B", "state_column": "c"}),
        (as_csv(lambda t: f"{t:%F,%T}", header=("day,hour", "job", "state")), {"time_column": ["day", "hour"]}),
        (as_csv(lambda t: f"{t:%Y%m%d-%H%M%S}"), {"time_format": "%Y%m%d-%H%M%S"}),
        (CLEAN.replace("12:59:00+00:00", "13:59:00"), {"timezone": "Europe/Berlin"}),
        (CLEAN.replace("active", "Zoë"), {"states": {"zoë": "active"}}),
    ],
)
def test_an_option_reads_what_is_refused_without_it(log, options):
    with pytest.raises(InputError, match=r"row \d.* --"):
        run(log)
    assert result(log, **options) == result(CLEAN)


@pytest.mark.parametrize("form", ["[%d/%b/%Y:%H:%M:%S %z]", "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_time_whose_format_has_a_zone_is_not_moved_to_that_of_the_other_times(form):
    assert result(as_csv(lambda time: time.strftime(form)), time_format=form, timezone="Europe/Berlin") == result(CLEAN)


def test_a_date_that_could_be_either_is_read_as_told():
    log = "time,job,state\n01/02/2024,a,active\n02/01/2024,a,retry\n"
    with pytest.raises(InputError, match=r"row 2: .*01/02/2024.*--day-first or --month-first"):
        run(log)
    assert [run(log, date_order=order).verdict for order in ("month-first", "day-first")] == ["pass", "fail"]


@pytest.mark.parametrize("log", [CLEAN, as_csv(form='{},{},{},"a\nb"').replace('"a\nb"', "x", 1), as_json()])
def test_rows_keep_their_numbers_across_chunks_and_empty_lines(log, monkeypatch):
    whole = run("\n\n" + log)
    assert whole.violations[0].row == (6 if log.startswith("{") else 7)
    for size in range(100, 140):
        monkeypatch.setattr(log_reader, "MAX_LINE", size)
        assert run("\n\n" + log).violations == whole.violations


REFUSED = {
    "the log is empty": " \n\n",
    "not UTF-8": CLEAN.encode("utf-16"),
    "one JSON array": '[\n  {"time": 1}\n]',
    "row 1: no column for the state among 'time', 'job'.*--state-column": "time,job\n1,a\n",
    "row 1: the job could be any of 'job_id', 'task_id'": "time,job_id,task_id,state\n",
    r"unknown states .*: 'activ' \(row 4\), 'deletd' \(row 6\). Say what each means with --map WORD=STATE,": (
        CLEAN.replace("active", "activ").replace("deleted", "deletd")
    ),
    "gzip data is damaged": gzip.compress(CLEAN.encode())[:-12],
    "row 7: there is no state": CLEAN + "2024-03-14T1\n",
    "row 7: there is no job": CLEAN + "1,,active",
    "row 7: the time 'nan' is not": CLEAN + "nan,a,active",
    "row 7: the time '2024-02-30' is not": CLEAN + "2024-02-30,a,active",
    "row 3: the time '1/13/2024' is not": "time,job,state\n13/1/2024,a,pending\n1/13/2024,a,active",
    "row 2 has a quote": CLEAN.replace("007", '"007', 1),
    "row 1: a key for the time, job or state is unusable": as_json().replace("jobId", r"job\\id"),
    "row 5 is not one JSON object.*truncated": as_json()[:-5] + "\n",
    "row 6 is (nested too deeply|not one JSON object)": as_json() + '{"x":' + "[" * 100_000,
    "row 7 is longer than": CLEAN + "x" * 3 * log_reader.MAX_LINE,
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_unusable_log_is_refused_with_its_cause(message):
    with pytest.raises(InputError, match=message):
        run(REFUSED[message])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "Europe/Berlin"}, "row 2: .* comes twice or never"),
        ({"timezone": "Mars"}, "unknown time zone"),
        ({"time_format": "fortnights"}, "--time-format is"),
        ({"time_format": "%H"}, "--time-format"),
        ({"states": {"x": "busy"}}, "'busy' is not a state"),
        ({"queue": "selery"}, "Did you mean Celery"),
        ({"skew": -1}, "--skew"),
    ],
)
def test_an_unusable_option_is_refused_with_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        run("time,job,state\n2024-10-27 02:30,a,active\n", **options)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(log_reader, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="more than 5 rows"):
        run(CLEAN)


@seeded
@given(st.sampled_from([CLEAN, SAVED["quotes"], as_json(), as_json(datetime.timestamp)]), st.data())
def test_a_damaged_log_gets_a_report_or_a_message(log, data):
    damaged = bytearray(log.encode())
    junk = st.binary(max_size=4) | st.text('",;\t\r\n\0{}[]:/-.e09 %\\', max_size=4).map(str.encode)
    for start, length, inserted in data.draw(st.lists(st.tuples(st.integers(0, len(log)), st.integers(0, 30), junk))):
        damaged[start : start + length] = inserted
    with suppress(InputError):
        report = run(bytes(damaged))
        assert report.rows == report.jobs + report.moves + report.repeats


@seeded
@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Zs", "Zl", "Zp"]), min_size=1))
def test_any_name_for_a_job_comes_back_unchanged(name):
    quoted = name.replace('"', '""')
    for log in f'time,job,state\n1,"{quoted}",active', json.dumps({"time": 1, "job": name, "state": "active"}):
        assert [job.job for job in run(log).unfinished] == [name]


@pytest.mark.parametrize(
    "log",
    [CLEAN, as_csv(form='"{}","{}","{}"'), as_csv(lambda t: f"{t:%F %T}.{t.minute}+00", "{2},{1},{0}"), as_json()],
    ids=range(4),
)
def test_a_last_line_cut_off_anywhere_is_reported_and_skipped(log):
    *lines, last = log.splitlines(keepends=True)
    shorter = "".join(lines)
    for length in range(1, len(last) - 1):
        assert result(shorter + last[:length]) == replace(result(shorter), truncated_row=len(lines) + 1), last[:length]
