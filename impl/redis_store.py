"""Jobs in Redis, shared by any number of processes. `redis_store.lua` is the other half."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from .clock import Clock, Timer
from .errors import EncodingError, JobLost, Refused, ResultExpired, StoreError
from .job import CLOSED, LEASE_LOST, WHEN_DUE, JobId, Outcome, State
from .options import Options, check_name, check_seconds
from .redis_codec import pack, pack_options, pack_outcome, unpack, unpack_options, unpack_outcome
from .redis_connection import Listener, ScriptConnection, connection_factory
from .redis_job import DataVersion, RedisJob, UnreadableJob
from .redis_values import pack_value, unpack_value
from .store import RETRY_INTERVAL, Store, Watcher

MAX_BULK = 100_000
RENEWALS_PER_LEASE = 6
GRACE = 1 / 3
"""The last part of a lease, which runs only once a sweep has seen the rest pass. So an outage cannot use it up."""

log = logging.getLogger(__package__)


class RedisStore(Store[RedisJob]):
    """Stores with the same `url` and `prefix` hold the same jobs.

    A job stays active for `lease` seconds after its worker's last sign of life, and a deleted job's result can be read
    for `keep_results` seconds. `journal` logs every move that this store makes. Time is the server's, unless a test
    gives a `clock`.
    """

    is_shared = True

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
        check_name("prefix", prefix)
        for name, seconds in (("lease", lease), ("keep_results", keep_results)):
            check_seconds(name, seconds)
            if not seconds:
                raise ValueError(f"{name} must be more than 0 seconds")
        self._connect = connection_factory(url)
        self._connection = ScriptConnection(self._connect, f"{prefix}:format")
        self._channel = f"{prefix}:v1:news"
        self._has_own_time = clock is not None
        grace = 0 if self._has_own_time else _micro(lease * GRACE)  # A test's clock jumps, just as an outage does.
        self._settings = _micro(lease), str(grace), str(math.ceil(keep_results * 1000)), journal
        self._renewal_interval = lease / RENEWALS_PER_LEASE
        self._data = DataVersion()
        self._become_new_client()
        super().__init__(clock, lease)
        self.now()  # A wrong URL or an unknown format shows at once.

    def close(self) -> None:
        with self.lock:
            if self.is_closed:
                return
            with suppress(StoreError):  # Then leases and subscriptions are left to expire.
                self.release()
            super().close()
            if self._listener:
                self._listener.close(self._connection)
            self._connection.close()
            if self._next_sweep:
                self.clock.cancel(self._next_sweep[1])

    def release(self) -> None:
        self.exchange((), ())
        for queue, (topic, is_durable) in [*self._subscriptions.items()]:
            if not is_durable:
                if unread := self.lengths([queue])[0]:
                    log.warning("the unnamed subscription %r ends, and drops %d unread payloads", queue, unread)
                self.unsubscribe(topic, queue)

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
        request, _ = self._submit("add", queue, payloads, options, delay, capacity)
        jobs = [self._handle(f"{request}-{n:05}", queue, payload, options) for n, payload in enumerate(payloads)]
        self._notify_watchers(queue, len(payloads))
        return jobs

    def publish(self, topic: str, payload: Any, options: Options, delay: float, capacity: int | None) -> list[RedisJob]:
        request, queues = self._submit("publish", topic, [payload], options, delay, capacity)
        jobs = [self._handle(f"{request}-{n:05}", queue.decode(), payload, options) for n, queue in enumerate(queues)]
        for job in jobs:
            self._notify_watchers(job.queue, 1)
        return jobs

    def close_queue(self, name: str) -> None:
        self._step("close_queue", name)
        self._notify_producers()

    def exchange(self, ended: Sequence[tuple[RedisJob, Outcome]], wanted: Sequence[tuple[str, int]]) -> list[RedisJob]:
        if not (ended or wanted or self._is_in_doubt):
            return []
        moves, outcomes = _encode_ended(ended)
        self._is_in_doubt = True  # If the reply is lost, jobs may be taken that only another exchange can put back.
        token = f"{self._client}-{self._exchanges}"
        fields = iter(self._step("exchange", token, moves, wanted, values=outcomes))
        taken = [*map(self._job, fields, fields, fields, fields, fields, strict=True)]
        for job in taken:
            job.lease = token
        self._is_in_doubt = False
        self._exchanges += 1
        self._held.difference_update(job for job, _ in ended)
        self._held.update(taken)
        if self._room_waits and taken:
            self._notify_producers()
        return taken

    def abandon(self, jobs: Sequence[RedisJob]) -> None:
        self._held.difference_update(jobs)

    def subscribe(self, topic: str, queue: str, is_durable: bool) -> None:
        self._step("subscribe", topic, queue, is_durable)
        self._subscriptions[queue] = topic, is_durable

    def unsubscribe(self, topic: str, queue: str) -> None:
        self._step("unsubscribe", topic, queue)
        self._subscriptions.pop(queue, None)
        self.purge(queue)

    def leave_jobs_to_parent(self) -> None:
        """Nothing to do: Redis gives each job to one client, and the child is a new one."""

    def watch(self, queue: str, watcher: Watcher) -> None:
        self._listen()  # First, because it can fail.
        super().watch(queue, watcher)

    def lengths(self, queues: Sequence[str]) -> list[int]:
        return self._step("lengths", queues)

    def jobs(self, queue: str, state: State) -> list[RedisJob]:
        return [self._job(*row) for row in self._step("jobs", queue, state)]

    def state(self, job: RedisJob) -> State:
        return self._step("state", job.id).decode()

    def move(self, job: RedisJob, allowed: Sequence[State], target: State) -> State:
        state = self._step("move", _new_id(), job.id, allowed, target).decode()
        self._notify_producers()
        return state

    def purge(self, queue: str, only_pending: bool = False) -> None:
        while self._step("purge", queue, only_pending):
            pass
        self._notify_producers()

    def wait_for_outcome(self, job: RedisJob, timeout: float | None) -> Outcome | None:
        try:
            return super().wait_for_outcome(job, timeout)
        except ResultExpired:
            if self._data.was_lost(job.version):
                raise JobLost(f"job {job.id} is gone, and may never have run: Redis has lost data since") from None
            raise

    def _watch_job(self, job: RedisJob) -> None:
        self._listen()
        self._look_up(job.id)

    def _become_new_client(self) -> None:
        self._client = _new_id()
        self._exchanges = 0
        self._is_in_doubt = False
        self._held: set[RedisJob] = set()
        self._subscriptions: dict[str, tuple[str, bool]] = {}
        self._must_resubscribe = False
        self._has_warned_of_channel = False
        self._listener: Listener | None = None
        self._next_sweep: tuple[float, Timer] | None = None

    def _after_fork(self) -> None:
        """The parent keeps its leases and subscriptions. The child starts threads of its own when it needs them."""
        super()._after_fork()
        self._become_new_client()

    # Talking to the script

    def _step(self, name: str, *arguments: object, values: Sequence[bytes] = ()) -> Any:
        now = self._has_own_time and _micro(self.clock.now())
        request = pack((self._client, *self._settings, now, name, arguments))
        result, events, is_published, *version = self._connection.run(request, *values)
        if self._data.update(*version):
            log.error("Redis has lost data, and jobs with it: was it flushed, or restarted without persistence?")
            self._must_resubscribe = True
        if events:
            if not is_published and not self._has_warned_of_channel:
                self._has_warned_of_channel = True
                log.warning("cannot publish to %r, so other processes may be slow to see changes", self._channel)
            if self._listener:
                self._act_on(*unpack(events)[1:])
        return result

    def _submit(
        self, step: str, name: str, payloads: Sequence[Any], options: Options, delay: float, capacity: int | None
    ) -> tuple[str, Any]:
        """Return the request's ID, with which the new jobs' IDs begin, and the step's reply."""
        request = _new_id()
        values = [pack_options(options), *map(pack_value, payloads)]
        terms = f"{options.priority:d}", options.key or "", _micro(delay), int(capacity or 0)
        reply = self._step(step, request, name, *terms, values=values)
        if isinstance(reply, bytes):
            raise Refused(step, reply.decode())
        return request, reply

    def _handle(self, id: str, queue: str, payload: Any, options: Options) -> RedisJob:
        job = RedisJob(self, id, queue, payload, options)
        job.version = self._data.current
        return job

    def _job(
        self,
        id: bytes,
        queue: bytes,
        payload: bytes,
        options: bytes,
        retried: bytes | None,
        lease: bytes | None = None,
        recovered: bytes | None = None,
    ) -> RedisJob:
        try:
            job = self._handle(id.decode(), queue.decode(), unpack_value(payload), unpack_options(options))
        except Exception as error:
            job = UnreadableJob(self, id.decode(), queue.decode(), None, Options())
            job.problem = str(error)
        if retried:
            job.retried = int(retried)
        if lease:
            job.lease, job.recovered = lease.decode(), int(recovered or 0)
        return job

    # Notifications: how a process learns at once what the others have done

    def _listen(self) -> None:
        if not self._listener and not self.is_closed:
            self._sweep_within(self._renewal_interval)
            self._listener = Listener(self._connect, self._channel, self._receive)

    def _receive(self, events: bytes | None) -> None:
        with self.lock:
            if events is None:
                self._sweep()
            elif (message := unpack(events))[0] != self._client:
                self._act_on(*message[1:])

    def _act_on(self, filled: Sequence[str], closed: Sequence[str], soonest: int | Literal[False]) -> None:
        for queue in filled:
            self._notify_watchers(queue)
        if soonest is not False:
            self._sweep_within(soonest / 1e6)
        for job_id in closed:
            if job_id in self._job_waits:
                try:
                    self._look_up(job_id)
                except StoreError:  # The step that brought this notification succeeded, so it must not raise.
                    self._sweep_within(RETRY_INTERVAL)
        if cancelled := {name for name in closed if "/" in name}:  # These name attempts, as ID/LEASE.
            for job in [job for job in self._held if f"{job.id}/{job.lease}" in cancelled]:
                job.attempt_context().cancel()

    def _look_up(self, job_id: JobId) -> None:
        state, outcome = self._step("watch_job", job_id)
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
        with self.lock:
            if self._next_sweep:
                self.clock.cancel(self._next_sweep[1])
            self._next_sweep = None
            if self.is_closed or not self._listener:
                return
            delay = RETRY_INTERVAL
            try:
                with suppress(StoreError):
                    delay = self._renew_and_expire()
            finally:
                self._sweep_within(min(delay, self._renewal_interval))

    def _renew_and_expire(self) -> float:
        """Renew leases and subscriptions, fire due timers, fail dead workers' jobs, and catch up on missed messages.

        Return the seconds until the next timer.
        """
        self.exchange((), ())
        held = [(job.id, job.lease) for job in self._held]
        subscriptions = [
            (topic, queue)
            for queue, (topic, is_durable) in self._subscriptions.items()
            if not is_durable and queue in self._watchers
        ]
        watched = [*self._watchers], [*self._job_waits]
        expired, soonest, filled, closed, lapsed = self._step("sweep", held, subscriptions, *watched, WHEN_DUE)
        for queue in lapsed:
            log.error("the subscription %r had ended and is renewed: it may have missed payloads", queue.decode())
        if self._must_resubscribe:
            for queue, (topic, is_durable) in self._subscriptions.items():
                if queue in self._watchers:
                    self._step("subscribe", topic, queue, is_durable)
            self._must_resubscribe = False
        if expired:
            moves, outcomes = _encode_ended([(self._job(*row), LEASE_LOST) for row in expired])
            self._step("expire", moves, values=outcomes)
        self._act_on([queue.decode() for queue in filled], [id.decode() for id in closed], False)
        return soonest / 1e6


def _encode_ended(ended: Sequence[tuple[RedisJob, Outcome]]) -> tuple[list[tuple[JobId, str, State, int]], list[bytes]]:
    moves: list[tuple[JobId, str, State, int]] = []
    for job, (_, error) in ended:
        state, delay = job.next_state(error)
        moves.append((job.id, job.lease, state, _micro(delay)))
    return moves, [pack_outcome(outcome) for _, outcome in ended]


def _new_id() -> str:
    return os.urandom(9).hex()


def _micro(seconds: float) -> int:
    return round(seconds * 1e6)
