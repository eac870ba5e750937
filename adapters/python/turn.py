"""Letting an op look at a job and then act on it, with no worker in between."""

import threading
from collections.abc import Generator
from contextlib import contextmanager


class Turn:
    """Held by a queue's threads except while they nap or run a handler, and by ops that look before they act.

    A library may cancel a job without saying whether it had started. The adapter then has to look first, and no worker
    may take the job between the look and the act.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @contextmanager
    def given_up(self) -> Generator[None]:
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()
