"""The event loop on which async handlers run. A process has one, so that they can share clients, pools and locks."""

import asyncio
import inspect
import logging
import os
import threading
from collections.abc import Awaitable
from typing import Any

from .deadlocks import EVENT_LOOP_THREAD
from .job import Outcome
from .lifecycle import fork_safe

log = logging.getLogger(__package__)

_lock = fork_safe(threading.Lock())
_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process ID, because a forked child does not inherit the thread that runs its parent's loop."""


def run_to_completion(awaitable: Awaitable[Any]) -> Any:
    outcome, loop = _outcome(awaitable), _loop()
    result, error = asyncio.run_coroutine_threadsafe(outcome, loop).result() if loop else asyncio.run(outcome)
    if error is not None:
        raise error
    return result


async def _outcome(result: Any) -> Outcome:
    try:
        while inspect.isawaitable(result):  # An async handler may itself return a coroutine.
            result = await result
    except BaseException as error:
        return None, error
    return result, None


def _loop() -> asyncio.AbstractEventLoop | None:
    with _lock:
        if os.getpid() not in _loops:
            loop = asyncio.new_event_loop()
            try:
                threading.Thread(target=_run_forever, args=(loop,), name=EVENT_LOOP_THREAD, daemon=True).start()
            except RuntimeError as error:
                log.warning("the shared event loop has no thread, so this job gets a loop of its own: %s", error)
                loop.close()
                return None
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    """Other handlers need the loop, even if one stops it or its task raises `SystemExit`."""
    while True:
        try:
            loop.run_forever()
        except SystemExit, KeyboardInterrupt:
            log.exception("a task of an async handler tried to end the event loop")
