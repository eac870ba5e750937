"""What the audit makes of a job's rows."""

import io
import itertools
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from queuespec.conformance.audit import JobAccount, TimeInState, UnfinishedJob, Violation, audit
from queuespec.conformance.errors import InputError
from queuespec.model import JOB_STATES, job_moves

# Every signal of Huey 3.6.1, as three worker threads ran 16 tasks that failed up to three times, with two retries.
HUEY = (Path(__file__).with_name("logs") / "huey-milliseconds.csv").read_text().splitlines()


def audit_lines(lines, **options):
    return audit(io.BytesIO("\n".join(lines).encode()), **options)


def life(words, **options):
    """Audit one job. Words joined by + have the same time."""
    rows = [f"{time},a,{word}" for time, instant in enumerate(words.split()) for word in instant.split("+")]
    return audit_lines(["time,job,state", *rows], **options)


def counts(report):
    return {(t.source, t.target): t.count for t in report.transitions}


def test_a_move_is_legal_exactly_when_the_model_has_it():
    pairs = list(itertools.permutations(JOB_STATES, 2))
    rows = [f"{time},{'>'.join(pair)},{state}" for pair in pairs for time, state in enumerate(pair)]
    report = audit_lines(["time,job,state", *rows])
    assert {(v.source, v.target) for v in report.violations} == set(pairs) - job_moves() != set()


def test_the_report_names_the_job_the_rows_the_unfinished_and_the_times():
    report = audit_lines(
        ["time,job,state", "0,007,pending", "1,7,pending", "2,007,active", "5,7,completed", "6,b,retry", "9,007,retry"]
    )
    assert (report.verdict, report.rows, report.jobs, report.moves) == ("fail", 6, 3, 3)
    assert report.violations == [Violation("7", "pending", "completed", 3, 5, "1970-01-01T00:00:05Z")]
    assert report.unfinished == [
        UnfinishedJob("b", "retry", 6, "1970-01-01T00:00:06Z"),
        UnfinishedJob("007", "retry", 7, "1970-01-01T00:00:09Z"),
    ]
    assert report.first_states == {"pending": 2, "retry": 1}
    assert report.time_in_state == {"pending": TimeInState(2, 6, 3, 3, 4, 4), "active": TimeInState(1, 7, 7, 7, 7, 7)}


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("active completed", "pass"),
        ("retry pending", "pass"),
        ("queued started succeeded", "pass"),
        ("queued started succeeded deleted", "pass"),
        ("queued started failed queued started failed", "pass"),
        ("pending pending active+active completed", "pass"),
        ("pending+pending active+active completed+completed", "pass"),
        ("pending active failed pending active completed completed", "pass"),
        ("scheduled completed+active+pending", "pass"),
        ("pending active+active completed completed", "fail"),
        ("pending active+active completed+completed", "fail"),
        ("pending+active+active+completed+completed", "fail"),
        ("queued started+started finished finished", "fail"),
        ("pending active pending active completed completed", "fail"),
        ("pending active failed pending active+active completed completed", "fail"),
        ("completed+active+pending", "inconclusive"),
        ("pending+pending+active+active+retry completed", "pass"),
        ("scheduled active+pending+retry active+pending deleted", "pass"),
        ("queued succeeded", "fail"),
        ("queued started started succeeded", "fail"),
        ("started failed started", "fail"),
        ("pending cancelled active", "fail"),
        ("pending+completed", "inconclusive"),
        ("scheduled pending+completed", "fail"),
        ("scheduled+active", "fail"),
        ("pending", "inconclusive"),
        ("pending pending", "inconclusive"),
        ("", "inconclusive"),
    ],
)
def test_a_life_gets_its_verdict(words, verdict):
    assert life(words).verdict == verdict


def test_failed_is_a_retry_if_the_job_goes_on_and_the_end_if_not():
    report = life("started failed queued started failed")
    assert counts(report)["active", "retry"] == counts(report)["active", "archived"] == 1
    assert report.unfinished == []


def test_fifty_retries_in_one_instant_are_all_counted():
    report = life("+".join(["retry", "active", "pending"] * 50 + ["completed", "active", "pending"]))
    assert counts(report) == {
        ("pending", "active"): 51,
        ("active", "retry"): 50,
        ("retry", "pending"): 50,
        ("active", "completed"): 1,
    }


def test_one_wrong_row_among_equal_times_is_one_violation():
    assert len(life("pending scheduled+active+completed").violations) == 1


def test_an_instant_with_too_many_orders_is_refused():
    with pytest.raises(InputError, match="row 2: its job has too many rows"):
        life("+".join([*JOB_STATES, "failed"] * 50))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(JOB_STATES), min_size=1, max_size=3, unique=True), min_size=1, max_size=4))
