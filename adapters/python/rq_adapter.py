"""RQ: one `SimpleWorker` on a thread for each slot, and RQ's scheduler on another."""

import logging
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from ...conformance.kit import Adapter, Refused, serve, settle_threads
from .rq_keys import rq
from .rq_workers import RUN, Crew, Queue, bell, turn
from .store import PREFIX, client, remove_own_keys

HOUR = 3600
STRETCH = 100
"""RQ's time cannot be stopped, as Redis keeps some of it. So it is given every duration this many times over."""
STATES = {"queued": "pending", "started": "active", "failed": "archived", "finished": "completed"}
REGISTRIES = {"scheduled": "scheduled", "retry": "scheduled", "archived": "failed", "completed": "finished"}


class RQ(Adapter):
    name = "rq"
    retry_delay = HOUR
    timer_resolution = 1 / STRETCH
    parallel = True
    settle = settle_threads
    if not hasattr(rq.exceptions, "DuplicateJobError"):
        add_fields = ("delay", "max_retry", "retention", "queue")

    def reset(self, concurrency: int, queues: Sequence[dict[str, Any]] = ({"name": "default"},)) -> None:
        self.ids: dict[str, str] = {}
        ranks = {queue["name"]: queue.get("rank", sys.maxsize) for queue in queues}
        self.queues: dict[str, Any] = {name: Queue(f"{PREFIX}-{name}", connection=client) for name in ranks}
        ranked = [self.queues[name] for name in sorted(ranks, key=lambda name: ranks[name])]
        self.crew = Crew(ranked, concurrency, self.handle)

    def close(self) -> None:
        self.crew.dismiss()
        remove_own_keys()

    def add(
        self, job: str, delay: float = 0, max_retry: int = 0, retention: float = 0, key: str = "", queue: str = ""
    ) -> None:
        target = self.queues[queue or next(iter(self.queues))]
        job_id = f"{target.name}-key-{key}" if key else f"{PREFIX}-{job}"
        retry = rq.Retry(max=max_retry, interval=HOUR * STRETCH) if max_retry else None
        result_ttl = int(retention * STRETCH)
        options: dict[str, Any] = {"args": (job,), "job_id": job_id, "retry": retry, "result_ttl": result_ttl}
        if key:
            options["unique"] = True
            with turn:  # RQ keeps the record of a cancelled job, which to the protocol is deleted.
                if (holder := _record(job_id)) and holder.is_canceled:
                    holder.delete()
        try:
            if delay:
                target.enqueue_in(timedelta(seconds=delay * STRETCH), RUN, **options)
            else:
                target.enqueue(RUN, **options)
        except getattr(rq.exceptions, "DuplicateJobError", ()):
            raise Refused from None
        self.ids[job] = job_id
        bell.ring()

    def pause(self) -> None:
        rq.suspension.suspend(client)

    def resume(self) -> None:
        bell.ringing(rq.suspension.resume)(client)

    def cancel(self, job: str) -> None:
        with turn:
            closed = dict.fromkeys(("completed", "archived", "deleted"), "job_closed")
            self._fetch(job, active="job_active", **closed).cancel()

    def delete(self, job: str) -> None:
        with turn:
            self._fetch(job, active="wrong_state", deleted="not_found").delete()

    if hasattr(rq.registry.ScheduledJobRegistry, "requeue"):

        def run_now(self, job: str) -> None:
            with turn:
                record = self._fetch(job, pending="wrong_state", active="wrong_state", deleted="not_found")
                queue = Queue(record.origin, connection=client)
                getattr(queue, f"{REGISTRIES[_state(job, record)]}_job_registry").requeue(record)
            bell.ring()

    def purge(self, queue: str = "") -> None:
        with turn:
            for target in [self.queues[queue]] if queue else self.queues.values():
                target.empty()
                for job_id in target.scheduled_job_registry.get_job_ids():
                    target.scheduled_job_registry.remove(job_id, delete_job=True)

    def observe(self) -> dict[str, Any]:
        ids = self.ids.copy()
        with turn:
            records = rq.job.Job.fetch_many([*ids.values()], connection=client)
            lengths = {name: queue.count for name, queue in self.queues.items()}
            return {
                "jobs": {job: _state(job, record) for job, record in zip(ids, records, strict=True)},
                "lengths": lengths,
                "pending": sum(lengths.values()),
                "processing": sum(queue.started_job_registry.count for queue in self.queues.values()),
            }

    def advance(self, seconds: float) -> None:
        """RQ's timers are scores and expiries in Redis, so bring those nearer."""
        seconds *= STRETCH
        with turn:
            for queue in self.queues.values():
                for job_id in client.zrange(schedule := queue.scheduled_job_registry.key, 0, -1):
                    client.zadd(schedule, {job_id: max(client.zscore(schedule, job_id) - seconds, 0)})
            for key in {rq.job.Job.key_for(job_id) for job_id in self.ids.copy().values()}:
                if (left := client.pttl(key)) > 0:
                    client.pexpire(key, int(left - seconds * 1000))
        bell.ring()

    def _fetch(self, job: str, **refusals: str) -> Any:
        """The job's record, unless its state is one of those refused."""
        record = _record(self.ids[job]) if job in self.ids else None
        if error := refusals.get(_state(job, record)):
            raise Refused(error)
        return record


def _record(job_id: str) -> Any:
    """Not `Queue.fetch_job`, which on a miss drops the ID from the queue, even if it has just been added."""
    return rq.job.Job.fetch_many([job_id], connection=client)[0]


def _state(job: str, record: Any) -> str:
    if record is None or record.args[0] != job:  # A later job may have taken over its key.
        return "deleted"
    status = record.get_status(refresh=False)
    if status == "scheduled":
        return "retry" if record.started_at else "scheduled"
    return STATES.get(status, "deleted")


if __name__ == "__main__":
    logging.disable()
    serve(RQ)
