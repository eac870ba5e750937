"""Splitting CSV into cells."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

import polars as pl

from ..errors import InputError
from .header import Chosen, Header, find_header

MAX_COLUMNS = 10_000
_SEPARATORS = ",;\t|"


class CsvFormat:
    def __init__(self, first_lines: Sequence[str], chosen: Chosen, rest: TextIO, longest_line: int) -> None:
        self.header = find_header(_possible_headers(first_lines), chosen)
        self.whole_cells: int | None = None
        """If the last row has no line ending: how many of its cells are followed by a separator."""
        self._rest = iter(lambda: rest.readline(longest_line), "")
        csv.field_size_limit(max(longest_line, csv.field_size_limit()))

    def sample(self, chunk: str, positions: Sequence[int], size: int) -> pl.DataFrame:
        reader = csv.reader(io.StringIO(chunk), delimiter=self.header.separator, skipinitialspace=True)
        return _as_table(list(islice(reader, size)), positions)

    def split(self, chunk: str, positions: Sequence[int], row: int) -> pl.DataFrame:
        """Polars is several times quicker, but it drops the rows between two stray quotes, as in `5" disk`."""
        return self._split_quoted(chunk, positions, row) if '"' in chunk else self._split_plain(chunk, positions)

    def _split_plain(self, chunk: str, positions: Sequence[int]) -> pl.DataFrame:
        if (last_line := chunk[chunk.rfind("\n") + 1 :]).strip():
            self.whole_cells = last_line.count(self.header.separator)
        return pl.read_csv(
            (chunk + "\n" if last_line else chunk).encode(),
            has_header=False,
            separator=self.header.separator,
            quote_char=None,
            schema={str(position): pl.String for position in range(positions[-1] + 1)},
            columns=positions,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )

    def _split_quoted(self, chunk: str, positions: Sequence[int], row: int) -> pl.DataFrame:
        lines = io.StringIO(chunk).readlines()
        reader = csv.reader(
            chain(lines, self._rest), delimiter=self.header.separator, skipinitialspace=True, strict=True
        )
        records: list[list[str]] = []
        lines_read = 0
        try:
            for record in reader:
                records.append(record)
                if (lines_read := reader.line_num) >= len(lines):
                    break
        except csv.Error as error:
            if chunk.endswith("\n") or lines_read < len(lines) - 1:
                raise InputError(f"row {row + len(records)} has a quote out of place or unclosed: {error}") from None
            records.append([""])  # The last line ends inside a quoted cell.
        if not chunk.endswith("\n") and lines[-1].strip():
            self.whole_cells = len(records[-1]) - 1
        return _as_table(records, positions)


def _as_table(records: Sequence[Sequence[str]], positions: Sequence[int]) -> pl.DataFrame:
    return pl.DataFrame(
        pl.Series(str(at), [record[at] if at < len(record) else "" for record in records], pl.String)
        for at in positions
    )


def _possible_headers(lines: Sequence[str]) -> Iterator[Header]:
    if "\0" in lines[0]:
        raise InputError("the log is not UTF-8 text. Save it as CSV or JSON Lines, in UTF-8")
    if lines[0].lstrip().startswith("[") and "".join(lines[:2]).lstrip("[ \t").startswith("{"):
        raise InputError("the log is one JSON array. Write one object a line, as `jq -c '.[]'` does")
    for row, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            if line.strip() and line.count(separator) < MAX_COLUMNS:
                with suppress(csv.Error):
                    yield Header(row, next(csv.reader([line], delimiter=separator, skipinitialspace=True)), separator)
