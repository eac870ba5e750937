"""A state of the model as the explorer sees it, and what makes two of them the same."""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import Literal

from msgspec import Struct

from ..abstraction import abstract
from ..core.messages import Call
from ..core.state import Job, OpenCall, State
from ..engine import Taken

Kind = Literal["call", "begin", "return", "step"]
"""A `call` takes effect and returns; `begin` and `return` are the ends of a blocking one; a `step` is unprompted."""


class Snapshot(Struct, frozen=True):
    state: State
    jobs: Mapping[str, Job]
    """Every job that is not deleted, on any worker. A step that changes none keeps this very mapping."""
    attempts: Mapping[str, int]
    """How often each has started, counted apart from the model's own count of retries."""


class Action(Struct, frozen=True, cache_hash=True):
    kind: Kind
    call: Call | None
    taken: Taken
    op: str | None
    """What took effect: a call made now, a stage of a blocking one, or an unprompted step's trigger."""
    is_refused: bool

    @staticmethod
    @cache
    def of(kind: Kind, call: Call | None, taken: Taken) -> Action:
        transition = taken[0][0] if taken and kind != "begin" else None
        return Action(
            kind,
            call,
            taken,
            transition and transition.trigger,
            bool(transition and (transition.errors or transition.blocks)),
        )


def placed_jobs(state: State) -> list[Job]:
    """Each job once for each place that it is in. Cancelled ones that are still in a queue are there too."""
    found = [slot.job for slot in state.worker.slots if slot.job]
    found += state.store.pending
    found += state.store.stored
    for peer in state.peers:
        found += placed_jobs(peer)
    return found


def snapshot_after(before: Snapshot, action: Action, state: State) -> Snapshot:
    jobs = {job.name: job for job in placed_jobs(state) if job.state != "cancelled"}
    if jobs == before.jobs:
        return Snapshot(state, before.jobs, before.attempts)
    attempts = {name: _attempts(before, action, job) for name, job in jobs.items()}
    return Snapshot(state, jobs, attempts)


def _attempts(before: Snapshot, action: Action, job: Job) -> int:
    earlier = before.jobs.get(job.name)
    if earlier is None:
        return 0
    count = before.attempts[job.name]
    if earlier.state != "active" and job.state == "active":
        return count + 1
    if earlier.state in ("archived", "completed") and job.state == "pending" and action.op == "run_now":
        return 0  # Whoever reruns a job that had ended asks for more attempts.
    if earlier.state == "active" and job.state == "pending" and action.op == "lease lost":
        return count - 1  # A queue that puts a crashed job back does not count that attempt.
    return count


def _is_blocked(opened: OpenCall) -> bool:
    return opened.transition is not None and opened.transition.blocks


def identity(snapshot: Snapshot, with_age: bool) -> Hashable:
    """Jobs are told apart by their attempts, by the calls that wait for them and, only `with_age`, by their age."""
    state, attempts = snapshot.state, snapshot.attempts
    watched = [opened.call.job for opened in state.calls]
    ages = sorted(job.serial for job in placed_jobs(state)) if with_age else None

    def tag(job: Job) -> tuple[int, ...]:
        marks = [at for at, each in enumerate(watched) if each == job.name] if job.name in watched else ()
        return attempts.get(job.name, 0), ages.index(job.serial) if ages else 0, *marks

    # A call that has only to return is the same whatever it was, and whatever it will say.
    return abstract(state, tag), *(
        (opened.call.id, opened.stages, opened.held, _is_blocked(opened)) for opened in state.calls
    )
