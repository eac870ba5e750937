"""Bringing the polls of two workers into step. A hold is short, and would seldom meet a poll by chance."""

import asyncio
from contextlib import suppress


class Rendezvous:
    def __init__(self) -> None:
        self._waiting: tuple[object, asyncio.Event] | None = None

    async def meet(self, worker: object, seconds: float) -> None:
        """Wait until another worker comes too, or for so long."""
        if self._waiting and self._waiting[0] is not worker:
            self.release()
        elif not self._waiting:
            self._waiting = mine = worker, asyncio.Event()
            try:
                with suppress(TimeoutError):
                    await asyncio.wait_for(mine[1].wait(), seconds)
            finally:
                if self._waiting is mine:
                    self._waiting = None

    def release(self) -> None:
        if self._waiting:
            self._waiting[1].set()
            self._waiting = None
