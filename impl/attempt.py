"""One attempt at a job: calling the handler, and giving up on it after its timeout."""

import logging
import queue
import threading
from collections.abc import Callable
from typing import Any

from .clock import Clock
from .errors import Revoke
from .job import Job, Outcome

Handler = Callable[[Any], object]

log = logging.getLogger(__package__)


def attempt(handler: Handler, job: Job) -> Outcome:
    try:
        return handler(job.payload), None
    except Revoke as revoke:
        return revoke.result, revoke
    except BaseException as error:  # Even SystemExit, Python's nearest thing to a panic, fails only the job.
        log.warning("job %s of queue %r failed", job.id, job.queue, exc_info=error)
        return None, error


def with_timeout(clock: Clock, timeout: float) -> Callable[[Handler, Job], Outcome]:
    """An `attempt` that fails `timeout` seconds from now.

    A thread cannot be interrupted, so the handler gets one of its own. It may run on, and its outcome is ignored.
    """
    outcomes = queue.Queue[Outcome]()
    timer = clock.call_later(timeout, outcomes.put, (None, TimeoutError(f"still running after {timeout} s")))

    def race(handler: Handler, job: Job) -> Outcome:
        threading.Thread(target=lambda: outcomes.put(attempt(handler, job)), name="queue-timed", daemon=True).start()
        first = outcomes.get()
        clock.cancel(timer)
        return first

    return race
