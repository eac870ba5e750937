"""The threads on which a worker's handlers run."""

import queue
import threading
from collections.abc import Callable


class ThreadPool:
    """Runs tasks in order of arrival. A thread that ends one task begins the next, so short tasks wake nobody."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._count = 0
        self.run: Callable[[Callable[[], None]], None] = self._tasks.put

    def grow_to(self, count: int) -> None:
        while self._count < count:
            threading.Thread(target=self._serve, name="queue-slot", daemon=True).start()
            self._count += 1

    def release_threads(self) -> None:
        """Let every thread end, after the tasks given so far."""
        for _ in range(self._count):
            self._tasks.put(None)
        self._count = 0

    def _serve(self) -> None:
        while task := self._tasks.get():
            task()
            del task  # Or an idle thread would keep its last job alive.
