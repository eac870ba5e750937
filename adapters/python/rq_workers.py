"""RQ's workers and its scheduler, each on a thread."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from .polling import Bell, NappingTime
from .rq_keys import rq
from .store import PREFIX, client

RUN = f"{__name__}.run"
"""The function that every job names."""

bell = Bell()


def run(name: str) -> str:
    return Workers.current.handler(name)


class Queue(rq.Queue):
    @classmethod
    def dequeue_any(cls, queues: Any, timeout: Any, **options: Any) -> Any:
        """Block until there is a job, as RQ's blocking pop does."""
        while not Workers.current.ended:
            if taken := rq.Queue.dequeue_any(queues, None, **options):
                return taken
            bell.nap()
        return None


class Worker(rq.SimpleWorker):
    """A worker without what needs the main thread (signals) or listens for ever (remote commands)."""

    queue_class = Queue

    def death_penalty_class(self, *_: object, **__: object) -> nullcontext[None]:
        return nullcontext()

    def execute_job(self, job: Any, queue: Any) -> None:
        bell.ringing(rq.SimpleWorker.execute_job)(self, job, queue)

    def _skip(self, *_: object, **__: object) -> None: ...

    _install_signal_handlers = subscribe = unsubscribe = _skip
    heartbeat = register_death = run_maintenance_tasks = _skip  # They matter only once a worker has crashed.


_suspension_loop: Any = import_module(Worker.check_for_suspension.__module__)
_suspension_loop.time = NappingTime(bell.nap)


class Workers:
    """The threads that serve some queues, the first queue first. There is one set at a time."""

    current: Workers

    def __init__(self, queues: list[Any], size: int, handler: Callable[[str], str]) -> None:
        Workers.current = self
        self.handler = handler
        self.ended = False
        self._queues = queues
        workers: list[Any] = [Worker(queues, name=f"{PREFIX}-{slot}", connection=client) for slot in range(size)]
        self._threads = [_start(loop) for loop in (self._schedule, *(worker.work for worker in workers))]

    def end(self) -> None:
        self.ended = True
        bell.ringing(rq.suspension.resume)(client)
        for thread in self._threads:
            thread.join()

    def _schedule(self) -> None:
        scheduler = rq.scheduler.RQScheduler(self._queues, connection=client)
        scheduler._connection = client
        scheduler.acquire_locks()
        while not self.ended:
            if due := self._due():
                scheduler.enqueue_scheduled_jobs()
                if self._due() != due:  # Some releases leave a deleted job due for ever.
                    bell.ring()
            bell.nap()

    def _due(self) -> list[str]:
        return [job for queue in self._queues for job in queue.scheduled_job_registry.get_jobs_to_schedule()]


def _start(loop: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread
