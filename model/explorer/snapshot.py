"""A state of the model as the explorer sees it, and what makes two of them the same."""

from collections.abc import Hashable, Mapping
from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..core.engine import Taken
from ..core.messages import Call
from ..core.state import Job, Open, State, Timer, workers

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
    def of(kind: Kind, call: Call | None, taken: Taken) -> "Action":
        transition = taken[0][0] if taken and kind != "begin" else None
        return Action(kind, call, taken, transition and transition.trigger, bool(transition and transition.errors))


def placed_jobs(state: State) -> list[Job]:
    """Each job once for each place that it is in. Cancelled ones that still stand in the line are there too."""
    found = [slot.job for slot in state.slots if slot.job]
    found += state.pending
    found += state.stored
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


def identity(snapshot: Snapshot, with_age: bool) -> Hashable:
    """The snapshot less the names of its jobs, and less what only ever grows: counters, and how overdue a timer is.

    Jobs are told apart by their order of acceptance only `with_age`, where a choice depends on it.
    """
    attempts, all_workers = snapshot.attempts, workers(snapshot.state)
    watched = [opened.call.job for opened in snapshot.state.calls]
    ages = sorted(job.serial for job in placed_jobs(snapshot.state)) if with_age else None

    def shape(job: Job) -> tuple[int, ...]:
        name = job.name
        marks = [at for at, each in enumerate(watched) if each == name] if name in watched else ()
        return _kind(job), attempts.get(name, 0), ages.index(job.serial) if ages else 0, *marks

    parts: list[Hashable] = []
    for worker in all_workers:
        line = worker.pending
        slots = [
            (
                shape(slot.job) if slot.job else (),
                slot.finish.outcome or "" if slot.finish else "",
                tuple(at for at, job in enumerate(line) if job.holder == slot.batch) if slot.batch else (-1,),
            )
            for slot in worker.slots
        ]
        counters = None if worker.counters is None else ()
        parts += (
            replace(worker, pending=(), slots=(), stored=(), calls=(), peers=(), submitted=0, counters=counters),
            tuple(map(shape, line)),
            tuple(sorted(slots)),
            tuple(sorted(map(shape, worker.stored))),
            tuple(map(_progress, worker.calls)),
        )
    return tuple(parts)


@lru_cache(maxsize=1 << 14)
def _kind(job: Job) -> int:
    timer = job.timer and Timer(max(job.timer.left, 0))
    return _KINDS.setdefault(replace(job, name="", serial=0, timer=timer, holder=job.holder and "held"), len(_KINDS))


_KINDS: dict[Job, int] = {}
"""A number for each kind of job met, which makes kinds sortable and keys small."""


def _progress(opened: Open) -> Hashable:
    """A call that has only to return is the same whatever it was, and whatever it will say."""
    return opened.call.id, opened.stages, opened.held
