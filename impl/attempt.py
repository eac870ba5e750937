"""One attempt at a job: calling the handler, and giving up on it after its timeout."""

import contextvars
import inspect
import logging
import queue
import threading
from collections.abc import Callable
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from .clock import Clock
from .context import Context
from .deadlocks import calling_handler
from .errors import Revoke
from .job import Job, Outcome
lazy from .event_loop import run_to_completion

Handler = Callable[[Any], object]
Attempt = Callable[[Handler, Job], Outcome]

log = logging.getLogger(__package__)

_timed_context = contextvars.ContextVar[Context | None]("timed_context", default=None)
"""A handler that has timed out runs on, so it keeps its own context while its job's next attempt gets another."""


def job_context() -> Context:
    """In a handler: a context that is cancelled when this attempt's job is cancelled, or when the attempt times out."""
    if not (caller := calling_handler.get()):
        raise RuntimeError("job_context works only inside a handler")
    slots, job = caller
    with slots.store.lock:
        return _timed_context.get() or job.attempt_context()


def check_handler(handler: object) -> None:
    if not callable(handler):
        raise TypeError(f"the handler must be a function of one payload, not {handler!r}")
    if inspect.isgeneratorfunction(handler) or inspect.isasyncgenfunction(handler):
        raise TypeError(f"the handler must not use yield, or its body would never run: {handler!r}")


def attempt(handler: Handler, job: Job) -> Outcome:
    try:
        result = handler(job.payload)
        return None if result is None else _resolve(result), None
    except Revoke as revoke:
        return revoke.result, revoke
    except BaseException as error:  # Even SystemExit fails only the job.
        log.warning("job %s of queue %r failed", job.id, job.queue, exc_info=error)
        return None, error


def with_timeout(clock: Clock, timeout: float) -> Attempt:
    """An `attempt` that fails `timeout` seconds from now.

    A thread cannot be interrupted, so the handler gets one of its own. It is told to stop, and its outcome is ignored.
    """
    outcomes = queue.Queue[Outcome]()
    too_late: Outcome = None, TimeoutError(f"still running after {timeout} s")
    timer = clock.call_later(timeout, outcomes.put, too_late)

    def timed_attempt(handler: Handler, job: Job) -> Outcome:
        def run() -> None:
            _timed_context.set(signal)
            outcomes.put(attempt(handler, job))

        signal, context = job_context(), contextvars.copy_context()
        try:
            threading.Thread(target=context.run, args=(run,), name="queue-timed", daemon=True).start()
        except RuntimeError as error:
            log.warning("job %s has no thread of its own, so a timeout will not free its slot: %s", job.id, error)
            context.run(run)
        first = outcomes.get()
        clock.cancel(timer)
        if first is too_late:
            signal.cancel()
        return first

    return timed_attempt


def _resolve(result: object) -> object:
    """A coroutine or a generator is work that has not been done yet, so it is not a result."""
    if inspect.isawaitable(result):
        result = run_to_completion(result)
    if isinstance(result, GeneratorType | AsyncGeneratorType):
        raise TypeError("the handler returned a generator, whose body has not run: iterate over it in the handler")
    return result
