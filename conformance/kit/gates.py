"""Holding each attempt of a job until the checker says how it ends."""

import threading
from collections.abc import Callable
from typing import Any

Line = dict[str, Any]
Emit = Callable[[Line], None]


class JobFailed(Exception):
    """Raised in a handler whose attempt the checker ends with any outcome but `ok`. Its text is the value."""

    def __init__(self, value: str, outcome: str = "error") -> None:
        super().__init__(value)
        self.outcome = outcome


class Gate:
    """One attempt's gate. `wake` lets its handler go on, from any thread."""

    def __init__(self, wake: Callable[[], object]) -> None:
        self.wake = wake
        self.outcome = "ok"
        self.value = ""

    def result(self) -> str:
        if self.outcome != "ok":
            raise JobFailed(self.value, self.outcome)
        return self.value


class Gates:
    """The gates of one instance of a queue."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._lock = threading.Lock()
        self._newest: dict[str, Gate] = {}
        self._shut: set[Gate] = set()
        self._cancelled_early: set[str] = set()
        self.released = False

    def enter(self, job: str, wake: Callable[[], object]) -> Gate:
        """Begin an attempt. Once the gates are released it is not reported, and succeeds at once."""
        gate = Gate(wake)
        with self._lock:
            if self.released:
                wake()
            else:
                self._emit({"event": "started", "job": job})
                self._newest[job] = gate
                self._shut.add(gate)
                if job in self._cancelled_early:
                    self._cancelled_early.remove(job)
                    self._emit({"event": "cancelled", "job": job})
        return gate

    def finish(self, job: str, outcome: str = "ok", value: str = "") -> None:
        with self._lock:
            if job not in self._newest:
                raise LookupError(f"no handler of job {job} has started")
            gate = self._newest[job]
            if gate in self._shut:
                self._shut.remove(gate)
                gate.outcome, gate.value = outcome, value
                gate.wake()

    def report_cancelled(self, job: str) -> None:
        with self._lock:
            if self._newest.get(job) in self._shut:
                self._emit({"event": "cancelled", "job": job})
            elif job not in self._newest:  # Its handler has begun, but has not reported that yet.
                self._cancelled_early.add(job)

    def release(self) -> None:
        with self._lock:
            self.released = True
            while self._shut:
                self._shut.pop().wake()
