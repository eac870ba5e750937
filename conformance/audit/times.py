"""From a log's times to microseconds since 1970. Polars parses; this file picks the formats, and refuses to guess."""

import re
from collections.abc import Sequence
from typing import Literal, NoReturn

import polars as pl

from ..errors import InputError

DateOrder = Literal["day-first", "month-first"]

STREAM_ID = r"^\d{13}-\d+$"
"""The id of an entry in a Redis stream: milliseconds, and a counter that orders the entries of one millisecond."""

_MICROSECONDS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
_RECENT = (5e14, 4e15)  # 1985 to 2096: narrow enough that a number is in it in at most one unit.
_WRITABLE = (-2e15, 2e17)
_SERIAL_DAYS = (36_526, 73_051)  # 2000 to 2100, as a spreadsheet counts.
_SERIAL_DAY_OF_1970 = 25_569

_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d %Y", "%a %d %B %Y")
_DAY_FIRST_DATES = ("%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y")
_ORDERED_DATES: dict[DateOrder, Sequence[str]] = {
    "day-first": _DAY_FIRST_DATES,
    "month-first": [f"%m{date[2]}%d{date[5:]}" for date in _DAY_FIRST_DATES],
}
_CLOCKS = ("T%H:%M:%S%.f", " %H:%M:%S%.f", "T%H:%M", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p", "")
_ZONES = ("", "%#z", " UTC", " GMT", " %z %Z")
_FIXES_THE_ZONE = re.compile(r"%[:#]*z|%[Zs+]|Z$|UTC|GMT")
"""Matches a format with an offset, a zone's name or seconds since 1970."""


def read_times(rows: pl.DataFrame, form: str | None, order: DateOrder | None, zone: str | None) -> pl.Series:
    """`form` is a unit, `serial` or a strftime format. `zone` is that of the times that name none."""
    cells = rows.select("row", text="time")
    if form is None and cells["text"].str.contains(",", literal=True).any():
        cells = cells.with_columns(pl.col("text").str.replace(r"(:\d\d|^\d+),(\d)", "$1.$2").str.replace_all(",", " "))
    if form and "%" in form:
        times = _parse(cells, form)
    elif form is None and cells["text"][:1].str.contains(STREAM_ID).any():
        times = _read_stream_ids(cells)
    else:
        cells = cells.with_columns(number=pl.col("text").cast(pl.Float64, strict=False))
        numbers = _read_numbers(cells.drop_nulls(), form)
        times = pl.concat([numbers, _read_dates(cells.filter(pl.col("number").is_null()).drop("number"), order)])
    unread = times.filter(~pl.col("time").is_between(*_WRITABLE).fill_null(False))
    if unread.height:
        remedy = "Give its form with --time-format, or name its columns with a --time-column for each"
        _refuse(unread, f"is not a date with a time. {remedy}")
    return _in_utc(times, zone).sort("row")["time"]


def _read_stream_ids(cells: pl.DataFrame) -> pl.DataFrame:
    """The counter becomes microseconds, which keeps the order."""
    text = pl.col("text").str
    milliseconds, minus_counter = (part.cast(pl.Int64, strict=False) for part in (text.head(13), text.slice(13)))
    time = pl.when(minus_counter <= 0).then(milliseconds * 1000 - minus_counter.clip(-999))
    return cells.with_columns(time=time, zoned=True)


def _read_numbers(cells: pl.DataFrame, unit: str | None) -> pl.DataFrame:
    number = pl.col("number")
    is_serial = unit == "serial" or (unit is None and cells["number"].is_between(*_SERIAL_DAYS).all())
    if is_serial:
        time = ((number - _SERIAL_DAY_OF_1970) * 86_400_000).round() * 1000  # Spreadsheets keep milliseconds.
    elif unit in _MICROSECONDS:
        time = number * _MICROSECONDS[unit]
    elif unit is None:
        scaled = [number * factor for factor in _MICROSECONDS.values()]
        recent = pl.coalesce(pl.when(each.is_between(*_RECENT)).then(each) for each in scaled)
        # Numbers that are no dates count from some start of their own, and must share one unit to keep their order.
        is_epoch = recent.is_not_null().mean() > 0.99
        time = pl.when(is_epoch).then(recent).otherwise(number * _MICROSECONDS["seconds"])
    else:
        raise InputError(f"--time-format is a strftime format, serial or one of {', '.join(_MICROSECONDS)}")
    return cells.select("row", "text", time=time.round().cast(pl.Int64, strict=False), zoned=pl.lit(not is_serial))


def _read_dates(cells: pl.DataFrame, order: DateOrder | None) -> pl.DataFrame:
    is_ordered = pl.col("text").str.contains(r"^\d\d?[/.-]\d\d?[/.-]")
    plain, ordered = _parse_any(cells.filter(~is_ordered), _DATES), cells.filter(is_ordered)
    readings = [_parse_any(ordered, dates).sort("row") for key, dates in _ORDERED_DATES.items() if order in (key, None)]
    best = min(readings, key=lambda reading: reading["time"].null_count())
    if not any(reading["time"].has_nulls() for reading in readings):
        differing = best.filter(readings[0]["time"] != readings[-1]["time"])
        if differing.height:
            _refuse(differing, "could be day-first or month-first. Say which with --day-first or --month-first")
    return pl.concat([plain, best])


def _parse_any(cells: pl.DataFrame, dates: Sequence[str]) -> pl.DataFrame:
    """Read all that the first unread cell's format reads, and so on. A cell that none reads ends it, with a null."""
    forms = [date + clock + zone for date in dates for clock in _CLOCKS for zone in _ZONES]
    parts: list[pl.DataFrame] = []
    while cells.height and (form := next((f for f in forms if not _parse(cells[:1], f)["time"].has_nulls()), None)):
        parsed = _parse(cells, form)
        parts.append(parsed.drop_nulls())
        cells = cells.filter(parsed["time"].is_null())
    return pl.concat([*parts, cells.with_columns(time=pl.lit(None, pl.Int64), zoned=False)])


def _parse(cells: pl.DataFrame, form: str) -> pl.DataFrame:
    time = pl.col("text").str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")
    try:
        return (
            cells.lazy()
            .with_columns(time=time)
            .with_columns(
                time=pl.when(pl.col("time") >= _WRITABLE[0]).then("time"),  # `%Y` takes 24 for the year 24.
                zoned=pl.lit(bool(_FIXES_THE_ZONE.search(form))),
            )
            .collect()
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {form!r} is unusable: {error}") from None


def _in_utc(times: pl.DataFrame, zone: str | None) -> pl.DataFrame:
    local = times.filter(~pl.col("zoned"))
    if zone is None:
        if 0 < local.height < times.height:
            _refuse(local, "names no time zone, and other times do. Give its zone with --timezone, such as UTC")
        return times
    try:
        time = pl.from_epoch("time", "us").dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        local = local.with_columns(time.dt.epoch("us"))
    except pl.exceptions.PolarsError:
        raise InputError(f"unknown time zone {zone!r}. --timezone takes a name such as Europe/Berlin") from None
    if local["time"].has_nulls():
        _refuse(
            local.filter(pl.col("time").is_null()),
            f"comes twice or never in {zone}, as the clocks change. Add its offset",
        )
    return pl.concat([times.filter("zoned"), local])


def _refuse(cells: pl.DataFrame, reason: str) -> NoReturn:
    row, text = cells.sort("row").select("row", "text").row(0)
    raise InputError(f"row {row}: the time {text[:60]!r} {reason}")
