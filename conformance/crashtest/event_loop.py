"""Running a crash test's event loop from plain code, within a budget and through Ctrl-C."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ..report import INTERRUPTED


class _InterruptedError(Exception):
    pass


def interruptible[T](callback: Callable[[T], None]) -> Callable[[T], None]:
    """A callback may raise KeyboardInterrupt to end the run. asyncio would then skip all the clean-up."""

    def call(argument: T) -> None:
        try:
            callback(argument)
        except KeyboardInterrupt:
            raise _InterruptedError from None

    return call


def run_to_end(work: Coroutine[Any, Any, None], budget: float | None) -> str:
    """Says why the work was cut short, if it was.

    It runs on a thread of its own, so that Ctrl-C cannot strike between starting a process and taking note of it.
    """
    stop, ended = threading.Event(), threading.Event()
    errors: list[BaseException] = []

    async def until_stopped() -> None:
        task = asyncio.create_task(work)
        while not (task.done() or stop.is_set()):
            await asyncio.wait([task], timeout=0.05)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    def run() -> None:
        try:
            asyncio.run(until_stopped())
        except BaseException as error:
            errors.append(error)
        finally:
            ended.set()

    threading.Thread(target=run, name="queuespec-crashtest", daemon=True).start()
    try:
        reason = (
            "" if ended.wait(budget and min(budget, threading.TIMEOUT_MAX)) else f"the budget of {budget:g} s ran out"
        )
    except KeyboardInterrupt:
        reason = INTERRUPTED
    stop.set()
    ended.wait()
    if errors and not isinstance(errors[0], _InterruptedError):
        raise errors[0]
    return INTERRUPTED if errors else reason
