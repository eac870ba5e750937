"""A blocked call."""

import math
import threading
import time
from typing import Any

from .deadlocks import refuse_to_block_event_loop

SIGNAL_CHECK_INTERVAL = 0.25


class Wait:
    """The thread that changes the store ends the wait, under the store's lock. So the waiter has nothing to recheck."""

    def __init__(self) -> None:
        self._over = threading.Event()
        self._value: Any = None
        self._error: Exception | None = None

    def end(self, value: Any = None, error: Exception | None = None) -> None:
        """Only the first call counts."""
        if not self._over.is_set():
            self._value, self._error = value, error
            self._over.set()

    def block(self, timeout: float | None) -> Any:
        if timeout is None and not self._over.is_set():
            refuse_to_block_event_loop()
        if not self._sleep(timeout):
            raise TimeoutError(f"still waiting after {timeout} s")
        if self._error:
            raise self._error
        return self._value

    def _sleep(self, timeout: float | None) -> bool:
        """Only the main thread runs signal handlers, and a signal that another thread receives does not wake it."""
        if threading.current_thread() is not threading.main_thread():
            return self._over.wait(timeout)
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > SIGNAL_CHECK_INTERVAL:
            if self._over.wait(SIGNAL_CHECK_INTERVAL):
                return True
        return self._over.wait(left)
