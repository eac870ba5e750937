"""A job's options, and their limits."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypedDict

MAX_SECONDS = 100 * 365 * 86_400
MAX_PRIORITY = 1_000


class JobOptions(TypedDict, total=False):
    """The keywords of `Queue.add` and `Topic.publish`. Times are in seconds."""

    delay: float | None
    at: datetime | float | None
    priority: int
    key: str | None
    max_retry: int
    retry_delay: float | None
    retention: float
    timeout: float | None
    max_recoveries: int | None


class AddOptions(JobOptions, total=False):
    wait_for_room: float


@dataclass(frozen=True, slots=True)
class Options:
    """The options that are stored with a job."""

    priority: int = 0
    key: str | None = None
    max_retry: int = 0
    retry_delay: float | None = None
    retention: float = 0
    timeout: float | None = None
    max_recoveries: int | None = None

    def __post_init__(self) -> None:
        check_whole("priority", self.priority, -MAX_PRIORITY, MAX_PRIORITY)
        check_whole("max_retry", self.max_retry, 0)
        check_seconds("retry_delay", self.retry_delay)
        check_seconds("retention", self.retention)
        check_seconds("timeout", self.timeout)
        if self.max_recoveries is not None:
            check_whole("max_recoveries", self.max_recoveries, 0)
        if self.key is not None:
            check_name("key", self.key)


def check_seconds(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, int | float) and 0 <= value <= MAX_SECONDS):
        raise ValueError(f"{name} must be a number of seconds from 0 to 100 years, not {value!r}")


def check_moment(name: str, value: object) -> None:
    if not isinstance(value, int | float):
        raise ValueError(f"{name} must be a datetime or seconds since the epoch, not {value!r}")


def check_whole(name: str, value: object, least: int, most: int = 10**9) -> None:
    if not (isinstance(value, int) and least <= value <= most):
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")


def check_name(name: str, value: object) -> None:
    if not (isinstance(value, str) and value):
        raise ValueError(f"{name} must be a string that is not empty, not {value!r}")
