"""Finding the header of a log, and the columns whose names suggest a time, a job or a state."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import polars as pl

from ..errors import InputError


class Match(IntEnum):
    """How strongly a column's name suggests a role."""

    EXACT = 0
    USUAL = 1
    POSSIBLE = 2
    """It counts only if the column's values look right too."""


_NAMES = {
    "time": (
        "time timestamp ts datetime event_time logged_at occurred_at changed_at",
        "at t when date epoch recorded_at updated_at created_at",
        "id stream_id event_id",  # An id in a Redis stream is a time.
    ),
    "job": ("job_id task_id jid job_uuid task_uuid asynq_task_id", "job task message_id uuid id", ""),
    "state": (
        "job_state task_state new_state to_state",
        "state status job_status task_status event signal",
        "type event_type event_name state_name name kind action hook msg message",
    ),
}
ROLES = tuple(_NAMES)
_MAY_BE_A_TIME = re.compile(r"(?i:time|date|(\b|_)(at|ts)$)|[a-z]At$")
_LONGEST_WORD = 40
"""Longer text is a message, such as a traceback, and is left as it is."""

Chosen = Mapping[str, Sequence[str]]
"""For each role, the columns that the user named. Several are joined, such as a date and a time of day."""


class Header(NamedTuple):
    row: int
    names: Sequence[str]
    separator: str = ""
    """Empty for JSON Lines."""


def find_header(candidates: Iterable[Header], chosen: Chosen) -> Header:
    """The first candidate with a column for each role, or else the nearest to that, for the message."""
    nearest: dict[tuple[int, int], Header] = {}
    for header in candidates:
        found = sum(bool(find_candidates(header, role, chosen)) for role in ROLES)
        if found == len(ROLES):
            return header
        nearest.setdefault((found, 0 if found else len(header.names)), header)
    if not nearest:
        raise InputError("the log is empty")
    return nearest[max(nearest)]


def find_candidates(header: Header, role: str, chosen: Chosen) -> dict[int, Match]:
    """The positions of the columns that may have the role, the likeliest first, or of those that the user named."""

    def positions(name: str, among: Sequence[str]) -> list[int]:
        wanted = normalised(name)
        return [position for position, column in enumerate(among) if column == wanted]

    columns = [normalised(name) for name in header.names]
    if chosen[role]:
        named = [[header.names.index(n)] if n in header.names else positions(n, columns) for n in chosen[role]]
        return {position: Match.EXACT for each in named for position in each} if all(named) else {}

    is_nested = [not header.separator and "." in name for name in header.names]
    found = {
        position: match
        for match, names in zip(Match, _NAMES[role], strict=True)
        for name in names.split()
        for position in positions(name, columns)
    }
    if role == "time":
        for position, name in enumerate(header.names):
            if _MAY_BE_A_TIME.search(name) and not is_nested[position]:
                found.setdefault(position, Match.POSSIBLE)
    if not found:  # Only now is a nested key worth trying: it is more often one of the job's arguments.
        inner = [normalised(name.rpartition(".")[2]) for name in header.names]
        found = {position: Match.EXACT for name in _NAMES[role][0].split() for position in positions(name, inner)}
    return found


def normalised(name: str) -> str:
    """A name or a word without its letter case and punctuation, so that `Job ID` is `job_id`."""
    return (len(name) <= _LONGEST_WORD and re.sub(r"[\W_]", "", name.lower())) or name.strip()


def normalised_column(text: pl.Expr) -> pl.Expr:
    """`normalised` for a column."""
    word = pl.when(text.str.len_chars() <= _LONGEST_WORD).then(text)
    letters = word.str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]", "")
    return pl.when(letters != "").then(letters).otherwise(text)
