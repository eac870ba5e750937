"""From rows in any order to the states that each job entered, in order."""

import polars as pl

from ...model import JOB_STATES
from ..errors import InputError
from .lifecycle import COPY, PER_MEANING, TIED, Kind, Lifecycle, TooManyOrders

_STEP = {
    "pattern": pl.UInt32,
    "position": pl.UInt32,
    "state": pl.Enum(JOB_STATES),
    "kind": pl.UInt8,
    "is_unusual": pl.Boolean,
}
IS_FIRST = pl.col("kind") == Kind.FIRST.value
IS_LAST = IS_FIRST.shift(-1, fill_value=True)
IS_ILLEGAL = pl.col("kind") == Kind.ILLEGAL.value


def find_job_states(rows: pl.DataFrame, lifecycle: Lifecycle, skew: float) -> pl.DataFrame:
    """One row for each state that a job entered: `job`, `row`, `time`, and the `state`, `kind` and `is_unusual` of its
    `Step`. The rows of a job are together.

    Most jobs follow one of a few patterns, so each pattern is interpreted once and polars does the rest.
    """
    job, gap, meaning = pl.col("job"), pl.col("time").diff(), pl.col("meaning")
    is_tied = ((job == job.shift()) & (gap <= skew * 1e6)).fill_null(False)
    is_copy = is_tied & (gap == 0) & (meaning == meaning.shift())
    ordered = (
        rows.lazy()
        .with_row_index("index")
        .select("index", "time", "meaning", job.to_physical())
        .sort("job", "time", "meaning", maintain_order=True)
        .with_columns(code=meaning * PER_MEANING + is_tied.cast(pl.UInt16) * TIED + is_copy.cast(pl.UInt16) * COPY)
        .drop("meaning")
        .collect()
    )
    jobs = (
        ordered.lazy()
        .set_sorted("job")
        .with_row_index("start")
        .group_by("job", maintain_order=True)
        .agg(pl.col("start").first(), "code")
        .with_columns(pattern=pl.col("start").first().over("code"))
        .collect()
    )

    steps: list[pl.DataFrame] = []
    for patterns in jobs.filter(pl.col("pattern") == pl.col("start")).select("pattern", "code").iter_slices(1000):
        interpreted: list[tuple[object, ...]] = []
        for pattern, codes in patterns.iter_rows():
            try:
                interpreted += [(pattern, *step) for step in lifecycle.interpret(codes) if step.kind is not Kind.REPEAT]
            except TooManyOrders as error:
                row = rows["row"][ordered["index"][pattern + error.position]]
                raise InputError(f"row {row}: its job has too many rows at that time to try their orders") from None
        steps.append(pl.DataFrame(interpreted, schema=_STEP, orient="row"))

    all_steps = pl.concat([pl.DataFrame(schema=_STEP), *steps])
    entered = jobs.select("start", "pattern").join(all_steps, on="pattern", maintain_order="left_right")
    indexes = ordered["index"][entered["start"] + entered["position"]]
    return rows.select("job", "row", "time")[indexes].hstack(entered.select("state", "kind", "is_unusual"))
