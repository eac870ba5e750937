"""The delivery rules, held against an ideal queue with leases while faults strike at every moment.

A rule that this queue breaks would be a false alarm in `crashtest`.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

from ..delivery import ATTEMPT_TRANSITIONS, BROKEN_WHEN, NOT_LOST, AttemptState, JobRecord
from .system import Always, Edge, Eventually, Property, Sometimes

SCENE = "delivery"
MOST_FAULTS = 2


@dataclass(frozen=True)
class LeasedJob:
    record: JobRecord
    counts_lost_leases: bool
    """Whether a lost lease uses up a retry. Sound queues differ."""
    state: Literal["pending", "active", "completed", "archived", "deleted"] = "pending"
    retried: int = 0
    holder: int | None = None
    """The attempt that holds the lease."""
    holder_is_gone: bool = False
    """It is dead or frozen, so its lease will end."""


@dataclass(frozen=True)
class LeaseQueue:
    retries: int
    fenced: bool = True
    """Whether it ignores the outcome of an attempt that has lost its lease."""

    def initial(self) -> Iterator[LeasedJob]:
        for retries, counts_lost_leases in product({0, self.retries}, (False, True)):
            yield LeasedJob(JobRecord(retries, "at-least-once", accepted=True, reading="pending"), counts_lost_leases)

    def key(self, job: LeasedJob, /) -> Hashable:
        return job

    def edges(self, job: LeasedJob, /) -> Iterator[Edge[LeasedJob, str]]:
        for action, after, fair in self._moves(job):
            yield Edge(action, replace(after, record=replace(after.record, reading=after.state)), fair)

    def _moves(self, job: LeasedJob) -> Iterator[tuple[str, LeasedJob, str | None]]:
        record = job.record
        if job.state == "pending":
            yield "start", replace(job, record=record.start(), state="active", holder=len(record.attempts)), "worker"
            yield "cancel", replace(job, record=replace(record, cancelled=True), state="deleted"), None
        if job.holder_is_gone:
            released = replace(job, holder=None, holder_is_gone=False, state="pending")
            yield "the lease ends", _failed(released) if job.counts_lost_leases else released, "clock"
        for index, state in enumerate(record.attempts):
            if (state, "ok") in ATTEMPT_TRANSITIONS:
                yield from self._moves_of_attempt(job, index)

    def _moves_of_attempt(self, job: LeasedJob, index: int) -> Iterator[tuple[str, LeasedJob, str | None]]:
        name, holds = f"attempt {index + 1}", index == job.holder
        faulted = job.record.fault()
        struck = replace(job, holder_is_gone=job.holder_is_gone or holds) if faulted.faults <= MOST_FAULTS else None
        for event in ("ok", "error"):
            ended = replace(job, record=job.record.end(index, event))
            if holds or not self.fenced:
                ended = replace(ended, holder=None, holder_is_gone=False, state="completed")
                ended = ended if event == "ok" else _failed(ended)
            yield f"{name}: {event}", ended, name
            if struck:
                yield f"{name}: {event}, then a kill", replace(struck, record=faulted.end(index, event)), None
        if struck:
            yield f"{name}: kill", replace(struck, record=faulted.end(index, "die")), None
            yield f"{name}: freeze", replace(struck, record=faulted), None


def _failed(job: LeasedJob) -> LeasedJob:
    if job.retried < job.record.retries:
        return replace(job, state="pending", retried=job.retried + 1)
    return replace(job, state="archived")


def _reaches(state: AttemptState) -> Sometimes[LeasedJob]:
    return Sometimes(f"some attempt reaches {state}", lambda job: state in job.record.attempts)


PROPERTIES: list[Property[LeasedJob, str]] = [
    *(
        Always[LeasedJob](f"a queue with leases keeps {rule.id}", lambda job, broken=broken: not broken(job.record))
        for rule, broken in BROKEN_WHEN.items()
    ),
    Eventually(f"a queue with leases keeps {NOT_LOST.id}", lambda job: () if job.record.concluded else ("the job",)),
    *map(_reaches, dict.fromkeys(ATTEMPT_TRANSITIONS.values())),
]
