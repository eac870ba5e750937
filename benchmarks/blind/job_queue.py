"""A small, sound job queue with a manual clock, in short methods that a fault can override.

Callers hold `lock`. A `cause` names the call, outcome or timer that led to a change.
"""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from queuespec.conformance.kit import JobFailed, Refused

HOUR = 3600
WAITING = ("scheduled", "pending", "retry")
ENDED = ("completed", "archived", "deleted")
STATUSES = {
    "initiated": ("initiated", "initiated"),
    "working": ("idle", "running"),
    "paused": ("paused", "pausing"),
    "stopped": ("stopped", "stopping"),
}
"""The status in each mode, without a running job and with one."""


@dataclass(eq=False)
class Job:
    name: str
    delay: float = 0
    max_retry: int = 0
    retention: float = 0
    timeout: float = 0
    priority: int = 0
    key: str | None = None
    state: str = "new"
    attempts: int = 0
    retried: int = 0
    timer: Timer | None = None
    report: dict[str, str] = field(default_factory=dict[str, str])


@dataclass(eq=False)
class Timer:
    due: float
    kind: str
    job: Job


@dataclass(eq=False)
class Waiter:
    kind: str
    job: Job | None = None
    report: dict[str, str] = field(default_factory=dict[str, str])
    released: threading.Event = field(default_factory=threading.Event)


