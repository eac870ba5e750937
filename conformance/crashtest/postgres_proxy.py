"""The proxy for PostgreSQL. A request is one simple query, or the extended-protocol messages up to a Sync.

A trigger on every table raises a notice when a row changes. The proxy takes that notice out of the reply. That tells
whether a request wrote, even from inside a function.
"""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import count
from urllib.parse import urlsplit
from zlib import crc32

from psycopg import AsyncConnection, Error

from ..errors import InputError
from ..stores import private_postgres
from .listener import LARGEST_MESSAGE, Connection, until_one_ends
from .requests import Request, job_in
from .store import Intercept, Store, in_thread

_WROTE = b"queuespec: a row changed"
_WATCH_WRITES = """
CREATE SCHEMA queuespec_proxy;
CREATE FUNCTION queuespec_proxy.note_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE INFO 'queuespec: a row changed'; RETURN NULL; END $$;
CREATE FUNCTION queuespec_proxy.watch_tables() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE unwatched regclass;
BEGIN
  FOR unwatched IN
    SELECT DISTINCT c.oid FROM pg_event_trigger_ddl_commands() d JOIN pg_class c ON c.oid = d.objid
    WHERE d.object_type = 'table' AND c.relkind = 'r' AND c.relpersistence <> 't' AND NOT d.in_extension
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'queuespec_write')
  LOOP
    EXECUTE format('CREATE TRIGGER queuespec_write AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW '
                   'EXECUTE FUNCTION queuespec_proxy.note_write()', unwatched);
  END LOOP;
END $$;
CREATE EVENT TRIGGER queuespec_watch ON ddl_command_end WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO')
EXECUTE FUNCTION queuespec_proxy.watch_tables();
"""
_TEMPLATE = "prepared"
_ENCRYPTION_REQUESTS = (80877103, 80877104)
_EXTENDED = b"PBDEC"
"""The types of the messages that are sent on together with the next one of another type."""
_LITERAL = re.compile(r"'(?:[^']|'')*'|(?<![$\w])\d[\d.]*|(?<=_)[0-9a-f]*\d\w*")
_NAME = re.compile(rb"\s*(?:--|/\*)\s*name: *(\w{1,60})")
"""How sqlc and its like name a statement."""
_LONGEST_LABEL = 60


@asynccontextmanager
async def postgres_stores(set_up: Callable[[Store], Awaitable[None]]) -> AsyncGenerator[PostgresStores]:
    """One server for the run. Each trial gets a copy of the database that `set_up` prepared."""
    async with in_thread(private_postgres()) as url:
        template = PostgresStore(url, _TEMPLATE)
        await _execute(url, f"CREATE DATABASE {_TEMPLATE}")
        await _execute(template.url, _WATCH_WRITES)
        await set_up(template)
        yield PostgresStores(url)


async def _execute(url: str, statement: str) -> None:
    try:
        async with await AsyncConnection.connect(url, autocommit=True) as connection:
            await connection.execute(statement.encode())
    except Error as error:
        raise InputError(f"the private PostgreSQL failed: {error}") from error


class PostgresStores:
    memory_per_connection = 3 * 2**20

    def __init__(self, url: str) -> None:
        self._url, self._numbers = url, count(1)

    @asynccontextmanager
    async def empty_store(self) -> AsyncGenerator[PostgresStore]:
        name = f"trial_{next(self._numbers)}"
        await _execute(self._url, f"CREATE DATABASE {name} TEMPLATE {_TEMPLATE}")
        yield PostgresStore(self._url, name)
        await _execute(self._url, f"DROP DATABASE {name} WITH (FORCE)")


