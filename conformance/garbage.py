"""The model's states are many, short-lived and free of cycles, so looking for garbage among them is time lost."""

import gc
from collections.abc import Generator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def seldom_collecting() -> Generator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