class JobQueue:
    def __init__(self, handler: Callable[[str], str], concurrency: int, auto_run: bool, capacity: int | None) -> None:
        self.lock = threading.Lock()
        self.handler = handler
        self.configured = self.limit = concurrency
        self.capacity = capacity
        self.mode = "working" if auto_run else "initiated"
        self.closed = False
        self.now = 0.0
        self.jobs: dict[str, Job] = {}
        self.line: list[Job] = []
        self.running: list[Job] = []
        self.keys: dict[str, Job] = {}
        self.timers: list[Timer] = []
        self.waiters: list[Waiter] = []
        self.room_used = self.slots_used = 0
        self.counts: Counter[str] = Counter()

    # Moving a job between states

    def move(self, job: Job, state: str, cause: str) -> None:
        self.leave(job, cause)
        job.state = state
        self.enter(job, cause)

    def leave(self, job: Job, cause: str) -> None:
        self.disarm(job, cause)
        job.timer = None
        if job in self.line:
            self.line.remove(job)
            self.free_room(job, cause)
        if job in self.running:
            self.running.remove(job)
            self.free_slot(job, cause)

    def enter(self, job: Job, cause: str) -> None:
        match job.state:
            case "scheduled":
                self.arm(job, "due", job.delay)
            case "retry":
                self.arm(job, "due", self.back_off(job, cause))
            case "completed":
                self.arm(job, "expiry", job.retention)
            case "pending":
                self.take_room(job, cause)
                self.line.insert(self.place(job, cause), job)
            case "active":
                self.launch(job)
            case "deleted":
                self.free_key(job, cause)
            case _:
                pass

    def place(self, job: Job, cause: str) -> int:
        return sum(other.priority <= job.priority for other in self.line)

    def back_off(self, job: Job, cause: str) -> float:
        return HOUR

    def take_room(self, job: Job, cause: str) -> None:
        self.room_used += 1

    def free_room(self, job: Job, cause: str) -> None:
        self.room_used -= 1

    def free_slot(self, job: Job, cause: str) -> None:
        self.slots_used -= 1

    def free_key(self, job: Job, cause: str) -> None:
        if job.key and self.keys.get(job.key) is job:
            del self.keys[job.key]

    # Running jobs

    def react(self, cause: str) -> None:
        self.dispatch(cause)
        self.wake(cause)

    def dispatch(self, cause: str) -> None:
        while self.mode == "working" and self.line and self.slots_used < self.limit:
            self.move(self.line[0], "active", "take")

    def launch(self, job: Job) -> None:
        self.running.append(job)
        self.slots_used += 1
        job.attempts += 1
        if job.timeout:
            self.arm(job, "timeout", job.timeout)
        threading.Thread(target=self._run, args=(job, job.attempts), daemon=True).start()

    def _run(self, job: Job, attempt: int) -> None:
        try:
            outcome, value = "ok", self.handler(job.name)
        except JobFailed as failure:
            outcome, value = failure.outcome, str(failure)
        with self.lock:
            if job.state == "active" and job.attempts == attempt:
                self.conclude(job, outcome, value)
                self.react(outcome)
            else:
                self.returned_late(job, outcome, value)

    def returned_late(self, job: Job, outcome: str, value: str) -> None:
        """The attempt has already timed out, or its worker has crashed."""

    def conclude(self, job: Job, outcome: str, value: str = "") -> None:
        self.count(job, outcome)
        state = self.state_after(job, outcome)
        job.retried += state == "retry"
        self.record(job, outcome, value, state)
        self.move(job, state, outcome)

    def state_after(self, job: Job, outcome: str) -> str:
        if outcome == "ok":
            return "completed" if job.retention else "deleted"
        if outcome == "revoke":
            return "deleted"
        return "retry" if outcome != "skip_retry" and job.retried < job.max_retry else "archived"

    def count(self, job: Job, outcome: str) -> None:
        self.counts.update(("completed", "successful" if outcome in ("ok", "revoke") else "failed"))

    def record(self, job: Job, outcome: str, value: str, state: str) -> None:
        job.report = {} if state == "retry" else {"result" if outcome == "ok" else "failure": value}

    # The clock

    def arm(self, job: Job, kind: str, seconds: float) -> None:
        job.timer = Timer(self.now + seconds, kind, job)
        self.timers.append(job.timer)

    def disarm(self, job: Job, cause: str) -> None:
        self.timers = [timer for timer in self.timers if timer is not job.timer]

    def due_timers(self) -> list[Timer]:
        return sorted((timer for timer in self.timers if timer.due <= self.now), key=lambda timer: timer.due)

    def advance(self, seconds: float) -> None:
        self.now += seconds
        due = self.due_timers()
        self.timers = [timer for timer in self.timers if timer not in due]
        for timer in due:
            self.fire(timer.job, timer.kind)
        for timer in due:
            self.react(timer.kind)

    def fire(self, job: Job, kind: str) -> None:
        if kind == "due" and job.state in ("scheduled", "retry"):
            self.move(job, "pending", kind)
        elif kind == "timeout" and job.state == "active":
            self.conclude(job, kind)
        elif kind == "expiry" and job.state == "completed":
            self.move(job, "deleted", kind)

    # Calls on jobs

    def add(self, job: Job) -> None:
        if self.is_closed(job) or self.is_full(job) or self.is_duplicate(job):
            raise Refused
        self.jobs[job.name] = job
        self.counts["submitted"] += 1
        if job.key:
            self.keys[job.key] = job
        self.move(job, "scheduled" if job.delay else "pending", "add")
        self.react("add")

    def is_closed(self, job: Job) -> bool:
        return self.closed

    def is_full(self, job: Job) -> bool:
        return self.capacity is not None and self.room_used >= self.capacity

    def is_duplicate(self, job: Job) -> bool:
        return job.key in self.keys

    def cancel(self, job: Job) -> None:
        if job.state not in WAITING:
            raise Refused("job_active" if job.state == "active" else "job_closed")
        self.move(job, "deleted", "cancel")
        self.react("cancel")

    def purge(self) -> None:
        for job in [job for job in self.jobs.values() if self.is_purged(job)]:
            self.move(job, "deleted", "purge")
        self.react("purge")

    def is_purged(self, job: Job) -> bool:
        return job.state in WAITING

    def run_now(self, job: Job) -> None:
        self._administer(job, "pending", "run_now")

    def archive(self, job: Job) -> None:
        self._administer(job, "archived", "archive")

    def delete(self, job: Job) -> None:
        self._administer(job, "deleted", "delete")

    def _administer(self, job: Job, state: str, cause: str) -> None:
        if job.state == "deleted":
            raise Refused("not_found")
        if job.state in ("active", state):
            raise Refused("wrong_state")
        self.move(job, state, cause)
        self.react(cause)

    def close_queue(self) -> None:
        self.closed = True

    # Calls on the worker

    @property
    def status(self) -> str:
        return STATUSES[self.mode][bool(self.running)]

    def require(self, *statuses: str) -> None:
        if self.status not in statuses:
            raise Refused({"initiated": "not_running", "idle": "running"}.get(self.status, self.status))

    def switch(self, mode: str, cause: str) -> None:
        self.mode = mode
        self.react(cause)

    def start(self) -> None:
        self.require("initiated", "stopped")
        self.switch("working", "start")

    def pause(self) -> None:
        self.require("idle", "running", "pausing", "paused")
        self.switch("paused", "pause")

    def resume(self) -> None:
        self.require("idle", "running", "paused")
        self.switch("working", "resume")

    def stop(self) -> None:
        self.require("idle", "running", "pausing", "paused", "stopping", "stopped")
        self.switch("stopped", "stop")

    def tune(self, concurrency: int) -> None:
        self.require("idle", "running")
        if concurrency == self.limit:
            raise Refused("same_concurrency")
        self.limit = concurrency
        self.react("tune")

    def crash(self) -> None:
        self.waiters.clear()
        for job in list(self.running):
            self.conclude(job, "crash")
        self.limit = self.configured
        self.switch("working", "crash")

    # Waits and observations

    def holds(self, waiter: Waiter) -> bool:
        if waiter.job:
            return waiter.job.state in ENDED
        if waiter.kind == "wait":
            return not self.running and not (self.mode == "working" and self.line)
        return self.status == waiter.kind and not (waiter.kind == "idle" and self.line)

    def enlist(self, waiter: Waiter) -> None:
        self.waiters.append(waiter)
        if self.holds(waiter):
            self.release(waiter)

    def wake(self, cause: str) -> None:
        for waiter in [waiter for waiter in self.waiters if self.holds(waiter)]:
            self.release(waiter)

    def release(self, waiter: Waiter) -> None:
        self.waiters.remove(waiter)
        waiter.report = waiter.job.report if waiter.job else {}
        waiter.released.set()

    def observe(self) -> dict[str, object]:
        return {
            "status": self.status,
            "pending": len(self.line),
            "processing": len(self.running),
            "jobs": {name: job.state for name, job in self.jobs.items()},
            **{name: self.counts[name] for name in ("submitted", "completed", "successful", "failed")},
        }
