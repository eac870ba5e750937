"""An adapter's lines on their way out, in the order in which they were said.

Waking the checker costs more than a call, so the lines up to a return that it must wait for anyway go out together.
"""

import threading
from collections import deque
from collections.abc import Callable

from .gates import Emit, Line

LONGEST_HOLD = 0.05
"""In seconds. Even if an op hangs, what was said before it is written."""


class Outbox:
    def __init__(self, write: Emit, written: Callable[[], None]) -> None:
        self._write, self._written = write, written
        self._lines: deque[Line] = deque()
        self._awaited: int | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._flush_now_and_then, name="queuespec-outbox", daemon=True).start()

    def hold_until(self, call: int) -> None:
        self._awaited = call

    def hold(self, line: Line) -> None:
        """Give a line its place without writing it, since a write lets other threads run."""
        self._lines.append(line)

    def send(self, line: Line) -> None:
        self._lines.append(line)
        if self._awaited == line.get("id", -1):
            self._awaited = None
        if self._awaited is None:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            while self._lines:
                self._write(self._lines.popleft())
            self._written()

    def close(self) -> None:
        self._closed.set()
        self.flush()

    def _flush_now_and_then(self) -> None:
        while not self._closed.wait(LONGEST_HOLD):
            self.flush()
