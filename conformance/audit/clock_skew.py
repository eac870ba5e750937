"""Finding the illegal moves that a small difference between two machines' clocks would explain."""

import polars as pl

from ..errors import InputError
from .job_states import IS_ILLEGAL, find_job_states
from .lifecycle import Lifecycle

SKEWS = (0.002, 0.005, 0.01, 0.02, 0.05)
MOST_JOBS = 1_000


def find_skews(rows: pl.DataFrame, entered: pl.DataFrame, lifecycle: Lifecycle, allowed: float) -> dict[str, float]:
    """For each job that one of `SKEWS` would make legal, the smallest.

    Another order is no explanation if it hides a start, or needs an operator: `completed` and then `pending` is legal,
    but it does not explain a job that succeeded and never started.
    """
    jobs = entered.filter(IS_ILLEGAL).sort("row")["job"].unique(maintain_order=True)[:MOST_JOBS]
    if jobs.is_empty():
        return {}
    is_suspect = pl.col("job").is_in(jobs.implode())
    rows, before = rows.filter(is_suspect), _per_job(entered.filter(is_suspect))
    skews: dict[str, float] = {}
    for skew in (skew for skew in SKEWS if skew > allowed):
        try:
            after = _per_job(find_job_states(rows, lifecycle, skew))
        except InputError:  # There are too many orders to try.
            break
        explained = after.join(before, on="job", suffix="_before").filter(
            pl.col("unusual") <= pl.col("unusual_before"), pl.col("starts") >= pl.col("starts_before"), illegal=0
        )["job"]
        skews |= dict.fromkeys(explained, skew)
        rows = rows.filter(~pl.col("job").is_in(explained.implode()))
    return skews


def _per_job(entered: pl.DataFrame) -> pl.DataFrame:
    return entered.group_by("job").agg(
        illegal=IS_ILLEGAL.sum(), unusual=pl.col("is_unusual").sum(), starts=pl.col("state").eq("active").sum()
    )
