"""RQ: one `SimpleWorker` on a thread for each slot, and RQ's scheduler on another."""

import logging
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

from ...conformance.kit import Adapter, Refused, serve, settle_threads
from .rq_keys import HAS_KEY_PREFIX, rq
from .rq_workers import RUN, Queue, Workers, bell
from .store import PREFIX, client, remove_own_keys

STRETCH = 100
"""RQ's time cannot be stopped, as Redis keeps some of it. So it is given every duration this many times over."""
STATES = {
    "queued": "pending",
    "scheduled": "scheduled",
    "started": "active",
    "finished": "completed",
    "failed": "archived",
    "canceled": "archived",
}


class RQ(Adapter):
    name = "rq"
    backoffs = [[0, 0]] * 5
    timer_resolution = 1 / STRETCH
    undefined: ClassVar = {
        "cancel": ["active", "completed", "archived"],
        "delete": ["active"],
        "run_now": ["scheduled", "retry", "pending", "active", "completed", "cancel"],
    }
    parallel = True
    settle = settle_threads
    if not hasattr(rq.exceptions, "DuplicateJobError"):
        add_fields = ("delay", "absolute", "max_retry", "retention", "queue")

    def reset(self, concurrency: int, queues: Sequence[dict[str, Any]] = ({"name": "default"},)) -> None:
        self.ids: dict[str, str] = {}
        self.retained: set[str] = set()
        self.keys = threading.Lock()
        """Keeps a key from passing to a new job while a call that names the old job is on its way."""
        ranks = {queue["name"]: queue.get("rank", sys.maxsize) for queue in queues}
        self.queues: dict[str, Any] = {name: Queue(f"{PREFIX}-{name}", connection=client) for name in ranks}
        ranked = [self.queues[name] for name in sorted(ranks, key=lambda name: ranks[name])]
        self.workers = Workers(ranked, concurrency, self.handle)

    def close(self) -> None:
        self.workers.end()
        remove_own_keys()

    def add(
        self,
        job: str,
        delay: float = 0,
        absolute: bool = False,
        max_retry: int = 0,
        retention: float = 0,
        key: str = "",
        queue: str = "",
    ) -> None:
        target = self.queues[queue or next(iter(self.queues))]
        options: dict[str, Any] = {"args": (job,)}
        if max_retry:
            options["retry"] = rq.Retry(max=max_retry)
        if retention:
            options["result_ttl"] = int(retention * STRETCH)
            self.retained.add(job)
        if key:
            options |= {"job_id": f"{target.name}-key-{key}", "unique": True}
        elif not HAS_KEY_PREFIX:
            options["job_id"] = f"{PREFIX}-{job}"
        later = timedelta(seconds=delay * STRETCH)
        try:
            with self.keys if key else nullcontext():
                if absolute:
                    added = target.enqueue_at(datetime.now(UTC) + later, RUN, **options)
                else:
                    added = target.enqueue_in(later, RUN, **options) if delay else target.enqueue(RUN, **options)
        except getattr(rq.exceptions, "DuplicateJobError", ()):
            raise Refused from None
        self.ids[job] = added.id
        bell.ring()

    def pause(self) -> None:
        rq.suspension.suspend(client)

    def resume(self) -> None:
        bell.ringing(rq.suspension.resume)(client)

    def cancel(self, job: str) -> None:
        self._call("cancel", job, if_gone="job_closed", if_invalid="job_closed")

    def delete(self, job: str) -> None:
        self._call("delete", job, if_gone="not_found", if_invalid="wrong_state")

    def run_now(self, job: str) -> None:
        self._call("requeue", job, if_gone="not_found", if_invalid="wrong_state")
        bell.ring()

    def purge(self, queue: str = "") -> None:
        for target in [self.queues[queue]] if queue else self.queues.values():
            for job_id in target.scheduled_job_registry.get_job_ids():
                target.scheduled_job_registry.remove(job_id, delete_job=True)
            target.empty()

    def observe(self) -> dict[str, Any]:
        ids = self.ids.copy()
        records = _fetch([*ids.values()])
        lengths = {name: queue.count for name, queue in self.queues.items()}
        return {
            "jobs": {
                job: STATES[record.get_status(refresh=False)] if _is_of(job, record) else "deleted"
                for job, record in zip(ids, records, strict=True)
            },
            "lengths": lengths,
            "pending": sum(lengths.values()),
            "processing": sum(queue.started_job_registry.count for queue in self.queues.values()),
        }

    def advance(self, seconds: float) -> None:
        """RQ's timers are scores and expiries in Redis, so bring those nearer."""
        seconds *= STRETCH
        with client.pipeline() as together:
            for queue in self.queues.values():
                for job_id, due in client.zrange(schedule := queue.scheduled_job_registry.key, 0, -1, withscores=True):
                    together.zadd(schedule, {job_id: max(due - seconds, 0)}, xx=True)
            for job in self.retained & self.ids.keys():
                record = self._record(job)
                if record and record.is_finished and (left := client.pttl(record.key)) > 0:
                    together.pexpire(record.key, int(left - seconds * 1000))
            together.execute()
        bell.ring()

    def _call(self, method: str, job: str, if_gone: str, if_invalid: str) -> None:
        with self.keys:
            if not (record := self._record(job)):
                raise Refused(if_gone)
            try:
                getattr(record, method)()
            except rq.exceptions.InvalidJobOperation:
                raise Refused(if_invalid) from None

    def _record(self, job: str) -> Any:
        """Not `Queue.fetch_job`, which on a miss drops the ID from the queue, even if it has just been added."""
        [record] = _fetch([self.ids[job]])
        return record if _is_of(job, record) else None


def _fetch(ids: list[str]) -> list[Any]:
    """A cancel that races a delete leaves a record with only a status, which RQ reports as no such job."""
    try:
        return rq.job.Job.fetch_many(ids, connection=client)
    except rq.exceptions.NoSuchJobError:
        return [_fetch([each])[0] for each in ids] if ids[1:] else [None]


def _is_of(job: str, record: Any) -> bool:
    """A later job may have taken over its key."""
    return record is not None and record.args[0] == job


if __name__ == "__main__":
    logging.disable()
    serve(RQ)
