"""An adapter's lines on their way out, in the order in which they were said."""

import threading
from collections import deque

from .gates import Emit, Line


class Outbox:
    def __init__(self, write: Emit) -> None:
        self._write = write
        self._lines: deque[Line] = deque()
        self._lock = threading.Lock()

    def hold(self, line: Line) -> None:
        """Give a line its place without writing it, since a write lets other threads run."""
        self._lines.append(line)

    def send(self, line: Line) -> None:
        self._lines.append(line)
        self.flush()

    def flush(self) -> None:
        with self._lock:
            while self._lines:
                self._write(self._lines.popleft())