def test_equal_times_fail_only_if_no_order_is_legal(instants):
    allowed = job_moves() | {(state, state) for state in JOB_STATES if state != "active"}
    orders = itertools.product(*map(itertools.permutations, instants))
    some_is_legal = any(set(itertools.pairwise(itertools.chain(*order))) <= allowed for order in orders)
    assert (life(" ".join(map("+".join, instants))).verdict != "fail") == some_is_legal


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("pending active active completed", {"heartbeats": True}),
        ("active retry active completed", {"unlogged": ["pending"]}),
        ("scheduled active pending completed", {"skew": 1}),
        ("pending active scheduled pending", {"states": {"scheduled": "scheduled|retry"}}),
        ("queued started scheduled queued succeeded", {"states": {"succeeded": "ignore"}, "queue": "rq"}),
        ("active cancelled queued active", {"states": {"cancelled": "deleted|archived"}}),
        ("pending active running done", {"states": {"Running": "ignore"}}),
    ],
)
def test_an_option_explains_a_log_that_fails_without_it(words, options):
    assert (life(words).verdict, life(words, **options).verdict) == ("fail", "pass")


def test_a_real_queues_log_passes_in_any_order():
    rows = HUEY[1:]
    random.Random(0).shuffle(rows)
    report, shuffled = audit_lines(HUEY), audit_lines([HUEY[0], *rows])
    assert (report.verdict, report.jobs, report.unfinished) == ("pass", 16, [])
    assert counts(report) == {
        ("pending", "active"): 26,
        ("active", "retry"): 10,
        ("retry", "pending"): 10,
        ("active", "completed"): 14,
        ("active", "archived"): 2,
    }
    assert (shuffled.transitions, shuffled.time_in_state) == (report.transitions, report.time_in_state)


def test_a_real_queues_log_fails_with_one_row_changed():
    row = max(number for number, line in enumerate(HUEY) if ",executing,resize" in line)
    report = audit_lines([*HUEY[:row], HUEY[row].replace("executing", "enqueued"), *HUEY[row + 1 :]])
    assert [(v.job, v.source, v.target) for v in report.violations] == [
        (HUEY[row].split(",")[3], "pending", "completed")
    ]


def test_exact_copies_of_a_workers_rows_are_no_second_run_where_times_are_precise():
    rows = ["0.001,a,queued", *["1.234,a,started", "1.345,a,succeeded"] * 2]
    assert audit_lines(["time,job,state", *rows]).verdict == "pass"
    assert audit_lines(["time,job,state", *rows[:-1], "1.346,a,succeeded"]).verdict == "fail"


def test_a_log_in_which_almost_no_job_moves_is_inconclusive_unless_a_move_is_illegal():
    rows = ["time,job,state", *(f"{number},{number},queued" for number in range(1001))]
    report = audit_lines([*rows, "2000,7,started"])
    assert (report.verdict, report.reason[:20]) == ("inconclusive", "only 1 of 1,001 jobs")
    assert audit_lines([*rows, "2000,7,succeeded"]).verdict == "fail"
    assert audit_lines([*rows, *(f"2000,{number},started" for number in range(100))]).verdict == "pass"


def test_the_account_says_what_became_of_each_job():
    jobs = [
        "queued started succeeded",
        "queued started succeeded deleted",
        "queued started failed queued started succeeded",
        "queued started succeeded queued started succeeded",
        "queued started failed",
        "queued cancelled",
        "queued started",
    ]
    rows = [f"{time},{job},{word}" for job, words in enumerate(jobs) for time, word in enumerate(words.split())]
    report = audit_lines(["time,job,state", *rows, "95,recent,started", "100,last,queued"])
    assert report.account == JobAccount(
        succeeded=4, failed=1, removed=1, in_progress=3, stuck=1, run_more_than_once=2, succeeded_more_than_once=1
    )
    assert [(job.job, job.stuck) for job in report.unfinished] == [("6", True), ("recent", False), ("last", False)]


@pytest.mark.parametrize(
    ("rows", "skew"),
    [
        ("10.003,queued 10.000,started 11,succeeded", 0.005),
        ("9,queued 10.001,started 10.000,succeeded", 0.002),
        ("10.3,queued 10.0,started 11,succeeded", None),
        ("10.000,queued 10.001,succeeded", None),
        ("9,queued 10.000,started 10.001,started 11,succeeded", None),
    ],
)
def test_an_illegal_move_says_if_a_small_clock_skew_would_explain_it(rows, skew):
    lines = ["job,time,state", *(f"a,{row}" for row in rows.split())]
    report = audit_lines(lines)
    assert {violation.skew for violation in report.violations} == {skew}
    assert (f"--skew {skew}" in "".join(report.notes())) == bool(skew)
    assert not skew or audit_lines(lines, skew=skew).verdict == "pass"
