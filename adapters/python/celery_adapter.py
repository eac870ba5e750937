"""Celery: its own worker with the threads pool, and Redis as both broker and result backend."""

import logging
import os
from datetime import timedelta
from importlib import import_module
from typing import Any, ClassVar

from ...conformance.kit import Adapter, JobFailed, serve, settle_threads
from .celery_worker import Worker, bell, clock
from .store import PREFIX, remove_own_keys

celery: Any = import_module("celery")

URL = os.environ["QUEUESPEC_REDIS_URL"]
SETTINGS = {
    "broker": URL,
    "backend": URL,
    "broker_transport_options": {"global_keyprefix": f"{PREFIX}:", "client_name": PREFIX},
    "result_backend_transport_options": {"global_keyprefix": f"{PREFIX}:"},
}
control = celery.Celery(**SETTINGS).control
"""Of another app, as in another process: a paused worker's app forgets its queue, and so would not purge it."""
app = celery.Celery(**SETTINGS)
app.now = clock.now
QUEUE = app.conf.task_default_queue
PRIORITY_STEPS: list[int] = import_module("kombu.transport.redis").PRIORITY_STEPS
BROADCASTS = ("pause", "resume", "cancel")
"""These are messages to the workers that are running."""


@app.task(bind=True, name="run")
def run(task: Any, job: str, max_retry: int) -> str:
    try:
        return Celery.current.handle(job)
    except JobFailed as failure:
        if failure.outcome == "skip_retry":
            raise
        raise task.retry(exc=failure, max_retries=max_retry) from None


class Celery(Adapter):
    name = "celery"
    results = True
    skip_retry = True
    retry_delay = run.default_retry_delay
    reserves = app.conf.worker_prefetch_multiplier
    priorities = len(PRIORITY_STEPS)
    lag: ClassVar = dict.fromkeys((*BROADCASTS, "stop"), 1)
    undefined: ClassVar = {
        **{op: ["initiated", "stopping", "stopped"] for op in BROADCASTS},
        **{op: ["initiated"] for op in ("stop", "wait_until_stopped")},
        "start": ["idle", "running", "pausing", "paused", "stopping", "cancel"],
        "wait_job": ["purge"],
    }
    timer_resolution = 0.001
    parallel = True
    settle = settle_threads

    current: Celery

    def reset(self, concurrency: int, auto_run: bool = True) -> None:
        Celery.current = self
        self.ids: dict[str, str] = {}
        self.concurrency = concurrency
        if auto_run:
            self.start()

    def start(self) -> None:
        """A new worker, as after a deploy."""
        app.amqp.queues.select_add(app.amqp.queues[QUEUE])
        self.worker = Worker(app, self.concurrency)
        self.worker.start()
        self.settle()

    def close(self) -> None:
        self.ids.clear()
        if hasattr(self, "worker"):
            self.stop_and_wait()
        remove_own_keys()

    def add(self, job: str, delay: float = 0, absolute: bool = False, max_retry: int = 0, priority: int = 0) -> None:
        options: dict[str, Any] = {"priority": PRIORITY_STEPS[priority - 1]} if priority else {}
        if delay:
            options |= {"eta": clock.now() + timedelta(seconds=delay)} if absolute else {"countdown": delay}
        self.ids[job] = run.apply_async((job, max_retry), **options).id

    def pause(self) -> None:
        control.cancel_consumer(QUEUE)

    def resume(self) -> None:
        control.add_consumer(QUEUE)

    def purge(self) -> None:
        control.purge()

    def stop(self) -> None:
        self.worker.stop()

    def cancel(self, job: str) -> None:
        control.revoke(self.ids[job])

    def stop_and_wait(self) -> None:
        self.stop()
        self.wait_until_stopped()

    def wait_until_stopped(self) -> None:
        self.worker.join()

    def wait_job(self, job: str) -> dict[str, str]:
        while task_id := self.ids.get(job):
            meta = app.backend.get_task_meta(task_id)
            if meta["status"] in celery.states.READY_STATES:
                field = {"SUCCESS": "result", "FAILURE": "failure"}.get(meta["status"])
                return {field: str(meta["result"])} if field else {}
            bell.nap()
        return {}

    def advance(self, seconds: float) -> None:
        clock.seconds += seconds
        bell.ring()


if __name__ == "__main__":
    logging.disable()
    import_module("celery.app.trace").setup_worker_optimizations(app)  # As `celery worker` does.
    backend: Any = app.backend.__class__
    backend.store_result = bell.ringing(backend.store_result)
    serve(Celery)
