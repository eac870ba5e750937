"""Running the ops of an asyncio queue, each as a task on a loop that the kit owns."""

import asyncio
import inspect
import threading
from collections.abc import Coroutine, Iterable

from .adapter import Adapter
from .description import Description
from .gates import Emit, Line
from .replies import raised, returned

CANCELLING_TIME = 1.0
"""How many seconds the tasks of a discarded queue get to end."""


class LoopRunner:
    def __init__(self, description: Description, emit: Emit) -> None:
        self._description = description
        self._emit = emit
        self._loop = asyncio.SelectorEventLoop()
        self._tasks: set[asyncio.Task[object]] = set()  # The loop itself holds tasks only weakly.
        self._thread = threading.Thread(target=self._loop.run_forever, name="queuespec-loop", daemon=True)
        self._thread.start()

    def run(self, adapter: Adapter | None, calls: list[Line]) -> None:
        self._loop.call_soon_threadsafe(self._start, [self._answer(adapter, call) for call in calls])

    def chain(self, adapter: Adapter | None, first: Line, second: Line) -> None:
        async def both() -> None:
            await self._answer(adapter, first)
            await self._answer(adapter, second)

        self._loop.call_soon_threadsafe(self._start, [both()])

    def complete(self, adapter: Adapter, call: Line) -> bool:
        return self._await(self._answer(adapter, call))

    def tasks(self) -> Iterable[object]:
        return asyncio.all_tasks(self._loop)

    def discard(self, adapter: Adapter) -> None:
        self._await(self._discard(adapter))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _await[T](self, work: Coroutine[None, None, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _start(self, works: Iterable[Coroutine[None, None, object]]) -> None:
        for work in works:
            task = self._loop.create_task(work)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.remove)

    async def _answer(self, adapter: Adapter | None, call: Line) -> bool:
        try:
            line = returned(call, await _value_of(self._description.invoke(adapter, call)))
        except BaseException as error:
            line = raised(call, error)
        if not (adapter and adapter.kit.gates.released):
            self._emit(line)
        return "error" not in line

    async def _discard(self, adapter: Adapter) -> None:
        try:
            await _value_of(adapter.close())
        finally:
            if left := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in left:
                    task.cancel()
                await asyncio.wait(left, timeout=CANCELLING_TIME)


async def _value_of(result: object) -> object:
    """Await what an `async def` gave, but not a task or a future that a plain method happens to return."""
    return await result if inspect.iscoroutine(result) else result
