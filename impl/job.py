"""A job and its states.

scheduled ──▶ pending ──▶ active ──▶ completed ──▶ deleted
                 ▲          ├──────────────────────▶ deleted    (success, no retention)
               retry ◀──────┤
                            └──────▶ archived                   (no retries left)
"""

import random
import traceback
from contextlib import suppress
from typing import Any, Literal

from .context import Context
from .deadlocks import waiting_for
from .errors import EncodingError, JobCancelled, JobFailed, LeaseExpired, Refused, ResultExpired, Revoke, SkipRetry
from .options import Options
lazy from .store import Store

State = Literal["scheduled", "pending", "active", "retry", "archived", "completed", "deleted"]
Move = Literal["cancel", "interrupt", "run_now", "archive", "delete"]

JobId = int | str
"""A number in memory, and a string on Redis."""

Outcome = tuple[Any, BaseException | None]
"""How an attempt ended: the handler's result, and its error if it raised one."""

LEASE_LOST: Outcome = None, LeaseExpired("its worker died")

CLOSED: set[State] = {"completed", "archived", "deleted"}

# fmt: off
MOVES: dict[Move, tuple[tuple[State, ...], State]] = {
    #               allowed in                                                          leads to
    "cancel":    (("scheduled", "retry", "pending"),                                    "deleted"),
    "interrupt": (("scheduled", "retry", "pending", "active"),                          "deleted"),
    "run_now":   (("scheduled", "retry",                      "archived", "completed"), "pending"),
    "archive":   (("scheduled", "retry", "pending",                       "completed"), "archived"),
    "delete":    (("scheduled", "retry", "pending",           "archived", "completed"), "deleted"),
}
# fmt: on

WHEN_DUE: dict[State, State] = {"scheduled": "pending", "retry": "pending", "completed": "deleted"}


class Job:
    """A handle on one job. `Queue.add` makes it."""

    retried = 0
    """How many retries the job had used when this process last saw it."""

    recovered = 0
    """How often it has gone back to its queue after a lost lease."""

    _context: Context | None = None

    def __init__(self, store: Store[Any], id: JobId, queue: str, payload: Any, options: Options) -> None:
        self._store = store
        self.id = id
        self.queue = queue
        self.payload = payload
        self.options = options

    def __repr__(self) -> str:
        return f"<Job {self.id} of queue {self.queue!r}>"

    @property
    def state(self) -> State:
        with self._store.lock:
            return self._store.state(self)

    def wait(self, timeout: float | None = None) -> None:
        """Block until the job is completed, archived or deleted. Raises `JobLost` if the store has lost it."""
        with waiting_for(self, timeout), suppress(ResultExpired, EncodingError):  # Both say that the job is closed.
            self._store.wait_for_outcome(self, timeout)

    def result(self, timeout: float | None = None) -> Any:
        """`wait`, then return what the handler returned, or raise `JobFailed` or `JobCancelled`."""
        with waiting_for(self, timeout):
            outcome = self._store.wait_for_outcome(self, timeout)
        if outcome is None:
            raise JobCancelled(f"job {self.id} was cancelled, archived or deleted by a call")
        result, error = outcome
        if is_failure(error):
            raise JobFailed(f"job {self.id} failed: {describe(error)}") from error
        return result

    def cancel(self, *, running: bool = False) -> None:
        """Delete a job that is waiting to run. With `running`, an active job is told to stop, and is not retried."""
        if state := self._try_move("interrupt" if running else "cancel"):
            raise Refused("cancel", "job_active" if state == "active" else "job_closed")

    def run_now(self) -> None:
        """Put the job at the back of its queue. It gets no fresh retries."""
        self._move_or_refuse("run_now")

    def archive(self) -> None:
        self._move_or_refuse("archive")

    def delete(self) -> None:
        self._move_or_refuse("delete")

    def attempt_context(self) -> Context:
        """The running attempt's context, made only if somebody asks for it. The caller holds the store's lock."""
        self._context = self._context or Context()
        return self._context

    def end_attempt(self) -> None:
        self._context = None

    def next_state(self, error: BaseException | None) -> tuple[State, float]:
        """Where an attempt that ended with this error sends the job, and for how long if that state has a timer."""
        options = self.options
        if error is None:
            return ("completed", options.retention) if options.retention else ("deleted", 0)
        if isinstance(error, Revoke):
            return "deleted", 0
        if error is LEASE_LOST[1] and options.max_recoveries is not None:
            return "pending" if self.recovered < options.max_recoveries else "archived", 0
        if isinstance(error, SkipRetry) or self.retried >= options.max_retry:
            return "archived", 0
        return "retry", _back_off(self.retried) if options.retry_delay is None else options.retry_delay

    def _move_or_refuse(self, move: Move) -> None:
        if state := self._try_move(move):
            raise Refused(move, "not_found" if state == "deleted" else "wrong_state")

    def _try_move(self, move: Move) -> State | None:
        """Make the move, or return the state that forbids it."""
        allowed, target = MOVES[move]
        with self._store.lock:
            state = self._store.move(self, allowed, target)
        return None if state in allowed else state


def is_failure(error: BaseException | None) -> bool:
    return error is not None and not isinstance(error, Revoke)


def describe(error: BaseException | None) -> str:
    return str(error) if isinstance(error, JobFailed) else "".join(traceback.format_exception_only(error)).strip()


def _back_off(retried: int) -> float:
    return retried**4 + 15 + random.randrange(30) * (retried + 1)
