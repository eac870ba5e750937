"""Jobs in Redis, shared by any number of processes. `redis_store.lua` is the other half."""

import math
import os
from collections.abc import Sequence
from typing import Any, Literal

from .clock import Clock, Timer
from .errors import EncodingError, LeaseExpired, Refused, ResultExpired, StoreError
from .job import CLOSED, WHEN_DUE, Job, JobId, Outcome, State
from .options import Options, check_name, check_seconds
from .redis_codec import pack, pack_options, pack_outcome, pack_value, unpack, unpack_options, unpack_outcome
from .redis_connection import Link
from .store import RETRY_INTERVAL, Store, Watcher

MAX_BULK = 100_000
RENEWALS_PER_LEASE = 6


class RedisJob(Job):
    lease = ""
    """The token under which this attempt was taken. Only its bearer can record an outcome."""


class RedisStore(Store[RedisJob]):
    """Stores with the same `url` and `prefix` hold the same jobs.

    A job stays active for `lease` seconds after its worker's last sign of life, and a deleted job's result can be read
    for `keep_results` seconds. `journal` logs every move that this store makes. Time is the server's, unless a test
    gives a `clock`.
    """

    def __init__(
        self,
        url: str = "redis://localhost:6379/0",
        *,
        prefix: str = "queuespec",
        lease: float = 30,
        keep_results: float = 60,
        journal: bool = False,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(clock)
        check_name("prefix", prefix)
        for name, seconds in (("lease", lease), ("keep_results", keep_results)):
            check_seconds(name, seconds)
            if not seconds:
                raise ValueError(f"{name} must be more than 0 seconds")
        self._id = os.urandom(9).hex()
        self._prefix = prefix.encode()
        self._settings = _micro(lease), math.ceil(keep_results * 1000), journal
        self._channel = f"{prefix}:v1:news"
        self._has_own_time = clock is not None
        self._renewal_interval = lease / RENEWALS_PER_LEASE
        self._trips = 0
        self._is_in_doubt = False
        self._held: set[RedisJob] = set()
        self._is_listening = False
        self._next_sweep: tuple[float, Timer] | None = None
        self._link = Link(url)
        self.now()  # A wrong URL or an unknown format shows at once.

    def close(self) -> None:
        with self.lock:
            super().close()
            self._link.hang_up(self._channel if self._is_listening else None)
            self._is_listening = False
            if self._next_sweep:
                self.clock.cancel(self._next_sweep[1])

    def journal(self, after: str = "0", count: int = 10_000) -> list[tuple[str, float, str, State]]:
        """Up to `count` logged moves, oldest first: an entry's ID, to pass as `after`, then the time, job and state."""
        with self.lock:
            entries = self._step("journal", after, count)
        return [(id.decode(), int(f[1]) / 1e6, f[3].decode(), f[5].decode()) for id, f in entries]

    def now(self) -> float:
        return self._step("now") / 1e6

    def add(
        self, queue: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None
    ) -> list[RedisJob]:
        if len(payloads) > MAX_BULK:
            raise ValueError(f"one step adds at most {MAX_BULK:,} jobs to Redis, not {len(payloads):,}")
        stem, _ = self._submit("add", queue, payloads, options, delay, capacity)
        self._notify_watchers(queue, len(payloads))
        return [RedisJob(self, f"{stem}-{n:05}", queue, payload, options) for n, payload in enumerate(payloads)]

    def publish(self, topic: str, payload: Any, options: Options, delay: float, capacity: int | None) -> list[RedisJob]:
        stem, queues = self._submit("publish", topic, [payload], options, delay, capacity)
        jobs = [RedisJob(self, f"{stem}-{n:05}", queue.decode(), payload, options) for n, queue in enumerate(queues)]
        for job in jobs:
            self._notify_watchers(job.queue, 1)
        return jobs

    def close_queue(self, name: str) -> None:
        self._step("shut", name)

    def exchange(self, ended: Sequence[tuple[RedisJob, Outcome]], wanted: Sequence[tuple[str, int]]) -> list[RedisJob]:
        if not (ended or wanted or self._is_in_doubt):
            return []
        fates: list[tuple[JobId, str, State, int]] = []
        for job, (_, error) in ended:
            state, delay = job.next_state(error)
            fates.append((job.id, job.lease, state, _micro(delay)))
        outcomes = [pack_outcome(outcome) for _, outcome in ended]
        self._is_in_doubt = True  # If the reply is lost, jobs may be taken that only another trip can put back.
        rows = self._step("exchange", f"{self._client}-{self._trips}", fates, wanted, values=outcomes)
        self._is_in_doubt = False
        self._trips += 1
        taken = [self._job(*row) for row in rows]
        self._held.difference_update(job for job, _ in ended)
        self._held.update(taken)
        return taken

    def abandon(self, jobs: Sequence[RedisJob]) -> None:
        self._held.difference_update(jobs)

    def subscribe(self, topic: str, queue: str) -> None:
        self._step("subscribe", topic, queue)

    def unsubscribe(self, topic: str, queue: str) -> None:
        self._step("unsubscribe", topic, queue)
        self.purge(queue)

    def watch(self, queue: str, watcher: Watcher) -> None:
        super().watch(queue, watcher)
        self._listen()

    def lengths(self, queues: Sequence[str]) -> list[int]:
        return self._step("lengths", queues)

    def jobs(self, queue: str, state: State) -> list[RedisJob]:
        return [self._job(*row) for row in self._step("jobs", queue, state)]

    def state(self, job: RedisJob) -> State:
        return self.move(job, (), "deleted")

    def move(self, job: RedisJob, allowed: Sequence[State], target: State) -> State:
        return self._step("move", job.id, allowed, target).decode()

    def purge(self, queue: str) -> None:
        while self._step("purge", queue):
            pass

    def _watch_job(self, job: RedisJob) -> None:
        self._listen()
        self._look_up(job.id)

    # Talking to the script

    @property
    def _client(self) -> str:
        """A forked child is a client of its own, or its trips would pass for repeats of its parent's."""
        return f"{self._id}-{os.getpid()}"

    def _step(self, name: str, *arguments: object, values: Sequence[bytes] = ()) -> Any:
        now = self._has_own_time and _micro(self.clock.now())
        settings, request = pack((self._client, *self._settings)), pack((name, now, *arguments))
        result, news = self._link.run(self._prefix, settings, request, *values)
        if news and self._is_listening:
            self._act_on(*unpack(news)[1:])
        return result

    def _submit(
        self, step: str, name: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None
    ) -> tuple[str, Any]:
        """Return the stem of the new jobs' IDs, and the step's reply."""
        stem = os.urandom(9).hex()
        values = [pack_options(options), *map(pack_value, payloads)]
        terms = f"{options.priority:d}", options.key or "", _micro(delay), int(capacity or 0)
        reply = self._step(step, name, stem, *terms, values=values)
        if isinstance(reply, bytes):
            raise Refused(step, reply.decode())
        return stem, reply

    def _job(
        self, id: bytes, queue: bytes, payload: bytes, options: bytes, retried: bytes | None, lease: bytes | None
    ) -> RedisJob:
        job = RedisJob(self, id.decode(), queue.decode(), unpack(payload), unpack_options(options))
        job.retried = int(retried or 0)
        job.lease = lease.decode() if lease else ""
        return job

    # News: how a process learns, without polling, what the others have done

    def _listen(self) -> None:
        if not self._is_listening and not self._is_closed:
            self._is_listening = True
            self._link.listen(self._channel, self._hear)
            self._sweep_within(self._renewal_interval)

    def _hear(self, news: bytes | None) -> None:
        with self.lock:
            if news is None:
                self._act_on([*self._watchers], [*self._job_waits], False)
                self._sweep()
            elif (message := unpack(news))[0] != self._client:
                self._act_on(*message[1:])

    def _act_on(self, filled: list[str], closed: list[JobId], soonest: int | Literal[False]) -> None:
        for queue in filled:
            self._notify_watchers(queue)
        if soonest is not False:
            self._sweep_within(soonest / 1e6)
        for job_id in closed:
            if job_id in self._job_waits:
                self._look_up_or_retry(job_id)

    def _look_up_or_retry(self, job_id: JobId) -> None:
        """The step that brought the news has succeeded, so a failure here must not be raised as its own."""
        with self.lock:
            try:
                self._look_up(job_id)
            except StoreError:
                if job_id in self._job_waits:
                    self.clock.call_later(RETRY_INTERVAL, self._look_up_or_retry, job_id)

    def _look_up(self, job_id: JobId) -> None:
        state, outcome = self._step("follow", job_id)
        if state.decode() not in CLOSED:
            return
        try:
            if outcome is None:
                raise ResultExpired(f"job {job_id} is deleted and its result has expired: give it a retention")
            self._notify_waiters(job_id, unpack_outcome(outcome))
        except (ResultExpired, EncodingError) as error:
            self._notify_waiters(job_id, None, error)

    # Timers and leases

    def _sweep_within(self, delay: float) -> None:
        due = self.clock.now() + delay
        if self._next_sweep:
            planned, timer = self._next_sweep
            if planned <= due:
                return
            self.clock.cancel(timer)
        self._next_sweep = due, self.clock.call_later(delay, self._sweep)

    def _sweep(self) -> None:
        """Renew this store's leases, fire the timers that are due, and fail the jobs of workers that have died."""
        with self.lock:
            if self._is_closed:
                return
            if self._next_sweep:
                self.clock.cancel(self._next_sweep[1])
            self._next_sweep = None
            try:
                orphans, soonest = self._step("sweep", [(job.id, job.lease) for job in self._held], WHEN_DUE)
                self.exchange([(self._job(*row), (None, LeaseExpired("its worker died"))) for row in orphans], ())
                self._sweep_within(min(soonest / 1e6, self._renewal_interval))
            except StoreError:
                self._sweep_within(RETRY_INTERVAL)


def _micro(seconds: float) -> int:
    return round(seconds * 1e6)
