"""Serving calls to one adapter class, in the order in which they come."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from itertools import islice
from queue import SimpleQueue
from typing import Protocol

from .adapter import Adapter, Bookkeeping
from .description import Description
from .gates import Emit, Gates, Line
from .outbox import Outbox
from .replies import described, raised
from .stacks import stacks
from .threaded import ThreadedRunner
lazy from .looped import LoopRunner

CLOSING_TIME = 5.0
"""How many seconds `Session.close` gives the adapter to discard its queue."""
STUCK_AFTER = 2.0
"""Seconds without an answer after which the adapter's stacks are worth showing."""


class Runner(Protocol):
    """Where ops run: on threads, or on an event loop. Each writes the returns of the calls that it is given."""

    def run(self, adapter: Adapter | None, calls: list[Line]) -> None:
        """Start one call, or several that race. Those that may block are not waited for."""

    def chain(self, adapter: Adapter | None, first: Line, second: Line) -> None:
        """Start one call, and another the moment that it returns, with no turn for the queue in between."""

    def complete(self, adapter: Adapter, call: Line) -> bool:
        """Run one call to its end, and say whether it succeeded."""
        ...

    def discard(self, adapter: Adapter) -> None: ...

    def tasks(self) -> Iterable[object]:
        """The asyncio tasks that ops and the queue run as."""
        ...

    def close(self) -> None: ...


class Session:
    """One conversation with an adapter. `emit` is given each return and event, from any thread.

    `flush` is called after each run of them.
    """

    def __init__(self, adapter_class: type[Adapter], emit: Emit, flush: Callable[[], None] = lambda: None) -> None:
        self._class = adapter_class
        self._emit = emit
        self._strangers = set(threading.enumerate())
        self._awaited: dict[int, float] = {}
        """When each open call that cannot block was made."""
        self._description = Description(adapter_class)
        self._outbox = Outbox(self._write, flush)
        self._adapter: Adapter | None = None
        self._is_half_made = False
        self._runner = _runner_for(self._description, self._outbox)
        self._inbox: SimpleQueue[Line | None] = SimpleQueue()
        self._dispatcher = threading.Thread(target=self._dispatch, name="queuespec-dispatch", daemon=True)
        self._dispatcher.start()

    def submit(self, calls: Iterable[Line]) -> None:
        """Hand over calls. This never blocks."""
        for call in calls:
            if call["op"] == "reset":
                self._awaited.clear()
            if call["op"] not in self._description.blocking:
                self._awaited[call["id"]] = time.monotonic()
            if call["op"] in ("settle", "observe"):
                self._outbox.hold_until(call["id"])
            self._inbox.put(call)

    def stacks_if_stuck(self) -> str:
        """Where the adapter's threads and tasks are, if a call that cannot block has long had no answer."""
        if time.monotonic() - min(self._awaited.copy().values(), default=time.monotonic()) < STUCK_AFTER:
            return ""
        return stacks([each for each in threading.enumerate() if each not in self._strangers], self._runner.tasks())

    def close(self) -> None:
        """Serve the calls handed over so far, then discard the queue."""
        self._inbox.put(None)
        self._dispatcher.join(CLOSING_TIME)
        if adapter := self._adapter:  # An op is stuck, perhaps behind a held handler.
            adapter.kit.gates.release()
        self._outbox.close()

    def _write(self, line: Line) -> None:
        self._awaited.pop(line.get("id", -1), None)
        self._emit(line)

    def _dispatch(self) -> None:
        calls = iter(self._inbox.get, None)
        for call in calls:
            if call["op"] == "reset":
                self._reset(call)
            elif not call.get("chained"):
                self._runner.run(self._adapter, [call, *islice(calls, call.get("burst", 1) - 1)])
            elif second := next(calls, None):
                self._runner.chain(self._adapter, call, second)
        try:
            self._discard()
        except Exception as error:
            print(f"The adapter failed in close: {described(error)}", file=sys.stderr)
        finally:
            self._runner.close()

    def _reset(self, call: Line) -> None:
        try:
            self._discard()
            kit = Bookkeeping(Gates(self._outbox.send))
            adapter = self._class()
        except Exception as error:
            self._outbox.send(raised(call, error))
            return
        adapter.kit = kit
        self._adapter = adapter
        self._is_half_made = not self._runner.complete(adapter, call)

    def _discard(self) -> None:
        adapter, self._adapter = self._adapter, None
        if adapter:
            adapter.kit.gates.release()
            try:
                self._runner.discard(adapter)
            except Exception:
                if not self._is_half_made:  # Otherwise `close` may well miss what `reset` never made.
                    raise


def _runner_for(description: Description, outbox: Outbox) -> Runner:
    if not description.is_async:
        return ThreadedRunner(description, outbox)

    return LoopRunner(description, outbox.send)
