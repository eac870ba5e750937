"""The reference queue in memory. `python -m queuespec.adapters.reference [batched|pool]` serves it."""

import logging
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from .. import impl
from ..conformance.kit import Adapter, JobFailed, Refused, serve, settle_threads
from ..impl.status import OnStop

Fields = dict[str, Any]

HOUR = 3600
RAISED_FOR: dict[str, Callable[[str], BaseException]] = {
    "error": RuntimeError,
    "panic": SystemExit,
    "skip_retry": impl.SkipRetry,
    "revoke": impl.Revoke,
}


@contextmanager
def _refusals(error: str | None = None) -> Generator[None]:
    """Turn the queue's refusal into the protocol's error."""
    try:
        yield
    except impl.Refused as refusal:
        raise Refused(error or refusal.reason) from None


def _on_worker(call: str) -> Callable[..., None]:
    def op(self: Reference, worker: int = 0) -> None:
        with _refusals():
            getattr(self.workers[worker], call)()

    return op


def _on_job(call: str) -> Callable[..., None]:
    def op(self: Reference, job: str) -> None:
        with _refusals():
            getattr(self.jobs[job], call)()

    return op


class Reference(Adapter):
    """To plant a fault, override an op, or set `worker_class` or `store_class` to a subclass."""

    name = "reference"
    profile = "reference"
    panic = skip_retry = revoke = results = parallel = True
    retry_delay = lease = HOUR

    worker_class = impl.Worker
    store_class = impl.MemoryStore
    prefetch = 1
    on_stop: OnStop = "keep"
    wait_for_room = 0

    def reset(
        self,
        concurrency: int,
        auto_run: bool = True,
        capacity: int | None = None,
        queues: Sequence[Fields] = ({"name": "default"},),
        strategy: impl.Strategy = "rank",
        workers: int = 1,
    ) -> None:
        logging.getLogger(impl.__name__).setLevel(logging.ERROR)  # Here handlers fail on purpose.
        self.clock = impl.ManualClock()
        self.store = self.open_store()
        self.topic = impl.Topic(self.store, capacity=capacity)
        self.jobs: dict[str, impl.Job] = {}
        self.parents = [impl.Context() for _ in range(workers)]
        self._settings: Fields = {"concurrency": concurrency, "strategy": strategy, "prefetch": self.prefetch}
        self._ranks = {queue["name"]: queue.get("rank") for queue in queues}
        self._subscribed: set[int] = set()
        self.queues = {name: impl.Queue(self.store, name, capacity=capacity) for name in self._ranks}
        self.workers = [self._new_worker(index, auto_run) for index in range(workers)]

    def open_store(self) -> impl.Store[Any]:
        return self.store_class(clock=self.clock, lease=HOUR)

    def close(self) -> None:
        for worker in self.workers:
            worker.crash()
        self.store.close()

    def add(
        self,
        job: str,
        queue: str | None = None,
        delay: float = 0,
        absolute: bool = False,
        max_retry: int = 0,
        retention: float = 0,
        timeout: float | None = None,
        priority: int = 0,
        key: str | None = None,
    ) -> None:
        with _refusals("refused"):
            self.jobs[job] = self._queue(queue).add(
                job,
                delay=None if absolute else delay,
                at=self.clock.now() + delay if absolute else None,
                max_retry=max_retry,
                retry_delay=self.retry_delay,
                retention=retention,
                timeout=timeout,
                priority=priority,
                key=key,
                max_recoveries=self.max_recoveries,
                wait_for_room=self.wait_for_room,
            )

    start = _on_worker("start")
    pause = _on_worker("pause")
    resume = _on_worker("resume")
    stop = _on_worker("stop")
    restart = _on_worker("restart")
    wait = _on_worker("wait")
    wait_until_idle = _on_worker("wait_until_idle")
    wait_until_paused = _on_worker("wait_until_paused")
    wait_until_stopped = _on_worker("wait_until_stopped")
    wait_and_pause = _on_worker("wait_and_pause")
    pause_and_wait = _on_worker("pause_and_wait")
    wait_and_stop = _on_worker("wait_and_stop")
    stop_and_wait = _on_worker("stop_and_wait")
    cancel = _on_job("cancel")
    run_now = _on_job("run_now")
    archive = _on_job("archive")
    delete = _on_job("delete")
    settle = settle_threads

    def tune(self, concurrency: int, worker: int = 0) -> None:
        with _refusals():
            self.workers[worker].tune(concurrency)

    def cancel_context(self, worker: int = 0) -> None:
        self.parents[worker].cancel()

    def wait_job(self, job: str) -> Fields:
        try:
            return {"result": self.jobs[job].result()}
        except impl.JobFailed as failure:
            return {"failure": str(failure)}
        except impl.JobCancelled:
            return {}

    def purge(self, queue: str | None = None) -> None:
        with self.store.lock:
            for name in [queue] if queue else self.queues:
                self.queues[name].purge()

    def close_queue(self, queue: str | None = None) -> None:
        self._queue(queue).close()

    def subscribe(self, worker: int = 0) -> None:
        self.workers[worker].subscribe(self.topic, str(worker))
        self._subscribed.add(worker)

    def unsubscribe(self, worker: int = 0) -> None:
        self.workers[worker].unsubscribe(self.topic)
        self._subscribed.remove(worker)

    def publish(self, job: str) -> None:
        with _refusals("refused"):
            self.topic.publish(f"{job}@")

    def close_topic(self) -> None:
        self.topic.close()

    def advance(self, seconds: float) -> None:
        with self.store.lock:
            self.clock.advance(seconds)

    def crash(self) -> None:
        with self.store.lock:
            self.workers[0].crash()
            self.parents[0] = impl.Context()
            self.workers[0] = self._new_worker(0, auto_run=True)
            if 0 in self._subscribed:
                self.subscribe(0)

    def observe(self, worker: int = 0) -> Fields:
        observed = self.workers[worker]
        return {
            "status": observed.status,
            "pending": observed.pending,
            "processing": observed.processing,
            "context": "cancelled" if observed.context.cancelled else "live",
            "jobs": {name: job.state for name, job in self.jobs.copy().items()},
            "lengths": {name: queue.length for name, queue in self.queues.items()},
            **vars(observed.counters),
        }

    def _queue(self, name: str | None) -> impl.Queue:
        return self.queues[name or next(iter(self.queues))]

    def _new_worker(self, index: int, auto_run: bool) -> impl.Worker:
        handler = partial(self._run, index)
        worker = self.worker_class(
            handler,
            auto_run=auto_run,
            store=self.store,
            context=self.parents[index],
            on_stop=self.on_stop,
            finish_at_exit=False,  # A check's handlers block until they are told to end.
            **self._settings,
        )
        for name, rank in self._ranks.items() if index == 0 else ():
            worker.bind_queue(name, rank=rank)
        return worker

    def _run(self, worker: int, payload: str) -> str:
        """A topic's payload ends in @, and each subscriber completes the name."""
        try:
            return self.handle(f"{payload}{worker}" if payload.endswith("@") else payload)
        except JobFailed as failure:
            raise RAISED_FOR[failure.outcome](str(failure)) from None


