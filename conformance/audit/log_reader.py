"""From CSV or JSON Lines to a table with the columns row, time, job and state.

The log is read a chunk at a time and only those columns are kept, so wide rows cost no memory.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, TextIO

import polars as pl

from ..errors import InputError
from .columns import ColumnChooser, Columns, joined
from .csv_format import CsvFormat
from .header import ROLES, Chosen, Header, normalised
from .json_format import JsonFormat

MAX_LINE = 4_000_000
MAX_ROWS = 50_000_000
HEADER_WITHIN = 100
SAMPLE_ROWS = 5_000
_LEAST_WIDTH = 8
"""Ids and times shorter than this are counters, so their width says nothing."""


class Log(NamedTuple):
    rows: pl.DataFrame
    """Every row that is not empty and not a header. An empty cell is an empty string."""
    header: Header
    columns: Columns
    truncated_row: int | None
    """The last row, if it was cut off in mid-write. It is not among the rows."""


def read_log(text: TextIO, chosen: Chosen, known_words: Collection[str]) -> Log:
    chunk = _read_chunk(text, 1)
    lines = chunk.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    if _is_json(lines):
        form, row = JsonFormat(chunk, SAMPLE_ROWS), 1
    else:
        form = CsvFormat(lines, chosen, text, MAX_LINE)
        row, chunk = form.header.row, chunk.split("\n", form.header.row - 1)[-1]
    chooser = ColumnChooser(form.header, chosen, known_words)
    columns = chooser.choose(form.sample(chunk, chooser.positions, SAMPLE_ROWS).with_row_index("row", offset=row))
    positions = sorted({position for found in columns.values() for position in found})

    names = pl.Categorical(pl.Categories.random())  # Each is then stored once, and compared as a number.
    tables: list[pl.DataFrame] = []
    while chunk:
        table = form.split(chunk, positions, row).with_row_index("row", offset=row)
        tables.append(_tidy(table, form.header, columns).cast({"job": names, "state": names}))
        row += table.height
        if row > MAX_ROWS:
            raise InputError(f"the log has more than {MAX_ROWS:,} rows. Split it by job")
        chunk = _read_chunk(text, row)
    rows = pl.concat(tables)
    if form.whole_cells is not None and _is_truncated(rows, row - 1, form.whole_cells, columns, known_words):
        return Log(rows.filter(pl.col("row") < row - 1), form.header, columns, row - 1)
    return Log(rows, form.header, columns, None)


def _read_chunk(text: TextIO, row: int) -> str:
    """Whole lines, of which the first is `row`. Only the last can be too long."""
    chunk = text.read(MAX_LINE)
    chunk += text.readline(MAX_LINE)
    if len(chunk) - chunk.rfind("\n", 0, -1) > MAX_LINE + 2:
        row += chunk.count("\n", 0, -1)
        raise InputError(f"row {row} is longer than {MAX_LINE:,} characters")
    return chunk.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # Joined files each bring a byte-order mark.


def _is_json(lines: Sequence[str]) -> bool:
    """By the first line that is not empty, a comment or a code fence."""
    return next((line for line in map(str.strip, lines) if line and line[0] not in "#/`"), "").startswith("{")


def _tidy(cells: pl.DataFrame, header: Header, columns: Columns) -> pl.DataFrame:
    def title(role: str) -> str:
        return " ".join(header.names[position].strip() for position in columns[role])

    is_empty = pl.all_horizontal(pl.col(role) == "" for role in ROLES)
    is_header = pl.all_horizontal(pl.col(role) == title(role) for role in ROLES)  # Joined files repeat it.
    return cells.select("row", **{role: joined(columns[role]) for role in ROLES}).filter(~is_empty & ~is_header)


def _is_truncated(rows: pl.DataFrame, last: int, whole_cells: int, columns: Columns, words: Collection[str]) -> bool:
    """Whether row `last`, which has no line ending, was cut off. Only its first `whole_cells` are surely whole.

    Editors leave out the last line ending too, so the next cell counts as cut only if the other rows show it.
    """
    role = max(ROLES, key=lambda role: max(columns[role]))
    if max(columns[role]) != whole_cells:
        return max(columns[role]) > whole_cells
    if rows.height < 2 or rows["row"][-1] != last:
        return False
    *others, value = rows[role].tail(SAMPLE_ROWS).cast(pl.String)
    if role == "state":
        word, used = normalised(value), set(map(normalised, others))
        return word not in used and any(each.startswith(word) for each in (used if word in words else used | {*words}))
    if role == "time":  # The form shows a missing zone, even where the fractions differ in length.
        *forms, form = (re.sub(r"\.\d+", ".0", re.sub(r"\d", "0", time)) for time in [*others, value])
        longer = [each for each in forms if len(each) >= _LEAST_WIDTH and each.startswith(form)]
        return not form or (form not in forms and len(longer) > len(forms) / 2)
    widths = set(map(len, others))
    return not value or (len(widths) == 1 and min(widths) >= _LEAST_WIDTH and len(value) < min(widths))
