"""The threads on which a worker's handlers run."""

import logging
import queue
import threading
from collections.abc import Callable

log = logging.getLogger(__package__)


class ThreadPool:
    """Runs tasks in order of arrival. A thread that ends one task begins the next, so short tasks wake nobody."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.size = 0
        self.run: Callable[[Callable[[], None]], None] = self._tasks.put

    def grow_to(self, size: int) -> None:
        """Raises `RuntimeError` if the system refuses a thread."""
        while self.size < size:
            threading.Thread(target=self._serve, name="queue-slot", daemon=True).start()
            self.size += 1

    def release_threads(self) -> None:
        """Let every thread end, after the tasks given so far."""
        for _ in range(self.size):
            self._tasks.put(None)
        self.size = 0

    def _serve(self) -> None:
        while task := self._tasks.get():
            try:
                task()
            except BaseException:
                log.exception("a worker's thread met an unexpected error")
            del task  # Or an idle thread would keep its last job alive.
