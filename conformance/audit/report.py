"""What an audit found. These structs are also its JSON form.

A row is numbered as a spreadsheet would number it, from the top of the file. Times are ISO 8601, in UTC.
"""

from typing import Literal

from msgspec import Struct, field


class Violation(Struct, frozen=True, gc=False):
    """A move that the job lifecycle lacks: the job was `source` at `previous_row`, and `target` at `row`."""

    job: str
    source: str
    target: str
    previous_row: int
    row: int
    time: str
    skew: float | None = None
    """A small clock skew, in seconds, that would explain every illegal move of this job."""


class UnfinishedJob(Struct, frozen=True, gc=False):
    """A job that still had work ahead when the log ended. It entered `state` at `row`."""

    job: str
    state: str
    row: int
    time: str
    stuck: bool = False
    """It has been in that state far longer than is normal in this log."""


class JobAccount(Struct, frozen=True):
    """What became of the jobs. The first four add up to all of them."""

    succeeded: int
    failed: int
    removed: int
    """Cancelled or deleted, with no row that says it succeeded or failed."""
    in_progress: int
    stuck: int
    run_more_than_once: int
    succeeded_more_than_once: int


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
    """Rows whose word says nothing about a job's state, such as a worker's heartbeat."""
    repeats: int
    """Rows that do not change their job's state."""
    jobs: int
    moves: int
    violations: list[Violation]
    unfinished: list[UnfinishedJob]
    transitions: list[TransitionCount]
    first_states: dict[str, int]
    """How many jobs were first seen in each state. A log may begin mid-life, so these are not counted as moves."""
    time_in_state: dict[str, TimeInState]
    seconds: float
    # Reports of release 0.1.0 lack the rest.
    queue: str = "generic"
    """The queue whose words the log was read with."""
    columns: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """The columns that were used for `time`, `job` and `state`."""
    account: JobAccount | None = None
    reason: str | None = None
    """Why the verdict is inconclusive."""
    truncated_row: int | None = None
    """The last row, if it was cut off in mid-write and skipped."""

    def notes(self) -> list[str]:
        """What a reader should know besides the verdict, as sentences."""
        notes: list[str] = []
        if self.truncated_row:
            notes.append(f"Row {self.truncated_row:,}, the last, was cut off in mid-write and is skipped.")
        if skews := [violation.skew for violation in self.violations if violation.skew]:
            notes.append(
                f"A clock skew of up to {max(skews) * 1000:g} ms would explain {len(skews):,} of the illegal moves. "
                f"If several machines write the log, use --skew {max(skews):g}."
            )
        return notes
