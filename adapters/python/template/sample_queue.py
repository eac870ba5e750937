"""A stand-in for your queue. Delete this file once the adapter imports yours."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress


class SampleQueue:
    def __init__(self, handler: Callable[[str], object], concurrency: int) -> None:
        self.waiting: deque[str] = deque()
        self.running = 0
        self._handler = handler
        self._paused = self._shut = False
        self._changed = threading.Condition()
        for _ in range(concurrency):
            threading.Thread(target=self._work, daemon=True).start()

    def put(self, payload: str) -> None:
        with self._changed:
            self.waiting.append(payload)
            self._changed.notify_all()

    def pause(self) -> None:
        with self._changed:
            self._paused = True

    def resume(self) -> None:
        with self._changed:
            self._paused = False
            self._changed.notify_all()

    def join(self) -> None:
        """Block until nothing is waiting or running."""
        with self._changed:
            self._changed.wait_for(lambda: self._shut or not (self.waiting or self.running))

    def shut_down(self) -> None:
        with self._changed:
            self._shut = True
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._shut or (self.waiting and not self._paused))
                if self._shut:
                    return
                payload = self.waiting.popleft()
                self.running += 1
            with suppress(Exception):
                self._handler(payload)
            with self._changed:
                self.running -= 1
                self._changed.notify_all()
