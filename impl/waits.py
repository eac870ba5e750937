"""A blocked call."""

import threading
from typing import Any

from .deadlocks import refuse_to_block_event_loop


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
        if not self._over.wait(timeout):
            raise TimeoutError(f"still waiting after {timeout} s")
        if self._error:
            raise self._error
        return self._value
