"""From rows in any order to each job's stays, in the order that it made them."""

import polars as pl

from ...model import JOB_STATES
from ..errors import InputError
from .lifecycle import TIED, Kind, Lifecycle, TooManyOrders

_STEP = {"shape": pl.UInt32, "position": pl.UInt32, "state": pl.Enum(JOB_STATES), "kind": pl.UInt8}


def find_stays(rows: pl.DataFrame, lifecycle: Lifecycle, skew: float) -> pl.DataFrame:
    """One row for each state that a job entered: `index` into `rows`, `time`, `state`, and the `kind` of the move.

    Most jobs live the same few lives, so each shape of life is explained once and polars does the rest.
    """
    job, time = pl.col("job"), pl.col("time")
    is_tied = ((job == job.shift()) & (time.diff() <= skew * 1e6)).fill_null(False)
    ordered = (
        rows.lazy()
        .with_row_index("index")
        .select("index", "time", "meaning", job.to_physical())
        .sort("job", "time", "meaning", maintain_order=True)
        .with_columns(code=pl.col("meaning") + is_tied.cast(pl.UInt8) * TIED)
        .drop("meaning")
        .collect()
    )
    lives = (
        ordered.lazy()
        .set_sorted("job")
        .with_row_index("start")
        .group_by("job", maintain_order=True)
        .agg(pl.col("start").first(), "code")
        .with_columns(shape=pl.col("start").first().over("code"))
        .collect()
    )

    steps: list[pl.DataFrame] = []
    for shapes in lives.filter(pl.col("shape") == pl.col("start")).select("shape", "code").iter_slices(1000):
        explained: list[tuple[object, ...]] = []
        for shape, codes in shapes.iter_rows():
            try:
                explained += [(shape, *step) for step in lifecycle.explain(codes) if step.kind is not Kind.REPEAT]
            except TooManyOrders as error:
                row = rows["row"][ordered["index"][shape + error.position]]
                raise InputError(f"row {row}: its job has too many rows at that time to try their orders") from None
        steps.append(pl.DataFrame(explained, schema=_STEP, orient="row"))

    all_steps = pl.concat([pl.DataFrame(schema=_STEP), *steps])
    stays = lives.select("start", "shape").join(all_steps, on="shape", maintain_order="left_right")
    moved = ordered.select("index", "time")[stays["start"] + stays["position"]]
    return moved.hstack(stays.select("state", "kind"))
