"""Where jobs come from: queues and topics. A producer needs nothing else."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, Unpack

from .errors import Refused
from .job import Job
from .options import AddOptions, JobOptions, Options, check_moment, check_name, check_seconds, check_whole
from .store import RETRY_INTERVAL, Store

_NO_OPTIONS = Options()
_FIRST_POLL = 0.002


class _Destination:
    def __init__(self, store: Store[Any], name: str, address: str, capacity: int | None) -> None:
        check_name("name", name)
        if capacity is not None:
            check_whole("capacity", capacity, 1)
        self.store = store
        self.name = name
        self.address = address
        self.capacity = capacity

    def close(self) -> None:
        """Refuse further jobs, for good. Those already accepted still run."""
        with self.store.lock:
            self.store.close_queue(self.address)

    def _read(
        self, delay: float | None = None, at: datetime | float | None = None, **options: Any
    ) -> tuple[Options, float]:
        if at is not None:
            if delay is not None:
                raise ValueError("give delay or at, not both")
            moment = at.timestamp() if isinstance(at, datetime) else at
            check_moment("at", moment)
            with self.store.lock:
                delay = max(moment - self.store.now(), 0)
        check_seconds("delay" if at is None else "the time until at", delay)
        return Options(**options), delay or 0


class Queue(_Destination):
    """Each job goes to one worker: lowest priority number first, and otherwise in order of arrival."""

    def __init__(self, store: Store[Any], name: str = "default", *, capacity: int | None = None) -> None:
        super().__init__(store, name, name, capacity)

    def add(self, payload: Any, **options: Unpack[AddOptions]) -> Job:
        """Add a job. Refused if the queue is `closed`, `stopped` for good or `full`, or the key is a `duplicate`."""
        store = self.store
        if store.is_dispatching and not store.is_shared:
            time.sleep(0)  # Hand over the GIL. Two threads that wait for the lock instead take turns at every job.
        with store.lock:
            if not (options or store.retired):  # The usual case, which needs none of the work below.
                return store.add(self.name, (payload,), _NO_OPTIONS, 0, self.capacity)[0]
        return self._add((payload,), **options)[0]

    def add_all(self, payloads: Iterable[Any], **options: Unpack[AddOptions]) -> list[Job]:
        """Add a job for each payload, in one step: all of them or none."""
        if options.get("key"):
            raise ValueError("a key names one job, so add_all takes none")
        return self._add(list(payloads), **options)

    @property
    def length(self) -> int:
        """The pending jobs that are in the queue itself, and so not in a batch or parked."""
        with self.store.lock:
            return self.store.lengths([self.name])[0]

    def jobs(self, state: Literal["scheduled", "pending", "retry", "archived", "completed"]) -> list[Job]:
        if state not in ("scheduled", "pending", "retry", "archived", "completed"):
            raise ValueError(f"only scheduled, pending, retry, archived and completed jobs are listed, not {state!r}")
        with self.store.lock:
            return self.store.jobs(self.name, state)

    def purge(self) -> None:
        """Cancel every job that is waiting to run."""
        with self.store.lock:
            self.store.purge(self.name)

    def _add(self, payloads: Sequence[Any], wait_for_room: float = 0, **options: Any) -> list[Job]:
        """Other processes do not say when they make room, so on a shared store a blocked add also polls."""
        check_seconds("wait_for_room", wait_for_room)
        store, began, poll = self.store, time.monotonic(), _FIRST_POLL
        while True:
            kept, delay = self._read(**options)
            with store.lock:
                if store.retired and store.is_stopped(self.name):
                    raise Refused("add", "stopped")
                try:
                    return store.add(self.name, payloads, kept, delay, self.capacity)
                except Refused as refusal:
                    if not wait_for_room or refusal.reason != "full" or len(payloads) > (self.capacity or 0):
                        raise
                if (left := began + wait_for_room - time.monotonic()) <= 0:
                    raise TimeoutError(f"queue {self.name!r} is still full after {wait_for_room} s: nothing was added")
                wait = store.wait_for_room()
            with suppress(TimeoutError):
                store.block(wait, min(left, poll) if store.is_shared else left)
            poll = min(2 * poll, RETRY_INTERVAL)


class Topic(_Destination):
    """Each payload becomes a job for every worker that has subscribed by then."""

    def __init__(self, store: Store[Any], name: str = "default", *, capacity: int | None = None) -> None:
        super().__init__(store, name, f"topic/{name}", capacity)

    def publish(self, payload: Any, **options: Unpack[JobOptions]) -> list[Job]:
        """Refused if `closed`, with `no_subscriber`, or while the slowest subscriber is `full`."""
        kept, delay = self._read(**options)
        if kept.key:
            raise ValueError("a key names one job, so publish takes none")
        with self.store.lock:
            return self.store.publish(self.address, payload, kept, delay, self.capacity)
