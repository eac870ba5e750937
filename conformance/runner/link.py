"""One running adapter: its greeting, fresh ids and job names, and how long it tends to take."""

import time
from collections import deque
from itertools import count

from ..errors import AdapterError
from ..protocol.wire import ProtocolError, as_hello
from ..report import Line
from .connection import Target, connect

STARTUP_LIMIT = 30.0
"""Seconds in which an adapter must answer `hello`."""
SILENCE_LIMIT = 10.0
"""Seconds in which it must answer `reset`, `settle` and its other own ops, unless it has been that slow all along."""
LONG_DEADLINE = 5.0
"""Seconds of silence that stand in for a `settle`."""
SHORTEST_QUIET = 0.0001
"""Seconds enough for a thread that has been woken to get going. A pipe is listened to for a millisecond at least."""
MOST_STRAY_LINES = 100_000
"""Lines that may come in a row with no bearing on the present instance."""


class Pace:
    """The target's recent latency, from a call to the last thing that it caused."""

    def __init__(self) -> None:
        self._recent = deque([0.005], maxlen=32)
        self._worst = 0.0

    def note(self, seconds: float) -> None:
        self._recent.append(seconds)
        self._worst = max(self._worst, seconds)

    @property
    def quiet(self) -> float:
        """How long to listen where nothing may happen. It proves nothing, but most of what is forbidden comes in it."""
        return min(max(SHORTEST_QUIET, 1.5 * sorted(self._recent)[len(self._recent) * 3 // 4]), 1.0)

    @property
    def suspicion(self) -> float:
        """How long something may take before it is probably never coming."""
        return min(max(0.1, 5 * max(self._recent)), self.deadline)

    @property
    def deadline(self) -> float:
        return max(LONG_DEADLINE, 5 * self._worst)


class Link:
    def __init__(self, target: Target) -> None:
        self.connection = connect(target)
        self.pace = Pace()
        self.ids = count(1)
        self.names = (f"j{number}" for number in count(1))
        self._began = time.monotonic_ns()
        try:
            self.opening = self._greet()
            self.hello, self.choices = as_hello(self.opening[1])
        except ProtocolError as error:
            raise self.broken(f"the adapter's answer to hello is wrong: {error}") from None
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        return (time.monotonic_ns() - self._began) // 1000 / 1e6

    def broken(self, cause: str) -> AdapterError:
        return self.connection.broken(cause)

    def close(self) -> None:
        self.connection.close()

    def _greet(self) -> list[Line]:
        call: Line = {"id": 0, "op": "hello", "protocol": 1}
        self.connection.send([call])
        deadline = time.monotonic() + STARTUP_LIMIT
        for _ in range(MOST_STRAY_LINES):
            line = self.connection.receive(deadline - time.monotonic())
            if line is None:
                advice = "If it did write an answer, it must end each line with a newline and flush stdout."
                raise self.broken(f"the adapter did not answer hello within {STARTUP_LIMIT:g} s. {advice}")
            if "event" not in line:
                if line.get("id") != 0 or "op" in line:
                    raise ProtocolError(f"its first line must be the return of id 0, not {str(line)[:120]}")
                return [call, line]
        raise self.broken(f"the adapter wrote {MOST_STRAY_LINES:,} events and no answer to hello")
