"""Where several columns could be meant, the data decides, or the log is refused with both names."""

import io

import pytest

from queuespec.conformance.audit import audit
from queuespec.conformance.errors import InputError

# Job u2 starts after it has succeeded, which only the right columns show.
EVENTS = [(job, state) for job in ("u0", "u1") for state in ("queued", "started", "succeeded")]
EVENTS += [("u2", "queued"), ("u2", "succeeded"), ("u2", "started")]
CELLS = {
    "time": lambda n, job, state: f"2025-03-14 10:00:0{n}",
    "later": lambda n, job, state: f"2025-03-14 10:01:0{n}",
    "reversed": lambda n, job, state: f"2025-03-14 10:00:0{9 - n}",
    "creation": lambda n, job, state: f"2025-03-14 09:00:0{job[1]}",
    "date": lambda n, job, state: "2025-03-14",
    "clock": lambda n, job, state: f"10:00:0{n}",
    "duration": lambda n, job, state: f"0.{n}",
    "job": lambda n, job, state: job,
    "alias": lambda n, job, state: f"x{job}",
    "attempt": lambda n, job, state: f"{job}-{state == 'queued'}",
    "name": lambda n, job, state: "mail",
    "row": lambda n, job, state: str(n),
    "state": lambda n, job, state: state,
    "outcome": lambda n, job, state: "success" if n % 2 else "error",
}


def run(columns):
    """Each of `columns` is NAME or NAME=CONTENT."""
    names, contents = zip(*((each.split("=")[0], each.split("=")[-1]) for each in columns.split()), strict=True)
    rows = [names, *([CELLS[content](n, *event) for content in contents] for n, event in enumerate(EVENTS))]
    return audit(io.BytesIO("".join(",".join(row) + "\n" for row in rows).encode()))


@pytest.mark.parametrize(
    ("columns", "role", "used"),
    [
        ("time task=name uuid=job state", "job", ["uuid"]),
        ("time task_id=name uuid=job state", "job", ["uuid"]),
        ("time id=row job state", "job", ["job"]),
        ("time uuid=row task=job state", "job", ["task"]),
        ("time job_id=job task_id=alias state", "job", ["job_id"]),
        ("time job_id=job message_id=attempt state", "job", ["job_id"]),
        ("date time_of_day=clock job state", "time", ["date", "time_of_day"]),
        ("time=clock date job state", "time", ["date", "time"]),
        ("date logged_on_time=time job state", "time", ["logged_on_time"]),
        ("created_at=creation recorded_at=time job state", "time", ["recorded_at"]),
        ("timestamp=creation seenAt=time job state", "time", ["seenAt"]),
        ("created_at=time recorded_at=later job state", "time", ["recorded_at"]),
        ("runtime=duration updated_at=time job state", "time", ["updated_at"]),
        ("time job name type=state", "state", ["type"]),
        ("time job status=name event=state", "state", ["event"]),
    ],
)
def test_the_data_decides_among_the_columns(columns, role, used):
    report = run(columns)
    assert report.columns[role] == used
    assert (report.jobs, {violation.job for violation in report.violations}) == (3, {"u2"})


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("created_at=time recorded_at=reversed job state", "the time could be any of 'recorded_at', 'created_at'"),
        ("time uuid=job id=attempt state", "the job could be any of 'uuid', 'id'"),
        ("time job status=outcome event=state", "the state could be any of 'status', 'event'"),
        ("time job name", "no column for the state"),
        ("id=row job state", "no column for the time"),
    ],
)
def test_columns_that_the_data_cannot_decide_are_refused_by_name(columns, message):
    with pytest.raises(InputError, match=message):
        run(columns)


@pytest.mark.parametrize("columns", ["date job state", "created_at=creation job state"])
def test_a_time_that_never_changes_within_a_job_is_inconclusive(columns):
    report = run(columns)
    assert (report.verdict, "time column" in report.reason) == ("inconclusive", True)
