"""Splitting JSON Lines into cells. The columns are the keys, and the keys one level down, such as `ctx.jid`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any, cast

import msgspec
import polars as pl

from ..errors import InputError
from .csv_format import MAX_COLUMNS
from .header import Header

_Path = tuple[str, ...]


class _Object(msgspec.Struct, frozen=True, gc=False):
    """An object where text is usual, such as a structured log message. It reads as an empty cell."""


_CELL = str | int | float | _Object | None


class JsonFormat:
    def __init__(self, first_chunk: str, sample_size: int) -> None:
        self.whole_cells: int | None = None
        """-1 if the last line was cut off."""
        lines = first_chunk.split("\n", sample_size)
        if len(lines) > sample_size:
            lines[-1] = ""
        self._sample = [dict(_cells(each)) for each in self._decode(msgspec.json.Decoder(dict[str, Any]), lines, 1)]
        self._paths = list(dict.fromkeys(path for cells in self._sample for path in cells))[:MAX_COLUMNS]
        first = next((row for row, line in enumerate(lines, 1) if line.strip()), 1)
        self.header = Header(first, [".".join(path) for path in self._paths])

    def sample(self, chunk: str, positions: Sequence[int], size: int) -> pl.DataFrame:
        return pl.DataFrame(_column(at, [cells.get(self._paths[at]) for cells in self._sample]) for at in positions)

    def split(self, chunk: str, positions: Sequence[int], row: int) -> pl.DataFrame:
        paths = tuple(self._paths[position] for position in positions)
        try:
            decoder = msgspec.json.Decoder(_record_type(paths))
        except ValueError as error:
            raise InputError(f"row {self.header.row}: a key for the time, job or state is unusable: {error}") from None
        records: list[Any] = []
        with suppress(msgspec.DecodeError, RecursionError):
            records = decoder.decode_lines(chunk)
        if len(records) != chunk.count("\n") or not chunk.endswith("\n"):  # An error, or an empty or unended line.
            records = self._decode(decoder, chunk.split("\n"), row)
        return pl.DataFrame(
            _column(position, list(map(attrgetter(".".join(map(_field, path))), records)))
            for position, path in zip(positions, paths, strict=True)
        )

    def _decode(self, decoder: msgspec.json.Decoder[Any], lines: Sequence[str], row: int) -> list[Any]:
        """One record for each line. The last of `lines` is what follows the last line ending."""
        records: list[Any] = []
        try:
            for line in lines if lines[-1] else lines[:-1]:
                records.append(decoder.decode(line if line.strip() else "{}"))
        except msgspec.DecodeError as error:
            row += len(records)
            is_last = len(records) == len(lines) - 1 and row > 1
            if isinstance(error, msgspec.ValidationError) or not (is_last and lines[-1].lstrip().startswith("{")):
                problem = f"row {row} is not one JSON object with a plain time, job and state: {error}"
                raise InputError(problem) from None
            self.whole_cells = -1
            records.append(decoder.decode("{}"))
        except RecursionError:
            raise InputError(f"row {row + len(records)} is nested too deeply") from None
        return records


def _cells(record: dict[str, Any], parent: _Path = ()) -> Iterator[tuple[_Path, object]]:
    for key, value in record.items():
        if not isinstance(value, dict | list):
            yield (*parent, key), value
        elif isinstance(value, dict) and not parent:
            yield from _cells(cast(dict[str, Any], value), (key,))


def _column(position: int, values: list[Any]) -> pl.Series:
    try:
        return pl.Series(str(position), values, pl.String, strict=False)
    except ValueError:  # Objects are rare, so they are looked for only now.
        values = [None if isinstance(value, _Object) else value for value in values]
        return pl.Series(str(position), values, pl.String, strict=False)


def _field(key: str) -> str:
    return f"key{key.encode().hex()}"


@cache
def _record_type(paths: tuple[_Path, ...]) -> type[msgspec.Struct]:
    """A struct with only these keys, so that msgspec skips the others."""
    fields: list[tuple[str, Any, Any]] = []
    keys = list(dict.fromkeys(path[0] for path in paths))
    for key in keys:
        inner = tuple(path[1:] for path in paths if path[0] == key and path[1:])
        fields.append(
            (_field(key), _record_type(inner), _record_type(inner)()) if inner else (_field(key), _CELL, None)
        )
    return msgspec.defstruct("Record", fields, rename={_field(key): key for key in keys}, frozen=True, gc=False)
