"""Ready-made `settle` ops, for queues that live in this process and do not poll."""

import gc
import queue
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .adapter import Adapter

_CONDITION_WAIT = threading.Condition.wait.__code__
_THREAD_JOIN = threading.Thread.join.__code__
_NATIVE_SIMPLE_QUEUE = queue.SimpleQueue
_inspecting = threading.Lock()


async def settle_tasks(adapter: Adapter) -> None:
    """`settle` for a queue made of asyncio tasks: return once the loop has no callback left to run.

    It cannot see work that waits on a socket, a thread or a `sleep`.
    """
    import asyncio

    loop: Any = asyncio.get_running_loop()
    while loop._ready:
        await asyncio.sleep(0)


def settle_threads(adapter: Adapter) -> None:
    """`settle` for a queue made of threads: return once each waits for a notification that has not been sent.

    It watches the threads started since `reset`, and those of open calls. They must wait in `Thread.join` or on a
    `threading.Condition`, as `Event`, `Semaphore`, `Future` and the `queue` module do. A wait with a timeout counts
    too, so a queue that finds its work by polling must not use this.
    """

    def at_rest() -> bool:
        # One look is not atomic. If a second finds every thread in the very same wait, all were at rest in between.
        with _collector_held():
            waits = _waits(adapter)
            return waits is not None and waits == _waits(adapter)

    adapter.until(at_rest, "every thread of the queue to wait on a Condition, as settle_threads needs")


@contextmanager
def visible_waits(adapter: Adapter) -> Generator[None]:
    """While a queue that may use `settle_threads` exists, give it the `SimpleQueue` that is written in Python.

    A thread that waits in the native one, as those of `ThreadPoolExecutor` do, looks just like a thread at work.
    """
    if getattr(type(adapter), "settle", None) is None:
        yield
        return
    module: Any = queue
    module.SimpleQueue = module._PySimpleQueue
    try:
        yield
    finally:
        module.SimpleQueue = _NATIVE_SIMPLE_QUEUE


@contextmanager
def _collector_held() -> Generator[None]:
    """In Python 3.11 a collection can let a thread leave a frame while that frame is read, which corrupts memory."""
    with _inspecting:
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


def _waits(adapter: Adapter) -> dict[threading.Thread, object] | None:
    """What each thread of the queue is waiting for, or None if any can still move."""
    younger = {*threading.enumerate()} - adapter.kit.strangers
    threads = {thread for thread in younger if not thread.name.startswith("queuespec-")} | adapter.kit.callers
    threads.discard(threading.current_thread())  # An op may settle before it returns.
    frames = sys._current_frames()  # pyright: ignore[reportPrivateUsage]
    waits: dict[threading.Thread, object] = {}
    for thread in threads:
        frame = frames.get(thread.ident or 0)
        wait = frame and (_unsent_notification(frame) or _joined_thread(frame, threads))
        if not wait:
            return None
        waits[thread] = wait
    return waits


def _unsent_notification(frame: FrameType) -> object:
    """The lock that `Condition.wait` made for this one wait, unless `notify` has taken it off the condition's list."""
    if frame.f_code is not _CONDITION_WAIT:
        return None
    names = frame.f_locals
    waiter = names.get("waiter")
    return waiter if waiter and waiter in names["self"]._waiters else None


def _joined_thread(frame: FrameType, threads: set[threading.Thread]) -> object:
    for join in (frame, frame.f_back):  # Before Python 3.13, `join` waits one call further down.
        if join and join.f_code is _THREAD_JOIN and join.f_locals.get("self") in threads:
            return join
    return None
