"""What became of the jobs: how many succeeded, failed, ran again or are stuck."""

from collections.abc import Mapping

import polars as pl

from ...model import CLOSED
from .job_states import IS_FIRST, IS_LAST
from .report import JobAccount, TimeInState

# A job is stuck after this many times its state's 95th percentile, if that comes from enough stays.
STUCK_FACTOR = 10
LEAST_STAYS = 3
LEAST_STUCK_SECONDS = 1

_STATE = pl.col("state")


def find_unfinished(entered: pl.DataFrame, usual: Mapping[str, TimeInState], log_end: object) -> pl.DataFrame:
    """The last row of each unfinished job, the oldest first, and whether it is `stuck`."""
    seconds = (pl.lit(log_end, pl.Int64) - pl.col("time")) / 1e6
    is_stuck = [
        (_STATE.eq(state)) & (seconds > max(STUCK_FACTOR * time.p95, LEAST_STUCK_SECONDS))
        for state, time in usual.items()
        if time.stays >= LEAST_STAYS
    ]
    unfinished = entered.filter(IS_LAST & ~_STATE.is_in(CLOSED)).sort("time", "job")
    return unfinished.with_columns(stuck=pl.any_horizontal(False, *is_stuck))


def count_jobs(entered: pl.DataFrame, unfinished: pl.DataFrame) -> JobAccount:
    def more_than_once(state: str) -> int:
        numbers = entered["number"].filter(entered["state"] == state)
        return numbers.filter(numbers == numbers.shift()).n_unique()

    deleted_after_its_end = _STATE.eq("deleted") & ~IS_FIRST & _STATE.shift().is_in(CLOSED)
    outcome = pl.when(deleted_after_its_end).then(_STATE.shift()).otherwise(_STATE)
    outcomes = dict[str, int](entered.select(outcome.filter(IS_LAST)).to_series().value_counts().iter_rows())
    return JobAccount(
        succeeded=outcomes.get("completed", 0),
        failed=outcomes.get("archived", 0),
        removed=outcomes.get("deleted", 0),
        in_progress=unfinished.height,
        stuck=int(unfinished["stuck"].sum()),
        run_more_than_once=more_than_once("active"),
        succeeded_more_than_once=more_than_once("completed"),
    )
