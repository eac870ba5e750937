"""What a trial needs of its store, whichever kind it is."""

import asyncio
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
    stack = ExitStack()
    starting = asyncio.ensure_future(asyncio.to_thread(stack.enter_context, server))
    try:
        yield await asyncio.shield(starting)
    finally:
        await asyncio.wait([starting])
        await asyncio.to_thread(stack.close)