class PostgresStore:
    is_set_up = True

    def __init__(self, server_url: str, database: str) -> None:
        self.url = urlsplit(server_url)._replace(path=f"/{database}").geturl()

    async def proxy(self, connection: Connection, intercept: Intercept) -> None:
        while True:
            header = await connection.reader.readexactly(4)
            startup = await _body(connection.reader, header)
            if int.from_bytes(startup[:4]) not in _ENCRYPTION_REQUESTS:
                break
            connection.send(connection.writer, b"N")
        reader, writer = await connection.dial(urlsplit(self.url).port or 0)
        connection.send(writer, header + startup)
        session = _Session(connection, intercept)
        await until_one_ends(session.pass_requests(writer), session.pass_replies(reader))

    async def may_hold(self, job: str) -> bool:
        """Values may be compressed or printed as hex, so a name that is not found proves nothing."""
        return True

    async def expire_locks(self) -> list[str]:
        """A lock ends with its connection."""
        return []

    async def restart(self) -> None:
        """All that a restart forgets belongs to a connection."""


class _Session:
    def __init__(self, client: Connection, intercept: Intercept) -> None:
        self._client, self._intercept = client, intercept
        self._statements: dict[bytes, bytes] = {}
        self._unanswered: deque[Request | None] = deque([None])
        """One for each ReadyForQuery that is due, beginning with that of the login."""
        self._flushed: Request | None = None
        """A request that was sent with a Flush, and whose Sync is yet to come."""

    async def pass_requests(self, writer: asyncio.StreamWriter) -> None:
        batch, queries = bytearray(), list[bytes]()
        while True:
            kind, body, message = await _message(self._client.reader)
            batch += message
            first, second, *_ = *body.split(b"\0", 2), b""
            if kind == b"P":
                self._statements[first] = second
            elif kind in b"BQ":
                queries.append(first if kind == b"Q" else self._statements.get(second, b""))
            if kind in _EXTENDED:
                continue
            if queries:
                self._flushed = _request(queries, bytes(batch))
                await self._intercept(self._client, self._flushed, "before")
            if kind in b"QSF":
                self._unanswered.append(self._flushed)
                self._flushed = None
            self._client.send(writer, bytes(batch))
            batch, queries = bytearray(), []

    async def pass_replies(self, reader: asyncio.StreamReader) -> None:
        """A reply is kept back until it is whole, unless the client must see a part of it to go on."""
        reply, returned, wrote, uncommitted = bytearray(), "", False, False
        while True:
            kind, body, message = await _message(reader)
            if kind == b"N" and _WROTE in body:
                wrote = True
                continue
            reply += message
            request = self._unanswered[0] if self._unanswered else None
            if kind == b"D":
                returned = returned or job_in(body)
            elif kind == b"E":
                wrote = False
            elif kind == b"C" and body.startswith(b"COMMIT"):
                wrote = wrote or uncommitted
            elif kind == b"Z":
                if self._unanswered:
                    self._unanswered.popleft()
                if request:
                    request.wrote, request.returned = wrote, returned
                    await self._intercept(self._client, request, "after")
                returned, wrote, uncommitted = "", False, body == b"T" and (uncommitted or wrote)
            if kind in b"ZG" or not request:
                self._client.send(self._client.writer, bytes(reply))
                reply.clear()


async def _message(reader: asyncio.StreamReader) -> tuple[bytes, bytes, bytes]:
    """The type, the body and the whole of the next message."""
    header = await reader.readexactly(5)
    body = await _body(reader, header[1:])
    return header[:1], body, header + body


async def _body(reader: asyncio.StreamReader, length: bytes) -> bytes:
    if not 4 <= int.from_bytes(length) <= LARGEST_MESSAGE:
        raise EOFError
    return await reader.readexactly(int.from_bytes(length) - 4)


@lru_cache(maxsize=1024)
def _shape(query: bytes) -> str:
    """A statement without its literals, on one line."""
    return " ".join(_LITERAL.sub("?", query.decode(errors="replace")).split())


def _request(queries: list[bytes], sent: bytes) -> Request:
    text = "; ".join(map(_shape, queries))
    if named := _NAME.match(queries[0]):
        label = named[1].decode()
    else:
        label = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 3]}..."
    return Request(f"SQL {crc32(text.encode()):08x}", label, (), sent)
