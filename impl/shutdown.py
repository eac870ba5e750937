"""What one worker does when the program exits."""

import logging
from collections.abc import Callable
from contextlib import suppress

from .errors import QueueError
lazy from .slots import Slots
lazy from .worker import Worker

SILENT_SECONDS = 5
"""After so long, the worker says why the program has not exited."""

log = logging.getLogger(__package__)


class Shutdown:
    """In memory, finish the running and pending jobs. On Redis pending jobs are safe, so finish only those that run."""

    def __init__(
        self, worker: Worker, slots: Slots, halt: Callable[[], None], wait: Callable[[float | None], None]
    ) -> None:
        self._worker = worker
        self._slots = slots
        self._halt = halt
        self._wait = wait

    def finish(self, is_last_thread: bool) -> int:
        worker = self._worker
        if worker.store.is_shared:
            if not is_last_thread:
                return 0  # The program is still running, and the worker with it.
            self._halt()
        with suppress(QueueError):  # The worker has logged it.
            try:
                self._wait(SILENT_SECONDS)
            except TimeoutError:
                log.warning("waiting for jobs to end before exiting (%d running). Ctrl-C quits", worker.processing)
                self._wait(None)
        with worker.store.lock, suppress(QueueError):
            worker.store.release()
        return worker.counters.completed

    def unfinished(self) -> list[str]:
        slots = self._slots
        with slots.store.lock:
            return [
                f"the program is exiting, and drops these jobs of queue {queue!r}: {left}"
                for queue in (() if slots.store.is_shared else slots.sources.sort_keys)
                if (left := jobs_left(slots, queue))
            ]


def jobs_left(slots: Slots, queue: str) -> str:
    """A count of the queue's jobs that have not ended, such as `2 pending, 1 retry`."""
    counts: dict[str, int] = {state: len(slots.store.jobs(queue, state)) for state in ("pending", "scheduled", "retry")}
    counts["active"] = sum(job.queue == queue for job in slots.running)
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count)
