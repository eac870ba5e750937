"""Huey: its own threaded `Consumer`, on Redis."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from importlib import import_module
from typing import Any

from ...conformance.kit import Adapter, JobFailed, Refused, serve, settle_threads
from .polling import Bell
from .store import PREFIX, client, remove_own_keys
from .turn import Turn

huey: Any = import_module("huey")
consumer: Any = import_module("huey.consumer")

HOUR = 3600

bell, turn = Bell(), Turn()


def nap(_seconds: float) -> None:
    with turn.given_up():
        bell.nap()


class Consumer(consumer.Consumer):
    def _create_process(self, process: Any, name: str) -> Any:
        loop: Callable[[], None] = process.loop

        def loop_in_turn() -> None:
            with turn:
                if not self.stop_flag.is_set():
                    loop()

        process.loop = loop_in_turn
        return consumer.Consumer._create_process(self, process, name)

    def _set_signal_handlers(self) -> None:
        """Only the main thread may."""


class Huey(Adapter):
    name = "huey"
    results = True
    skip_retry = True
    retry_delay = HOUR
    parallel = True
    settle = settle_threads

    def reset(self, concurrency: int, priority: bool = False) -> None:
        self.stopping = threading.Semaphore()  # Before Python 3.13, two joins of one thread can trip each other.
        self.now = datetime(2030, 1, 1)
        huey.api.utcnow = huey.utils.utcnow = lambda: self.now
        self.huey = (huey.PriorityRedisHuey if priority else huey.RedisHuey)(
            PREFIX, connection_pool=client.connection_pool, blocking=False, store_intermediate_errors=False
        )
        for change in ("enqueue", "add_to_schedule", "put_data"):
            setattr(self.huey.storage, change, bell.ringing(getattr(self.huey.storage, change)))
        self.task = self.huey.task(name="run", retries=5, retry_delay=HOUR)(self._run)
        self.handles: dict[str, Any] = {}
        self.running: set[str] = set()
        self.consumer = Consumer(self.huey, workers=concurrency, periodic=False)
        self.consumer.stop_flag.wait = nap
        self.consumer.stop_flag.set = bell.ringing(self.consumer.stop_flag.set)
        self.consumer.start()

    def close(self) -> None:
        self.handles.clear()
        self.stop_and_wait()
        remove_own_keys()

    def add(self, job: str, delay: float = 0, max_retry: int = 0, priority: int | None = None) -> None:
        options = {"retries": max_retry, "priority": priority and -priority}  # In Huey the higher number goes first.
        self.handles[job] = self.task.schedule((job,), delay=delay, **options) if delay else self.task(job, **options)

    def stop_and_wait(self) -> None:
        with self.stopping:
            self.consumer.stop(graceful=True)

    def cancel(self, job: str) -> None:
        with turn:
            if job in self.running:
                raise Refused("job_active")
            if self._ending(job) is not None:
                raise Refused("job_closed")
            self.handles[job].revoke(revoke_once=False)

    def wait_job(self, job: str) -> dict[str, str]:
        while (ending := self._ending(job)) is None:
            bell.nap()
        return ending

    def advance(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)
        bell.ring()

    def _ending(self, job: str) -> dict[str, str] | None:
        """How the job ended, or None if it has not. A revoked task never gets a result."""
        handle = self.handles.get(job)
        if handle is None or handle.is_revoked():
            return {}
        try:
            result = handle.get(preserve=True)
        except huey.exceptions.TaskException as failure:
            return {"failure": str(failure)}
        return None if result is None else {"result": result}

    def _run(self, job: str) -> str:
        self.running.add(job)
        try:
            with turn.given_up():
                return self.handle(job)
        except JobFailed as failure:
            if failure.outcome == "skip_retry":
                raise huey.CancelExecution(str(failure), retry=False) from None
            raise
        finally:
            self.running.discard(job)


if __name__ == "__main__":
    logging.disable()
    serve(Huey)
