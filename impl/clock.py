"""Time and timers: the real ones, and a clock that a test moves by hand."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__package__)


class Timer:
    __slots__ = ("callback", "rang")

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback: Callable[[], None] | None = callback
        self.rang = False


class Clock:
    """The real clock. Its one thread sleeps until the next timer is due, and lives only while there is one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._timers: list[tuple[int, int, Timer]] = []
        self._order = itertools.count()
        self._cancelled = 0
        self._awake = False

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def call_later(self, delay: float, callback: Callable[[], None]) -> Timer:
        timer = Timer(callback)
        with self._changed:
            heapq.heappush(self._timers, (self._nanoseconds() + round(delay * 1e9), next(self._order), timer))
            if self._timers[0][2] is timer:
                self._wake()
        return timer

    def cancel(self, timer: Timer) -> None:
        """A timer that has begun to ring cannot be held back: its callback must allow for that."""
        with self._changed:
            if timer.rang or timer.callback is None:
                return
            timer.callback = None
            self._cancelled += 1
            if self._cancelled * 2 > len(self._timers):  # Sweeping only then makes each cancel O(1) on average.
                self._timers = [entry for entry in self._timers if entry[2].callback]
                heapq.heapify(self._timers)
                self._cancelled = 0
                self._changed.notify()

    def _nanoseconds(self) -> int:
        return time.monotonic_ns()

    def _wake(self) -> None:
        if self._awake:
            self._changed.notify()
        else:
            self._awake = True
            threading.Thread(target=self._keep_time, name="queue-clock", daemon=True).start()

    def _keep_time(self) -> None:
        while True:
            self._ring()
            with self._changed:
                if not self._timers:
                    self._awake = False
                    return
                self._changed.wait((self._timers[0][0] - self._nanoseconds()) / 1e9)

    def _ring(self) -> None:
        while callback := self._next_due():
            try:
                callback()
            except Exception:
                log.exception("a timer failed")

    def _next_due(self) -> Callable[[], None] | None:
        with self._changed:
            while self._timers and self._timers[0][0] <= self._nanoseconds():
                timer = heapq.heappop(self._timers)[2]
                if callback := timer.callback:
                    timer.callback, timer.rang = None, True
                    return callback
                self._cancelled -= 1
        return None


class ManualClock(Clock):
    """A clock that stands still until `advance` moves it."""

    def __init__(self, start: float = 0) -> None:
        super().__init__()
        self._start = start
        self._elapsed = 0

    def now(self) -> float:
        return self._start + self._elapsed / 1e9

    def advance(self, seconds: float) -> None:
        """Jump forward, then ring every timer that is due, the earliest first."""
        with self._changed:
            self._elapsed += round(seconds * 1e9)
        self._ring()

    def _nanoseconds(self) -> int:
        return self._elapsed

    def _wake(self) -> None:
        if self._timers[0][0] <= self._elapsed:  # Only a timer of no delay has to ring without an `advance`.
            threading.Thread(target=self._ring, name="queue-clock", daemon=True).start()