class Batched(Reference):
    name = "reference-batched"
    choices = {"prefetch": "on"}  # noqa: RUF012
    prefetch = 32


class Pool(Reference):
    """The reference with its opt-in features, and with its default back-off."""

    name = "reference-pool"
    choices = {  # noqa: RUF012
        "backlog_at_stop": "drained",
        "backlog_at_context_end": "drained",
        "start_after_stop": "refused",
        "add_after_stop": "refused",
        "add_when_full": "blocks",
        "cancel_when_active": "signals",
        "retry_after_cancel": "no",
        "cancel_after_crash": "kept",
        "crashed_job": "to_back",
    }
    blocking = ("add",)
    retry_delay = None
    backoffs = tuple((n**4 + 15, n**4 + 15 + 29 * (n + 1)) for n in range(8))
    max_recoveries = 1
    on_stop = "drain"
    wait_for_room = HOUR
    reset_fields = ("capacity", "queues", "strategy")
    subscribe = unsubscribe = publish = close_topic = None  # pyright: ignore[reportAssignmentType]

    def cancel(self, job: str) -> None:
        with _refusals():
            self.jobs[job].cancel(running=True)

    def handle(self, job: str) -> str:
        """A job can be cancelled just before its handler begins, so the start must be reported first."""
        opened = threading.Event()
        gate = self.kit.gates.enter(job, opened.set)
        impl.job_context().on_cancel(partial(self.report_cancelled, job))
        opened.wait()
        return gate.result()


if __name__ == "__main__":
    serve({"": Reference, "batched": Batched, "pool": Pool}["".join(sys.argv[1:])])
