"""The audit, from a file to its report."""

import io
import os
import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, TextIO

import polars as pl
from msgspec.structs import replace

from ..errors import InputError
from .columns import bare
from .lifecycle import Lifecycle, meaning_of
from .reading import read_rows
from .report import AuditReport
from .stays import find_stays
from .summary import summarise
from .times import DateOrder, read_times
from .words import IGNORED, read_states


def audit(
    log: str | os.PathLike[str] | BinaryIO,
    *,
    time_column: str | Sequence[str] = (),
    job_column: str | Sequence[str] = (),
    state_column: str | Sequence[str] = (),
    states: Mapping[str, str] | None = None,
    time_format: str | None = None,
    date_order: DateOrder | None = None,
    timezone: str | None = None,
    skew: float = 0,
    unlogged: Iterable[str] = (),
    heartbeats: bool = False,
) -> AuditReport:
    """Hold a CSV or JSON Lines log, with a time, a job and a state in each row, to the job lifecycle.

    `log` is a path or a binary stream. The keywords are the options of `queuespec audit`, with `states` for `--map`.
    Raises `InputError` if the log is unreadable or ambiguous.
    """
    began = time.perf_counter()
    if not skew >= 0:
        raise InputError("--skew is a number of seconds, and not negative")
    lifecycle = Lifecycle(meaning_of(map(bare, unlogged), "--unlogged"), heartbeats)
    named = {"time": time_column, "job": job_column, "state": state_column}
    with _as_text(log) as text:
        read = read_rows(text, {role: [names] if isinstance(names, str) else names for role, names in named.items()})

    rows = read.with_columns(meaning=read_states(read, states or {})).filter(pl.col("meaning") != IGNORED)
    ignored = read.height - rows.height
    del read
    if (nameless := rows.filter(job="")).height:
        raise InputError(f"row {nameless['row'][0]}: there is no job")
    rows = rows.select("row", "job", "meaning", time=read_times(rows, time_format, date_order, timezone))
    report = summarise(rows, find_stays(rows, lifecycle, skew), ignored)
    return replace(report, seconds=round(time.perf_counter() - began, 3))


@contextmanager
def _as_text(log: str | os.PathLike[str] | BinaryIO) -> Generator[TextIO]:
    """Bytes that are not UTF-8 are spelt out, so that two jobs never come to share a name."""
    try:
        with open(log, "rb") if isinstance(log, str | os.PathLike) else nullcontext(log) as stream:
            text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="backslashreplace")
            try:
                yield text
            finally:
                text.detach()  # The caller's stream stays open.
    except OSError as error:
        raise InputError(f"cannot read {error.filename or 'the log'}: {error.strerror}") from error
