"""Blocking calls that a handler must not make, because they could never return."""

import threading
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import Deadlock
lazy from .job import Job
lazy from .slots import Slots

EVENT_LOOP_THREAD = "queue-asyncio"

calling_handler: ContextVar[tuple[Slots, Job] | None] = ContextVar("calling_handler", default=None)
"""The attempt that the current code is part of. Its tasks and `asyncio.to_thread` inherit this."""


def refuse_in_own_handler(slots: Slots, call: str) -> None:
    if (caller := calling_handler.get()) and caller[1] in slots.running:
        raise Deadlock(
            f"a handler cannot call {call} on its own worker, which would wait for that handler: "
            "call stop or pause, which do not block"
        )


def refuse_to_block_event_loop() -> None:
    if threading.current_thread().name == EVENT_LOOP_THREAD:
        raise Deadlock("this call would block every async handler: use `await asyncio.to_thread(...)`")


@contextmanager
def waiting_for(awaited: Job, timeout: float | None) -> Generator[None]:
    """Refuse a handler's wait for its own job, or for one that needs a slot when every slot is blocked in this way."""
    if not (caller := calling_handler.get()):
        yield
        return
    slots, job = caller
    with slots.store.lock:
        if job in slots.running and slots.serves(awaited):
            if awaited.id == job.id:
                raise Deadlock("a handler cannot wait for its own job")
            if timeout is None and not job.options.timeout:
                slots.blocked[job] = awaited
                if slots.is_deadlocked():
                    del slots.blocked[job]
                    raise Deadlock(
                        f"job {awaited.id} cannot end, because every slot of its only worker is waiting for a job: "
                        "raise the concurrency, or give that job's queue a worker of its own"
                    )
    try:
        yield
    finally:
        with slots.store.lock:
            slots.blocked.pop(job, None)
