"""Huey: its own threaded `Consumer`, on Redis."""

import logging
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any, ClassVar

import redis

from ...conformance.kit import Adapter, JobFailed, serve, settle_threads
from .polling import Bell
from .store import PREFIX, client, remove_own_keys

huey: Any = import_module("huey")
consumer: Any = import_module("huey.consumer")

bell = Bell()


class NappingRedis(redis.Redis):
    """A blocking pop that finds nothing naps, and then times out."""

    def brpop(self, keys: Any, timeout: Any = 0) -> Any:
        item = client.rpop(keys)
        return (keys, item) if item else bell.nap()

    def bzpopmin(self, keys: Any, timeout: Any = 0) -> Any:
        items = client.zpopmin(keys)
        return (keys, *items[0]) if items else bell.nap()


class Consumer(consumer.Consumer):
    def _set_signal_handlers(self) -> None:
        """Only the main thread may."""


class Huey(Adapter):
    name = "huey"
    results = True
    skip_retry = True
    backoffs = [[0, 0]] * 5
    choices: ClassVar = {"wait_job_on_retry": "may_return"}
    undefined: ClassVar = {"wait_job": ["cancel", "purge"]}  # A task that never runs gets no result.
    parallel = True
    settle = settle_threads

    def reset(self, concurrency: int, priority: bool = False) -> None:
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        huey.api.utcnow = huey.utils.utcnow = lambda: self.now.replace(tzinfo=None)
        kind = huey.PriorityRedisHuey if priority else huey.RedisHuey
        self.huey = kind(PREFIX, connection_pool=client.connection_pool)
        self.huey.storage.conn = NappingRedis(connection_pool=client.connection_pool)
        for change in ("enqueue", "add_to_schedule", "put_data"):
            setattr(self.huey.storage, change, bell.ringing(getattr(self.huey.storage, change)))
        self.task = self.huey.task(name="run")(self._run)
        self.handles: dict[str, Any] = {}
        self.consumer = Consumer(self.huey, workers=concurrency)
        self.consumer.stop_flag.wait = bell.nap
        self.consumer.stop_flag.set = bell.ringing(self.consumer.stop_flag.set)
        self.consumer.start()

    def close(self) -> None:
        self.handles.clear()
        self.stop_and_wait()
        remove_own_keys()

    def add(self, job: str, delay: float = 0, absolute: bool = False, max_retry: int = 0, priority: int = 0) -> None:
        options: dict[str, Any] = {"retries": max_retry, "priority": -priority}  # In Huey the higher number goes first.
        if absolute:  # In local time with no zone, as `datetime.now()` gives it.
            options["eta"] = datetime.fromtimestamp((self.now + timedelta(seconds=delay)).timestamp())
        else:
            options["delay"] = delay
        self.handles[job] = self.task(job, **{name: value for name, value in options.items() if value})

    def stop_and_wait(self) -> None:
        self.consumer.stop(graceful=True)

    def cancel(self, job: str) -> None:
        self.handles[job].revoke()

    def purge(self) -> None:
        self.huey.storage.flush_schedule()
        self.huey.storage.flush_queue()

    def wait_job(self, job: str) -> dict[str, str]:
        while handle := self.handles.get(job):
            try:
                if (result := self.huey.result(handle.id, preserve=True)) is not None:
                    return {"result": result}
            except huey.exceptions.TaskException as failure:
                return {"failure": str(failure)}
            bell.nap()
        return {}

    def advance(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)
        bell.ring()

    def _run(self, job: str) -> str:
        try:
            return self.handle(job)
        except JobFailed as failure:
            if failure.outcome == "skip_retry":
                raise huey.CancelExecution(str(failure), retry=False) from None
            raise


if __name__ == "__main__":
    logging.disable()
    serve(Huey)
