"""A loopback port that can stop listening and start again, and whose connections can be cut."""

import asyncio
import os
import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

HOST = "127.0.0.1"
LARGEST_MESSAGE = 256 * 2**20


class Connection:
    """A client's connection, with the one that was opened to the store for it."""

    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self._writers = [writer]
        self.is_cut = False

    async def dial(self, port: int) -> tuple[StreamReader, StreamWriter]:
        reader, writer = await asyncio.open_connection(HOST, port, limit=LARGEST_MESSAGE)
        self._writers.append(writer)
        if self.is_cut:
            self.cut()
        return reader, writer

    def send(self, writer: StreamWriter, data: bytes) -> None:
        if not writer.is_closing():
            writer.write(data)

    async def is_from_this_user(self) -> bool:
        """Only Linux can tell. Its tables are read twice, as a reading skips lines when other sockets close."""
        ports = (self.writer.get_extra_info(end)[1] for end in ("peername", "sockname"))
        owner = re.compile(r":{:04X} \w+:{:04X} 01 \S+ \S+ \S+ +(\d+)".format(*ports))
        for table in filter(Path.exists, map(Path, ("/proc/net/tcp", "/proc/net/tcp6") * 2)):
            if found := owner.search(await asyncio.to_thread(table.read_text)):
                return int(found[1]) == os.getuid()
        return False

    def cut(self) -> None:
        self.is_cut = True
        for writer in self._writers:
            writer.close()


class Listener:
    def __init__(self, serve: Callable[[Connection], Awaitable[None]], on_error: Callable[[Exception], None]) -> None:
        self._serve, self._on_error = serve, on_error
        self._reservation = _bound(0)  # It never listens. It keeps the port ours while connections are refused.
        self.port: int = self._reservation.getsockname()[1]
        self._server: socket.socket | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self.connections: dict[Connection, asyncio.Task[object] | None] = {}

    async def listen(self) -> None:
        """Not with `asyncio.Server`, which leaves a client hanging if it is closed just as that one connects."""
        if not self._server and self._reservation.fileno() >= 0:
            self._server = server = _bound(self.port)
            server.setblocking(False)
            server.listen()
            asyncio.get_running_loop().add_reader(server, self._accept, server)

    def cut(self) -> None:
        for connection in self.connections:
            connection.cut()

    def refuse(self) -> None:
        if self._server:
            asyncio.get_running_loop().remove_reader(self._server)
            self._server.close()
            self._server = None
        self.cut()

    def close(self) -> None:
        self.refuse()
        self._reservation.close()
        for task in filter(None, self.connections.values()):
            task.cancel()

    def _accept(self, server: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            self._tasks.add(task := asyncio.create_task(self._attend(server.accept()[0])))
            task.add_done_callback(self._tasks.discard)

    async def _attend(self, client: socket.socket) -> None:
        connection = Connection(*await asyncio.open_connection(sock=client))
        self.connections[connection] = asyncio.current_task()
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                if self._server:
                    await self._serve(connection)
        except Exception as error:
            self._on_error(error)
        finally:
            connection.cut()
            del self.connections[connection]


async def until_one_ends(*directions: Awaitable[None]) -> None:
    tasks = [asyncio.ensure_future(direction) for direction in directions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
    for task in done:
        task.result()


def _bound(port: int) -> socket.socket:
    bound = socket.socket(proto=socket.IPPROTO_TCP)  # asyncio sets TCP_NODELAY only if this is named.
    if port:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    bound.bind((HOST, port))
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)  # Set earlier, it could be given a port that is shared.
    return bound
