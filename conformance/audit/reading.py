"""From CSV or JSON Lines to a table with the columns row, time, job and state.

The log is read a chunk at a time and only those columns are kept, so wide rows cost no memory.
"""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import Any, TextIO

import msgspec
import polars as pl

from ..errors import InputError
from .columns import ROLES, Chosen, Header, bare, find_columns, find_header

MAX_LINE = 4_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 10_000
HEADER_WITHIN = 100
_SEPARATORS = ",;\t|"


def read_rows(text: TextIO, chosen: Chosen) -> pl.DataFrame:
    """Every row that is not empty and not a header. An empty cell is an empty string."""
    first = _read_chunk(text, 1)
    lines = first.split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    is_json = _is_json(lines)
    header = find_header((_json_headers if is_json else _csv_headers)(lines), chosen)
    columns = find_columns(header, chosen)
    positions = sorted({position for found in columns.values() for position in found})
    if is_json:
        cells, row, chunk = _JsonCells(header, positions), 1, first
    else:
        cells, row, chunk = _CsvCells(header, positions, text), header.row, first.split("\n", header.row - 1)[-1]

    names = pl.Categorical(pl.Categories.random())  # Each is then stored once, and compared as a number.
    tables: list[pl.DataFrame] = []
    while chunk:
        table = cells.split(chunk, row).with_row_index("row", offset=row)
        tables.append(_tidy(table, header, columns).cast({"job": names, "state": names}))
        row += table.height
        if row > MAX_ROWS:
            raise InputError(f"the log has more than {MAX_ROWS:,} rows. Split it by job")
        chunk = _read_chunk(text, row)
    return pl.concat(tables)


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


def _tidy(cells: pl.DataFrame, header: Header, columns: Mapping[str, Sequence[int]]) -> pl.DataFrame:
    def joined(role: str) -> pl.Expr:
        parts = [pl.col(str(position)).fill_null("").str.strip_chars() for position in columns[role]]
        return pl.concat_str(parts, separator=" ").str.strip_chars() if len(parts) > 1 else parts[0]

    def title(role: str) -> str:
        return " ".join(header.names[position].strip() for position in columns[role])

    is_empty = pl.all_horizontal(pl.col(role) == "" for role in ROLES)
    is_header = pl.all_horizontal(pl.col(role) == title(role) for role in ROLES)  # Joined files repeat it.
    return cells.select("row", **{role: joined(role) for role in ROLES}).filter(~is_empty & ~is_header)


def _csv_headers(lines: Sequence[str]) -> Iterator[Header]:
    if "\0" in lines[0]:
        raise InputError("the log is not UTF-8 text. Save it as CSV or JSON Lines, in UTF-8")
    if lines[0].lstrip().startswith("[") and "".join(lines[:2]).lstrip("[ \t").startswith("{"):
        raise InputError("the log is one JSON array. Write one object a line, as `jq -c '.[]'` does")
    for row, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            if bare(line) and line.count(separator) < MAX_COLUMNS:
                with suppress(csv.Error):
                    yield Header(row, next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator)


def _json_headers(lines: Sequence[str]) -> Iterator[Header]:
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    for row, line in enumerate(lines, 1):
        if line.strip():
            yield Header(row, list(_decode(decoder, line, row))[:MAX_COLUMNS])


def _decode(decoder: msgspec.json.Decoder[Any], line: str, row: int) -> Any:
    try:
        return decoder.decode(line if line.strip() else "{}")
    except msgspec.DecodeError as error:
        raise InputError(f"row {row} is not one JSON object with a plain time, job and state: {error}") from None
    except RecursionError:
        raise InputError(f"row {row} is nested too deeply") from None


class _CsvCells:
    def __init__(self, header: Header, positions: Sequence[int], rest: TextIO) -> None:
        self._separator = header.separator
        self._positions = positions
        self._rest = rest
        csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))

    def split(self, chunk: str, row: int) -> pl.DataFrame:
        """Polars is several times quicker, but it drops the rows between two stray quotes, as in `5" disk`."""
        return self._split_quoted(chunk, row) if '"' in chunk else self._split_plain(chunk)

    def _split_plain(self, chunk: str) -> pl.DataFrame:
        return pl.read_csv(
            chunk.encode(),
            has_header=False,
            separator=self._separator,
            quote_char=None,
            schema={str(position): pl.String for position in range(self._positions[-1] + 1)},
            columns=self._positions,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )

    def _split_quoted(self, chunk: str, row: int) -> pl.DataFrame:
        lines = io.StringIO(chunk).readlines()
        rest_of_last_row = iter(lambda: self._rest.readline(MAX_LINE), "")
        reader = csv.reader(
            chain(lines, rest_of_last_row), delimiter=self._separator, skipinitialspace=True, strict=True
        )
        padding = [""] * (self._positions[-1] + 1)
        records: list[tuple[str, ...]] = []
        try:
            for record in reader:
                records.append((*record, *padding[len(record) :]))
                if reader.line_num >= len(lines):
                    break
        except csv.Error as error:
            raise InputError(f"row {row + len(records)} has a quote out of place or unclosed: {error}") from None
        return pl.DataFrame({str(position): [record[position] for record in records] for position in self._positions})


class _JsonCells:
    def __init__(self, header: Header, positions: Sequence[int]) -> None:
        self._fields = {str(position): f"column{position}" for position in positions}
        keys = {f"column{position}": header.names[position] for position in positions}
        try:
            record = msgspec.defstruct("Row", [(field, str | int | float | None, None) for field in keys], rename=keys)
        except ValueError as error:
            raise InputError(f"row {header.row}: a key for the time, job or state is unusable: {error}") from None
        self._decoder = msgspec.json.Decoder(record)

    def split(self, chunk: str, row: int) -> pl.DataFrame:
        lines = chunk.removesuffix("\n").split("\n")
        records = [_decode(self._decoder, line, number) for number, line in enumerate(lines, row)]
        return pl.DataFrame(
            pl.Series(name, list(map(attrgetter(field), records)), pl.String, strict=False)
            for name, field in self._fields.items()
        )
