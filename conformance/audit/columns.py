"""Finding the header of a log, and in it the columns that hold the time, the job and the state."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..errors import InputError

# Names on one line are equally likely, and an earlier line wins: beside `job_id`, `job` is the name of a class.
_USUAL_NAMES = {
    "time": (
        "time timestamp ts datetime event_time logged_at occurred_at changed_at",
        "at t when date epoch",
        "updated_at",
        "created_at",
    ),
    "job": ("job_id task_id jid job_uuid task_uuid", "job", "task message_id", "uuid", "id"),
    "state": ("state job_state task_state new_state to_state", "status job_status task_status", "event signal"),
}
ROLES = tuple(_USUAL_NAMES)

Chosen = Mapping[str, Sequence[str]]
"""For each role, the columns that the user named. Several are joined, such as a date and a time of day."""


class Header(NamedTuple):
    row: int
    names: Sequence[str]
    separator: str = ""


def find_header(candidates: Iterable[Header], chosen: Chosen) -> Header:
    """The first candidate with a column for each role, or else the nearest to that, for the message."""
    nearest: dict[tuple[int, int], Header] = {}
    for header in candidates:
        found = sum(bool(_matches(header, role, chosen)) for role in ROLES)
        if found == len(ROLES):
            return header
        nearest.setdefault((found, 0 if found else len(header.names)), header)
    if not nearest:
        raise InputError("the log is empty")
    return nearest[max(nearest)]


def find_columns(header: Header, chosen: Chosen) -> dict[str, list[int]]:
    """For each role, the positions of its columns."""
    columns = {role: _matches(header, role, chosen) for role in ROLES}
    for role, found in columns.items():
        if not found:
            wanted = " and ".join(map(repr, chosen[role])) or f"for the {role}"
            raise InputError(
                f"row {header.row}: no column {wanted} among {_listed(header.names)}. Name one with --{role}-column"
            )
        if len(found) > max(1, len(chosen[role])):
            rivals = _listed([header.names[position] for position in found])
            raise InputError(f"row {header.row}: the {role} could be any of {rivals}. Name one with --{role}-column")
    return columns


def bare(name: str) -> str:
    """A name or a word without its letter case and punctuation, so that `Job ID` is `job_id`."""
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def _matches(header: Header, role: str, chosen: Chosen) -> list[int]:
    def positions(name: str) -> list[int]:
        wanted = bare(name)
        return [position for position, column in enumerate(columns) if column == wanted]

    columns = [bare(name) for name in header.names]
    if chosen[role]:
        found = [[header.names.index(name)] if name in header.names else positions(name) for name in chosen[role]]
        return [position for each in found for position in each] if all(found) else []
    tiers = ([position for name in tier.split() for position in positions(name)] for tier in _USUAL_NAMES[role])
    return next(filter(None, tiers), list[int]())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) or "none"
