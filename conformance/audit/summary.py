"""From the states that each job entered to the report."""

from collections.abc import Mapping
from sys import intern

import polars as pl

from .account import count_jobs, find_unfinished
from .job_states import IS_FIRST, IS_ILLEGAL
from .report import AuditReport, TimeInState, TransitionCount, UnfinishedJob, Violation

LEAST_SHARE_JUDGED = 0.05
"""A pass needs this share of the jobs to change state between two different times."""

_ISO_TIME = pl.from_epoch("time", "us").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").alias("time")


def summarise(rows: pl.DataFrame, entered: pl.DataFrame, skews: Mapping[str, float]) -> AuditReport:
    entered = entered.with_columns(number=IS_FIRST.cum_sum())  # Of the job: one id may be used for several.
    moves = entered.with_columns(
        source=pl.col("state").shift(),
        previous_row=pl.col("row").shift(),
        gap=pl.col("time").diff(),
    ).filter(~IS_FIRST)
    illegal = moves.filter(IS_ILLEGAL).sort("row").select("job", "source", "state", "previous_row", "row", _ISO_TIME)
    time_in_state = _time_in_state(moves)
    unfinished = find_unfinished(entered, time_in_state, log_end=rows["time"].max())
    transitions = moves.group_by("source", "state", legal=~IS_ILLEGAL).len().sort("source", "state", "legal")
    first_states = dict[str, int](entered.filter(IS_FIRST).group_by("state").len().sort("state").iter_rows())
    jobs = sum(first_states.values())
    reason = None if illegal.height else _why_inconclusive(moves, jobs)
    return AuditReport(
        verdict="fail" if illegal.height else "inconclusive" if reason else "pass",
        reason=reason,
        rows=rows.height,
        ignored=0,
        repeats=rows.height - entered.height,
        jobs=jobs,
        moves=moves.height,
        violations=[
            Violation(job, intern(source), intern(target), previous_row, row, time, skews.get(job))
            for job, source, target, previous_row, row, time in illegal.iter_rows()
        ],
        unfinished=[
            UnfinishedJob(job, intern(state), *rest)
            for job, state, *rest in unfinished.select("job", "state", "row", _ISO_TIME, "stuck").iter_rows()
        ],
        account=count_jobs(entered, unfinished),
        transitions=[TransitionCount(*fields) for fields in transitions.iter_rows()],
        first_states=first_states,
        time_in_state=time_in_state,
        seconds=0,
    )


def _why_inconclusive(moves: pl.DataFrame, jobs: int) -> str | None:
    if not moves.height:
        return "no job changes state, so there is nothing to judge"
    if moves["number"].filter(moves["gap"] != 0).n_unique() >= jobs * LEAST_SHARE_JUDGED:
        return None
    if (moved := moves["number"].n_unique()) < jobs * LEAST_SHARE_JUDGED:
        return f"only {moved:,} of {jobs:,} jobs changed state, which is too few to judge. Check the job column"
    return "nearly every job has the same time in all its rows, so their order is unknown. Check the time column"


def _time_in_state(moves: pl.DataFrame) -> dict[str, TimeInState]:
    seconds = pl.col("gap").clip(0) / 1e6  # Within the skew, a later step may have an earlier time.
    table = moves.group_by("source").agg(
        stays=pl.len(),
        total=seconds.sum().round(6),
        mean=seconds.mean().round(6),
        median=seconds.median().round(6),
        p95=seconds.quantile(0.95, "higher").round(6),
        longest=seconds.max().round(6),
    )
    return {state: TimeInState(*fields) for state, *fields in table.sort("source").iter_rows()}
