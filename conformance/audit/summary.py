"""From each job's stays to the report."""

from sys import intern
from typing import Literal

import polars as pl

from ...model import CLOSED
from .lifecycle import Kind
from .report import AuditReport, TimeInState, TransitionCount, UnfinishedJob, Violation

_IS_FIRST = pl.col("kind") == Kind.FIRST.value
_IS_ILLEGAL = pl.col("kind") == Kind.ILLEGAL.value
_ISO_TIME = pl.from_epoch("time", "us").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").alias("time")


def summarise(rows: pl.DataFrame, stays: pl.DataFrame, ignored: int) -> AuditReport:
    stays = stays.hstack(rows.select("job", "row")[stays["index"]])
    moves = stays.with_columns(
        source=pl.col("state").shift(),
        previous_row=pl.col("row").shift(),
        seconds=pl.col("time").diff().clip(0) / 1e6,  # Within the skew, a later step may carry an earlier time.
    ).filter(~_IS_FIRST)
    illegal = moves.filter(_IS_ILLEGAL).sort("row").select("job", "source", "state", "previous_row", "row", _ISO_TIME)
    is_unfinished = _IS_FIRST.shift(-1, fill_value=True) & ~pl.col("state").is_in(CLOSED)
    unfinished = stays.filter(is_unfinished).sort("time", "job").select("job", "state", "row", _ISO_TIME)
    transitions = moves.group_by("source", "state", legal=~_IS_ILLEGAL).len().sort("source", "state")
    first_states = dict[str, int](stays.filter(_IS_FIRST).group_by("state").len().sort("state").iter_rows())
    return AuditReport(
        verdict=_verdict(moves.height, illegal.height),
        rows=rows.height,
        ignored=ignored,
        repeats=rows.height - stays.height,
        jobs=sum(first_states.values()),
        moves=moves.height,
        violations=[
            Violation(job, intern(source), intern(target), *rest) for job, source, target, *rest in illegal.iter_rows()
        ],
        unfinished=[UnfinishedJob(job, intern(state), *rest) for job, state, *rest in unfinished.iter_rows()],
        transitions=[TransitionCount(*fields) for fields in transitions.iter_rows()],
        first_states=first_states,
        time_in_state=_time_in_state(moves),
        seconds=0,
    )


def _verdict(moves: int, illegal: int) -> Literal["pass", "fail", "inconclusive"]:
    if illegal:
        return "fail"
    return "pass" if moves else "inconclusive"


def _time_in_state(moves: pl.DataFrame) -> dict[str, TimeInState]:
    seconds = pl.col("seconds")
    table = moves.group_by("source").agg(
        stays=pl.len(),
        total=seconds.sum().round(6),
        mean=seconds.mean().round(6),
        median=seconds.median().round(6),
        p95=seconds.quantile(0.95, "higher").round(6),
        longest=seconds.max().round(6),
    )
    return {state: TimeInState(*fields) for state, *fields in table.sort("source").iter_rows()}
