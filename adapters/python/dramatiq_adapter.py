"""Dramatiq: its own threaded `Worker`, on the Redis broker."""

import logging
import queue
from importlib import import_module
from typing import Any, ClassVar

from ...conformance.kit import Adapter, JobFailed, serve, settle_threads
from .polling import Bell, NappingTime
from .store import PREFIX, client, remove_own_keys

dramatiq: Any = import_module("dramatiq")
brokers: Any = import_module("dramatiq.brokers.redis")
results: Any = import_module("dramatiq.results")
backends: Any = import_module("dramatiq.results.backends")

FIRST_BACKOFF = 7.5 if dramatiq.__version__.startswith("1.") else 15
"""The shortest default back-off. Jitter makes it up to twice as long."""

bell = Bell()


class Permanent(Exception):
    """A failure that the actor is declared to throw, and so is not retried."""


class WorkQueue(queue.PriorityQueue[Any]):
    """The worker's queue of fetched messages. Its threads time out of `get` to see whether they must pause or stop."""

    def put(self, item: object, block: bool = True, timeout: float | None = None) -> None:
        bell.ringing(super().put)(item)

    def get(self, block: bool = True, timeout: float | None = None) -> object:
        try:
            return super().get(block=False)
        except queue.Empty:
            if block:
                bell.nap()
            raise


class Ringer(dramatiq.Middleware):
    after_enqueue = after_ack = after_nack = bell.ring


class Dramatiq(Adapter):
    name = "dramatiq"
    results = True
    skip_retry = True
    backoffs: ClassVar = [[FIRST_BACKOFF * 2**retry, 2 * FIRST_BACKOFF * 2**retry] for retry in range(5)]
    undefined: ClassVar = {"pause_and_wait": ["stopping", "stopped"], "resume": ["pausing", "stopping", "stopped"]}
    parallel = True
    settle = settle_threads

    def reset(self, concurrency: int) -> None:
        self.now = 0.0
        dramatiq.common.time = lambda: self.now
        self.backend = backends.RedisBackend(client=client)
        self.backend.build_message_key = _result_key
        # Maintenance would take a jump of the clock for the death of this worker.
        self.broker = brokers.RedisBroker(client=client, namespace=PREFIX, maintenance_chance=0)
        self.broker.add_middleware(Ringer())  # It rings last, as "after" hooks run in reverse order.
        self.broker.add_middleware(results.Results(backend=self.backend))
        self.actor = dramatiq.actor(
            self._run, actor_name="run", broker=self.broker, throws=Permanent, store_results=True
        )
        self.messages: dict[str, Any] = {}
        self.worker = dramatiq.Worker(self.broker, worker_threads=concurrency)
        self.worker.work_queue = WorkQueue()
        self.worker.start()
        for thread in (*self.worker.workers, *self.worker.consumers.values()):
            for signal in ("pause", "resume", "stop"):
                setattr(thread, signal, bell.ringing(getattr(thread, signal)))
        self.settle()  # A thread that has yet to run would forget that it was stopped.

    def close(self) -> None:
        self.stop_and_wait()
        remove_own_keys()
        self.messages.clear()
        bell.ring()

    def add(self, job: str, delay: float = 0, max_retry: int = 0) -> None:
        milliseconds = round(delay * 1000) or None
        self.messages[job] = self.actor.send_with_options(args=(job,), delay=milliseconds, max_retries=max_retry)

    def pause_and_wait(self) -> None:
        self.worker.pause()

    def resume(self) -> None:
        self.worker.resume()

    def stop_and_wait(self) -> None:
        self.worker.stop(timeout=10**12)  # The default would run out at the first `advance`.

    def wait_until_idle(self) -> None:
        self.broker.join(self.actor.queue_name)

    def wait_job(self, job: str) -> dict[str, str]:
        while message := self.messages.get(job):
            try:
                return {"result": message.get_result(backend=self.backend)}
            except results.ResultFailure as failure:
                return {"failure": str(failure)}
            except results.ResultMissing:
                bell.nap()
        return {}

    def advance(self, seconds: float) -> None:
        self.now += seconds
        bell.ring()

    def _run(self, job: str) -> str:
        try:
            return self.handle(job)
        except JobFailed as failure:
            if failure.outcome == "skip_retry":
                raise Permanent(failure) from None
            raise


def _result_key(message: Any) -> str:
    """Dramatiq's own key is a hash, which would not show that it is ours to remove."""
    return f"{PREFIX}:result:{message.message_id}"


if __name__ == "__main__":
    logging.disable()
    dramatiq.worker.time = brokers.time = NappingTime(bell.nap)
    dramatiq.worker.CONSUMER_RESTART_DELAY_SECS = 0
    serve(Dramatiq)
