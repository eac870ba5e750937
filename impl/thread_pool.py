"""The threads on which a worker's handlers run."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable

log = logging.getLogger(__package__)


class ThreadPool:
    """Runs tasks in order of arrival. A thread that ends one task begins the next, so short tasks wake nobody."""

    def __init__(self) -> None:
        self._tasks = deque[Callable[[], None]]()
        """Not a `SimpleQueue`, which hands each item to a sleeping thread even if a running one is about to be free."""
        self._wake_ups: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Each makes one thread run the tasks that there are, and says whether it then stays."""
        self.size = 0

    def run(self, task: Callable[[], None]) -> None:
        self._tasks.append(task)
        if self._wake_ups.empty():
            self._wake_ups.put(True)

    def grow_to(self, size: int) -> None:
        """Raises `RuntimeError` if the system refuses a thread."""
        while self.size < size:
            threading.Thread(target=self._serve, name="queue-slot", daemon=True).start()
            self.size += 1

    def release_threads(self) -> None:
        """Let every thread end, after the tasks given so far."""
        for _ in range(self.size):
            self._wake_ups.put(False)
        self.size = 0

    def _serve(self) -> None:
        while self._wake_ups.get():
            self._run_tasks()
        self._run_tasks()

    def _run_tasks(self) -> None:
        while True:
            try:
                task = self._tasks.popleft()
            except IndexError:
                return
            if self._tasks and self._wake_ups.empty():  # This task may block.
                self._wake_ups.put(True)
            try:
                task()
            except BaseException:
                log.exception("a worker's thread met an unexpected error")
