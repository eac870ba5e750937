"""What an audit found. These structs are also its JSON form.

A row is numbered as a spreadsheet would number it, from the top of the file. Times are ISO 8601, in UTC.
"""

from typing import Literal

from msgspec import Struct


class Violation(Struct, frozen=True, gc=False):
    """A move that the job lifecycle lacks: the job was `source` at `previous_row`, and `target` at `row`."""

    job: str
    source: str
    target: str
    previous_row: int
    row: int
    time: str


class UnfinishedJob(Struct, frozen=True, gc=False):
    """A job that still had work ahead when the log ended. It entered `state` at `row`."""

    job: str
    state: str
    row: int
    time: str


class TransitionCount(Struct, frozen=True):
    source: str
    target: str
    legal: bool
    count: int


class TimeInState(Struct, frozen=True):
    """Seconds spent in one state, over the stays whose start and end are both in the log."""

    stays: int
    total: float
    mean: float
    median: float
    p95: float
    longest: float


class AuditReport(Struct, frozen=True):
    verdict: Literal["pass", "fail", "inconclusive"]
    rows: int
    """Rows that were judged: all but the empty and the ignored ones."""
    ignored: int
    """Rows whose state word is mapped to `ignore`."""
    repeats: int
    """Rows that only restate their job's state."""
    jobs: int
    moves: int
    violations: list[Violation]
    unfinished: list[UnfinishedJob]
    transitions: list[TransitionCount]
    first_states: dict[str, int]
    """How many jobs were first seen in each state. A log may begin mid-life, so these are not counted as moves."""
    time_in_state: dict[str, TimeInState]
    seconds: float
