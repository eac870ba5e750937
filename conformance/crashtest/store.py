"""What a trial needs of its store, whichever kind it is."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, asynccontextmanager
from typing import Protocol
from urllib.parse import urlsplit

from .listener import Connection
from .requests import Request
from .trial import Side

Intercept = Callable[[Connection, Request, Side], Awaitable[None]]
"""Called before a request goes to the store, and before its reply goes back. It may wait, or cut the connection."""


class Store(Protocol):
    """One trial's store."""

    url: str
    is_set_up: bool

    async def proxy(self, connection: Connection, intercept: Intercept) -> None:
        """Carry one client's connection."""

    async def may_hold(self, job: str) -> bool:
        """False only if nothing in the store names the job."""
        ...

    async def expire_locks(self) -> list[str]:
        """End at once the locks that would end by themselves, and name them."""
        ...

    async def restart(self) -> None:
        """Forget what a restart would, apart from the connections."""


class Stores(Protocol):
    memory_per_connection: int

    def empty_store(self) -> AbstractAsyncContextManager[Store]: ...


def with_port(url: str, port: int) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=f"{parts.netloc.rpartition(':')[0]}:{port}").geturl()


@asynccontextmanager
async def in_thread(server: AbstractContextManager[str]) -> AsyncGenerator[str]:
    """Start and stop a server without holding up the other trials."""
    stack, started = ExitStack(), threading.Event()

    def start() -> str:
        try:
            return stack.enter_context(server)
        finally:
            started.set()

    def stop() -> None:
        started.wait()
        stack.close()

    # Shielded, both run even if this task is cancelled twice. The loop waits for its threads before it closes.
    loop = asyncio.get_running_loop()
    try:
        yield await asyncio.shield(loop.run_in_executor(None, start))
    finally:
        await asyncio.shield(loop.run_in_executor(None, stop))
