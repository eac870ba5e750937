"""Where jobs come from: queues and topics. A producer needs nothing else."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Unpack

from .job import Job
from .options import JobOptions, Options, check_moment, check_name, check_seconds, check_whole
from .store import Store

_NO_OPTIONS = Options(), 0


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

    def add(self, payload: Any, **options: Unpack[JobOptions]) -> Job:
        """Add a job, whatever the status of any worker. Refused if `closed`, `full`, or its key is a `duplicate`."""
        kept, delay = self._read(**options) if options else _NO_OPTIONS
        with self.store.lock:
            return self.store.add(self.name, (payload,), kept, delay, self.capacity)[0]

    def add_all(self, payloads: Iterable[Any], **options: Unpack[JobOptions]) -> list[Job]:
        """Add a job for each payload, in one step: all of them or none."""
        kept, delay = self._read(**options)
        if kept.key:
            raise ValueError("a key names one job, so add_all takes none")
        payloads = list(payloads)
        with self.store.lock:
            return self.store.add(self.name, payloads, kept, delay, self.capacity)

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
