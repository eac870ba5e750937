"""What a crash test found. These structures are also its JSON report."""

from dataclasses import dataclass

from ..report import Report
from .outcome import Effect


class CrashReport(Report, kw_only=True):
    """`steps` counts the runs of trials, with their replays. `coverage` counts the planned trials."""

    effects: dict[str, dict[Effect, int]]
    """For each kind of fault, at how many of its points it had each effect on a job."""


@dataclass(frozen=True)
class CrashProgress:
    done: int
    planned: int
    """It grows as runs with no fault show more points."""
    failures: int
