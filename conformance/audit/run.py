"""The audit, from a file to its report."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO

import polars as pl
from msgspec.structs import replace

from ..errors import InputError
from ..text_files import open_text
from .clock_skew import find_skews
from .header import normalised
from .job_states import find_job_states
from .lifecycle import Lifecycle, checked_states
from .log_reader import read_log
from .report import AuditReport
from .summary import summarise
from .times import DateOrder, read_times
from .vocabulary import every_known_word, find_words, parse_mappings, queue_named, recognise, translate


def audit(
    log: str | os.PathLike[str] | BinaryIO,
    *,
    queue: str | None = None,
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
    """Check a CSV or JSON Lines log, with a time, a job and a state in each row, against the job lifecycle.

    `log` is a path or a binary stream, and may be gzipped. The keywords are the options of `queuespec audit`, with
    `states` for `--map`. Raises `InputError` if the log is unreadable or ambiguous.
    """
    began = time.perf_counter()
    if not skew >= 0:
        raise InputError("--skew is a number of seconds, and not negative")
    unlogged = checked_states(map(normalised, unlogged), "--unlogged")
    mapped = parse_mappings(states or {})
    named_queue = queue_named(queue) if queue else None
    named = {"time": time_column, "job": job_column, "state": state_column}
    chosen = {role: [given] if isinstance(given, str) else given for role, given in named.items()}
    # Bytes that are not UTF-8 are escaped, so that two jobs never come to share a name.
    with open_text(log, "the log", errors="backslashreplace") as text:
        rows, header, columns, truncated_row = read_log(text, chosen, every_known_word() | mapped.keys())

    names = {role: [header.names[at].strip() for at in positions] for role, positions in columns.items()}
    words = find_words(rows)
    writer = named_queue or recognise(words, header.names, mapped)
    indexes, meanings = translate(rows, words, writer, mapped, " + ".join(names["state"]))
    rows_read = rows.height
    rows = rows.with_columns(meaning=indexes).drop_nulls("meaning")
    if writer.has_free_text:
        rows = rows.filter(pl.col("job") != "")
    if (nameless := rows.filter(job="")).height:
        raise InputError(f"row {nameless['row'][0]}: there is no job")
    rows = rows.select("row", "job", "meaning", time=read_times(rows, time_format, date_order, timezone))

    lifecycle = Lifecycle(meanings, writer, unlogged, heartbeats, precise=(rows["time"] % 1_000_000 != 0).any())
    entered = find_job_states(rows, lifecycle, skew)
    return replace(
        summarise(rows, entered, find_skews(rows, entered, lifecycle, skew)),
        ignored=rows_read - rows.height,
        queue=writer.name,
        columns=names,
        truncated_row=truncated_row,
        seconds=round(time.perf_counter() - began, 3),
    )
