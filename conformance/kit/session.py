"""Serving calls to one adapter class, in the order in which they come."""

import threading
from collections.abc import Callable, Iterable
from itertools import islice
from queue import SimpleQueue
from typing import Protocol

from .adapter import Adapter, Bookkeeping
from .description import Description
from .gates import Emit, Gates, Line
from .outbox import Outbox
from .replies import raised
from .threaded import ThreadedRunner

CLOSING_TIME = 5.0
"""How many seconds `Session.close` gives the adapter to discard its queue."""


class Runner(Protocol):
    """Where ops run: on threads, or on an event loop. Each writes the returns of the calls that it is given."""

    def run(self, adapter: Adapter | None, calls: list[Line]) -> None:
        """Start one call, or several that race. Those that may block are not waited for."""

    def chain(self, adapter: Adapter | None, first: Line, second: Line) -> None:
        """Start one call, and another the moment that it returns, with no turn for the queue in between."""

    def complete(self, adapter: Adapter, call: Line) -> None:
        """Run one call to its end."""

    def discard(self, adapter: Adapter) -> None: ...

    def close(self) -> None: ...


class Session:
    """One conversation with an adapter. `emit` is given each return and event, from any thread.

    `flush` is called after each run of them.
    """

    def __init__(self, adapter_class: type[Adapter], emit: Emit, flush: Callable[[], None] = lambda: None) -> None:
        self._class = adapter_class
        self._outbox = Outbox(emit, flush)
        self._adapter: Adapter | None = None
        self._runner = _runner_for(Description(adapter_class), self._outbox)
        self._inbox: SimpleQueue[Line | None] = SimpleQueue()
        self._dispatcher = threading.Thread(target=self._dispatch, name="queuespec-dispatch", daemon=True)
        self._dispatcher.start()

    def submit(self, calls: Iterable[Line]) -> None:
        """Hand over calls. This never blocks."""
        for call in calls:
            if call["op"] in ("settle", "observe"):
                self._outbox.hold_until(call["id"])
            self._inbox.put(call)

    def close(self) -> None:
        """Serve the calls handed over so far, then discard the queue."""
        self._inbox.put(None)
        self._dispatcher.join(CLOSING_TIME)
        if adapter := self._adapter:  # An op is stuck, perhaps behind a held handler.
            adapter.kit.gates.release()
        self._outbox.close()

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
        self._runner.complete(adapter, call)

    def _discard(self) -> None:
        adapter, self._adapter = self._adapter, None
        if adapter:
            adapter.kit.gates.release()
            self._runner.discard(adapter)


def _runner_for(description: Description, outbox: Outbox) -> Runner:
    if not description.is_async:
        return ThreadedRunner(description, outbox)
    from .looped import LoopRunner  # asyncio is slow to import.

    return LoopRunner(description, outbox.send)
