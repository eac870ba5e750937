"""Time and timers: the real ones, and a clock that a test moves by hand."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

log = logging.getLogger(__package__)

Timer = int
"""A due time in nanoseconds, above a serial number. As plain numbers, timers sort fast and take little room."""

_SERIAL_BITS = 48

_Call = tuple[Callable[..., None], tuple[Any, ...]]


class Clock:
    """The real clock. Its one thread sleeps until the next timer is due, and lives only while there is one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._calls: dict[Timer, _Call] = {}
        self._heap: list[Timer] = []
        self._serials = itertools.count(1)
        self._has_thread = False

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def call_later(self, delay: float, callback: Callable[..., None], *arguments: object) -> Timer:
        with self._lock:
            timer = (self._nanoseconds() + round(delay * 1e9)) << _SERIAL_BITS | next(self._serials)
            self._calls[timer] = callback, arguments
            heapq.heappush(self._heap, timer)
            if self._heap[0] == timer:
                self._wake()
        return timer

    def is_set(self, timer: Timer) -> bool:
        """False once the timer is cancelled or has begun to ring."""
        return timer in self._calls

    def cancel(self, timer: Timer) -> None:
        """A timer that has begun to ring cannot be held back: its callback must allow for that."""
        with self._lock:
            self._calls.pop(timer, None)
            if len(self._heap) > 2 * len(self._calls):  # Sweeping only then keeps a cancel cheap on average.
                self._heap = [*self._calls]
                heapq.heapify(self._heap)
                self._changed.notify()

    def _nanoseconds(self) -> int:
        return time.monotonic_ns()

    def _seconds_to_first(self) -> float:
        return ((self._heap[0] >> _SERIAL_BITS) - self._nanoseconds()) / 1e9

    def _wake(self) -> None:
        if self._has_thread:
            self._changed.notify()
        else:
            self._has_thread = True
            threading.Thread(target=self._run_timers, name="queue-clock", daemon=True).start()

    def _run_timers(self) -> None:
        while True:
            self._fire_due()
            with self._lock:
                if not self._heap:
                    self._has_thread = False
                    return
                self._changed.wait(self._seconds_to_first())

    def _fire_due(self) -> None:
        while call := self._next_due():
            callback, arguments = call
            try:
                callback(*arguments)
            except Exception:
                log.exception("a timer failed")

    def _next_due(self) -> _Call | None:
        with self._lock:
            while self._heap and self._seconds_to_first() <= 0:
                if call := self._calls.pop(heapq.heappop(self._heap), None):
                    return call
            if not self._calls:
                self._calls.clear()  # This frees the table, which removing its entries does not.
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
        with self._lock:
            self._elapsed += round(seconds * 1e9)
        self._fire_due()

    def _nanoseconds(self) -> int:
        return self._elapsed

    def _wake(self) -> None:
        if self._seconds_to_first() <= 0:  # Only a timer of no delay has to ring without an `advance`.
            threading.Thread(target=self._fire_due, name="queue-clock", daemon=True).start()
