"""The handle on a job in Redis, and how a store tells a job that Redis lost from one that ended long ago."""

from typing import Any

from .errors import EncodingError
from .job import Job


class RedisJob(Job):
    lease = ""
    """The token under which this attempt was taken. An outcome is recorded only with the job's current token."""

    version: tuple[int, int] = (0, 0)
    """The `DataVersion.current` at which Redis held the job."""


class UnreadableJob(RedisJob):
    """A job whose stored bytes cannot be decoded. Reading its payload raises, so an attempt fails like any other."""

    problem = ""

    @property
    def payload(self) -> Any:
        raise EncodingError(self.problem)

    @payload.setter
    def payload(self, value: Any) -> None:  # pyright: ignore[reportIncompatibleVariableOverride]
        pass


class DataVersion:
    """Each reply says when the data was created, and how many jobs have arrived in it.

    A new creation time means that Redis lost everything. A lower count means that it went back to an older snapshot.
    """

    def __init__(self) -> None:
        self._created: bytes | None = None
        self._arrivals = 0
        self._kept: list[int] = []
        """For each loss, how many arrivals survived it."""
        self.current = 0, 0
        """The losses and the arrivals so far."""

    def update(self, created: bytes | None, arrivals_before: int, arrivals_after: int) -> bool:
        """Return whether this reply shows a loss."""
        is_new = self._created is not None and created != self._created
        is_loss = is_new or arrivals_before < self._arrivals
        if is_loss:
            self._kept.append(0 if is_new else arrivals_before)
        self._created, self._arrivals = created, arrivals_after
        self.current = len(self._kept), arrivals_after
        return is_loss

    def was_lost(self, version: tuple[int, int]) -> bool:
        losses, arrivals = version
        return any(kept < arrivals for kept in self._kept[losses:])
