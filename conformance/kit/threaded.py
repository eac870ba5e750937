"""Running the ops of a threaded queue: in line where they cannot block, and on reused threads otherwise."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

from .adapter import Adapter
from .description import Description
from .gates import Emit, Line
from .outbox import Outbox
from .racing import Race
from .replies import raised, returned
from .settling import visible_waits


class Caller(threading.Thread):
    """A thread that makes one call after another on the kit's behalf."""

    def __init__(self) -> None:
        super().__init__(name="queuespec-caller", daemon=True)
        self.work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def run(self) -> None:
        while work := self.work.get():
            work()


class ThreadedRunner:
    def __init__(self, description: Description, outbox: Outbox) -> None:
        self._description = description
        self._outbox = outbox
        self._callers: list[Caller] = []
        self._idle: list[Caller] = []
        self._until_discarded = ExitStack()

    def run(self, adapter: Adapter | None, calls: list[Line]) -> None:
        blocking = self._description.blocking
        if adapter is None or (len(calls) == 1 and calls[0]["op"] not in blocking):
            for call in calls:
                self._answer(adapter, call)
        elif len(calls) == 1:
            self._hand_off(adapter, partial(self._answer, adapter, calls[0]))
        else:
            with Race(len(calls)) as race:
                for call in calls:
                    answer = partial(self._answer, adapter, call)
                    self._hand_off(adapter, *race.enter(answer, may_block=call["op"] in blocking))

    def chain(self, adapter: Adapter | None, first: Line, second: Line) -> None:
        """The first return is held back, since the queue could use the time that writing it takes."""
        blocking = self._description.blocking
        is_held = first["op"] not in blocking

        def both(halfway: Callable[[], None] = lambda: None) -> None:
            self._answer(adapter, first, self._outbox.hold if is_held else None)
            halfway()
            self._answer(adapter, second)

        if adapter is None or blocking.isdisjoint((first["op"], second["op"])):
            both()
        else:
            returned_once = threading.Event()
            self._hand_off(adapter, partial(both, returned_once.set))
            if is_held:
                returned_once.wait()
                self._outbox.flush()

    def complete(self, adapter: Adapter, call: Line) -> bool:
        self._until_discarded.enter_context(visible_waits(adapter))
        return self._answer(adapter, call)

    def tasks(self) -> list[object]:
        return []

    def discard(self, adapter: Adapter) -> None:
        with self._until_discarded:
            adapter.close()

    def close(self) -> None:
        for caller in self._callers:
            caller.work.put(None)

    def _answer(self, adapter: Adapter | None, call: Line, emit: Emit | None = None) -> bool:
        try:
            line = returned(call, self._description.invoke(adapter, call))
        except BaseException as error:
            line = raised(call, error)
        if not (adapter and adapter.kit.gates.released):
            (emit or self._outbox.send)(line)
        return "error" not in line

    def _hand_off(self, adapter: Adapter, work: Callable[[], object], then: Callable[[], None] | None = None) -> None:
        caller = self._idle.pop() if self._idle else self._new_caller()

        def serve() -> None:
            work()
            adapter.kit.callers.remove(caller)
            self._idle.append(caller)
            if then:
                then()

        adapter.kit.callers.add(caller)
        caller.work.put(serve)

    def _new_caller(self) -> Caller:
        caller = Caller()
        self._callers.append(caller)
        caller.start()
        return caller
