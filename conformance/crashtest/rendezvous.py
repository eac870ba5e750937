"""Bringing the polls of two workers into step. A hold is short, and would seldom meet a poll by chance."""

import asyncio

_MOST_MISSES = 2


class Rendezvous:
    def __init__(self) -> None:
        self._misses = 0
        self._waiting: tuple[object, asyncio.Event] | None = None

    async def meet(self, worker: object, seconds: float) -> None:
        """Wait until another worker comes too, or for so long. Where a lock keeps the others away, it soon gives up."""
        if self._waiting and self._waiting[0] is not worker:
            self.release()
        elif not self._waiting and self._misses < _MOST_MISSES:
            self._waiting = mine = worker, asyncio.Event()
            try:
                async with asyncio.timeout(seconds):
                    await mine[1].wait()
            except TimeoutError:
                self._misses += 1
            finally:
                if self._waiting is mine:
                    self._waiting = None

    def release(self) -> None:
        if self._waiting:
            self._waiting[1].set()
            self._waiting = None
