"""Ready-made `settle` ops, for queues that live in this process and do not poll."""

import queue
import sys
import threading
from collections.abc import Generator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any
lazy import asyncio

from .adapter import Adapter, Bookkeeping, Wait

_CONDITION_WAIT = threading.Condition.wait.__code__
_THREAD_JOIN = threading.Thread.join.__code__
_NATIVE_SIMPLE_QUEUE = queue.SimpleQueue
_frames = sys._current_frames  # pyright: ignore[reportPrivateUsage]


async def settle_tasks(adapter: Adapter) -> None:
    """`settle` for a queue made of asyncio tasks: return once the loop has no callback left to run.

    It cannot see work that waits on a socket, a thread or a `sleep`.
    """
    loop: Any = asyncio.get_running_loop()
    while loop._ready:
        await asyncio.sleep(0)


def settle_threads(adapter: Adapter) -> None:
    """`settle` for a queue made of threads: return once each waits for a notification that has not been sent.

    It watches the threads started since `reset`, and those of open calls. They must wait in `Thread.join` or on a
    `threading.Condition`, as `Event`, `Semaphore`, `Future` and the `queue` module do. A wait with a timeout counts
    too, so a queue that finds its work by polling must not use this.
    """
    what = "every thread of the queue to wait on a Condition, as settle_threads needs"
    adapter.until(partial(_is_at_rest, adapter.kit), what)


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


def _is_at_rest(kit: Bookkeeping) -> bool:
    """One look is not atomic. But if each thread is still in a wait that was seen earlier, all were at rest between."""
    waits = kit.waits
    while True:
        callers = {*kit.callers}  # First, since one may start a thread and then return.
        threads = {*threading.enumerate()} - kit.strangers | callers
        threads.discard(threading.current_thread())  # An op may settle before it returns.
        moved = [thread for thread in threads if not (thread in waits and waits[thread](threads))]
        if not moved:
            return True
        frames = _frames()
        for thread in moved:
            if thread not in callers and thread.name.startswith("queuespec-"):
                kit.strangers.add(thread)
            elif (frame := frames.get(thread.ident or 0)) and (wait := _wait_in(frame, thread)) and wait(threads):
                waits[thread] = wait
            else:
                return False


def _wait_in(frame: FrameType, thread: threading.Thread) -> Wait | None:
    """`Condition.wait` makes a lock for each wait, which stays on the condition's list until `notify`."""
    names = frame.f_locals
    if frame.f_code is _CONDITION_WAIT:
        waiter, waiters = names.get("waiter"), names["self"]._waiters
        return lambda _: waiter in waiters
    if frame.f_code is _THREAD_JOIN:
        return lambda threads: names["self"] in threads and _frames().get(thread.ident or 0) is frame
    return None
