"""Time and timers: the real ones, and a clock that a test moves by hand."""

import heapq
import itertools
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from .lifecycle import fork_safe, on_fork

log = logging.getLogger(__package__)

Timer = int
"""The due time in nanoseconds (high bits) and a serial number (low bits). Plain numbers sort fast and are small."""

_SERIAL_BITS = 48

_Call = tuple[Callable[..., None], tuple[Any, ...]]


class Clock:
    """The real clock. Its one thread sleeps until the next timer is due, and lives only while there is one."""

    def __init__(self) -> None:
        self._lock = fork_safe(threading.Lock())
        self._changed = threading.Condition(self._lock)
        self._calls: dict[Timer, _Call] = {}
        self._heap: list[Timer] = []
        self._serials = itertools.count(1)
        self._has_thread = False
        on_fork(self, Clock._after_fork)

    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def call_later(self, delay: float, callback: Callable[..., None], *arguments: object) -> Timer:
        """Raises `RuntimeError`, and sets no timer, if the clock's thread cannot start."""
        with self._lock:
            timer = (self._nanoseconds() + round(delay * 1e9)) << _SERIAL_BITS | next(self._serials)
            if not self._heap or timer < self._heap[0]:
                self._wake(delay)
            self._calls[timer] = callback, arguments
            heapq.heappush(self._heap, timer)
        return timer

    def is_set(self, timer: Timer) -> bool:
        """False once the timer is cancelled or has begun to fire."""
        return timer in self._calls

    def cancel(self, timer: Timer) -> None:
        """A timer that has begun to fire cannot be cancelled, so its callback must check that it is still wanted."""
        with self._lock:
            self._calls.pop(timer, None)
            if len(self._heap) > 2 * len(self._calls):  # Rebuilding only then keeps a cancel cheap on average.
                self._heap = [*self._calls]
                heapq.heapify(self._heap)
                self._changed.notify()

    def _nanoseconds(self) -> int:
        return time.monotonic_ns()

    def _seconds_to_first(self) -> float:
        return ((self._heap[0] >> _SERIAL_BITS) - self._nanoseconds()) / 1e9

    def _wake(self, delay: float) -> None:
        """A timer with this delay is about to be set, and will be the first to fire."""
        if self._has_thread:
            self._changed.notify()
        else:
            threading.Thread(target=self._run_timers, name="queue-clock", daemon=True).start()
            self._has_thread = True

    def _after_fork(self) -> None:
        with self._lock:
            self._changed = threading.Condition(self._lock)
            self._has_thread = False
            if self._calls:
                self._wake(self._seconds_to_first())
            else:
                self._heap.clear()

    def _run_timers(self) -> None:
        while True:
            self._fire_due()
            with self._lock:
                if not self._calls:
                    self._heap.clear()
                    self._has_thread = False
                    return
                self._changed.wait(self._seconds_to_first())

    def _fire_due(self) -> None:
        while call := self._next_due():
            callback, arguments = call
            try:
                callback(*arguments)
            except BaseException:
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
        """Jump forward, then fire every timer that is due, the earliest first."""
        with self._lock:
            self._elapsed += round(seconds * 1e9)
        self._fire_due()

    def _nanoseconds(self) -> int:
        return self._elapsed

    def _wake(self, delay: float) -> None:
        if delay < 1e-9:  # Only a timer with no delay has to fire without an `advance`.
            threading.Thread(target=self._fire_due, name="queue-clock", daemon=True).start()
