"""A blocked call."""

import threading
from typing import Any


class Wait:
    """Whoever changes the store decides, under its lock, that a wait is over. The caller only has to wake up."""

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
        if not self._over.wait(timeout):
            raise TimeoutError(f"still waiting after {timeout} s")
        if self._error:
            raise self._error
        return self._value
