"""A signal that asks handlers to finish early. It interrupts nothing."""

import logging
import threading
from collections.abc import Callable

from .lifecycle import fork_safe

log = logging.getLogger(__package__)


class Context:
    def __init__(self) -> None:
        self._lock = fork_safe(threading.Lock())
        self._cancelled = threading.Event()
        self._callbacks: list[Callable[[], None]] = []

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        """Sleep until cancelled or for `timeout`, and return `cancelled`."""
        return self._cancelled.wait(timeout)

    def cancel(self) -> None:
        with self._lock:
            self._cancelled.set()
            callbacks, self._callbacks = self._callbacks, []
        for callback in callbacks:
            try:
                callback()
            except Exception:  # The other callbacks, and the stop that cancelled this context, must still happen.
                log.exception("a callback of a cancelled context failed")

    def on_cancel(self, callback: Callable[[], None]) -> None:
        """Call `callback` when the context is cancelled, or now if it has been."""
        with self._lock:
            if not self.cancelled:
                self._callbacks.append(callback)
                return
        callback()
