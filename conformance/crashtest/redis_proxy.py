"""The proxy for Redis. A request is one command, or a whole transaction.

Each request is sent between two readings of the server's count of changes, in one write, so that the server runs
them back to back. That tells whether it wrote, even for a script. An echoed marker shows where each reply ends, so
replies pass through unparsed, in either version of the protocol.
"""

import asyncio
import re
import secrets
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from hashlib import sha1
from typing import Any
from urllib.parse import urlsplit

import hiredis
from msgspec import ValidationError, convert

from ..stores import private_redis
from .listener import HOST, LARGEST_MESSAGE, Connection, until_one_ends
from .requests import Request, job_in, masked, names
from .store import Intercept, in_thread

Command = list[bytes]

_BLOCKING = frozenset(b"BLPOP BRPOP BRPOPLPUSH BLMOVE BLMPOP BZPOPMIN BZPOPMAX BZMPOP XREAD XREADGROUP".split())
_UNPAIRED = frozenset(b"SUBSCRIBE PSUBSCRIBE SSUBSCRIBE MONITOR QUIT RESET".split())
"""After these, replies no longer pair with requests, so the rest of the connection is passed on as it is."""
_SCRIPTS = frozenset(b"EVAL EVALSHA EVAL_RO EVALSHA_RO".split())
_NOTHING = (b"*-1", b"$-1", b"_", b"-", b"*0", b"%0")
_CHANGES = re.compile(rb"rdb_changes_since_last_save:(\d+)")
_DUMP = b"""
local all = {}
for database = 0, 15 do
  redis.call('SELECT', database)
  for _, key in ipairs(redis.call('KEYS', '*')) do all[#all + 1] = key .. (redis.call('DUMP', key) or '') end
end
return table.concat(all)"""
_EXPIRE_LOCKS = b"""
local locks = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  if redis.call('TYPE', key).ok == 'string' and redis.call('PTTL', key) > 0 and redis.call('STRLEN', key) <= 64 then
    redis.call('DEL', key)
    locks[#locks + 1] = key
  end
end
return table.concat(locks, ' ')"""
_LONGEST_LABEL = 8
_CHUNK = 2**16


def _packed(*commands: Command) -> bytes:
    library: Any = hiredis
    return b"".join(library.pack_command(tuple(command)) for command in commands)


_TOKEN = secrets.token_hex(8).encode()
_MARKER = b"$%d\r\n%s\r\n" % (len(_TOKEN), _TOKEN)
_ECHO = _packed([b"ECHO", _TOKEN])
_COUNT = _packed([b"INFO", b"persistence"]) + _ECHO


class RedisStores:
    """A server for each trial. One starts in a few milliseconds."""

    memory_per_connection = 0

    @asynccontextmanager
    async def empty_store(self) -> AsyncGenerator[RedisStore]:
        async with in_thread(private_redis()) as url:
            yield RedisStore(url)


class RedisStore:
    is_set_up = False

    def __init__(self, url: str) -> None:
        self.url = url
        self._port, self._password = urlsplit(url).port or 0, (urlsplit(url).password or "").encode()

    async def proxy(self, connection: Connection, intercept: Intercept) -> None:
        upstream = await connection.dial(self._port)
        await _Session(connection, *upstream, intercept).run(self._password)

    async def may_hold(self, job: str) -> bool:
        dump = await self._ask([b"CONFIG", b"SET", b"rdbcompression", b"no"], [b"EVAL", _DUMP, b"0"])
        return not dump.startswith(b"+OK\r\n$") or names(dump, job)

    async def expire_locks(self) -> list[str]:
        _, _, keys = (await self._ask([b"EVAL", _EXPIRE_LOCKS, b"0"])).removesuffix(_MARKER).partition(b"\r\n")
        return sorted(map(masked, keys.split()))

    async def restart(self) -> None:
        await self._ask([b"SCRIPT", b"FLUSH"])

    async def _ask(self, *commands: Command) -> bytes:
        reader, writer = await asyncio.open_connection(HOST, self._port, limit=LARGEST_MESSAGE)
        try:
            writer.write(_packed([b"AUTH", self._password], *commands) + _ECHO)
            await reader.readline()
            return await reader.readuntil(_MARKER)
        finally:
            writer.close()


class _Session:
    def __init__(
        self, client: Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, intercept: Intercept
    ) -> None:
        self._client, self._reader, self._writer, self._intercept = client, reader, writer, intercept
        self._commands: deque[Command] = deque()
        self._arrived = asyncio.Event()
        self._client_left = self._blocked = False

    async def run(self, password: bytes) -> None:
        self._client.send(self._writer, _packed([b"AUTH", password]))
        await self._reader.readline()
        await until_one_ends(self._receive(), self._serve(password))

    async def _receive(self) -> None:
        """As in Redis, what a client sent before it left is still run, unless that would block."""
        parser: Any = hiredis.Reader()
        with suppress(OSError, hiredis.ProtocolError, ValidationError):
            while data := await self._client.reader.read(_CHUNK):
                parser.feed(data)
                while command := parser.gets():
                    self._commands.append(convert(command, Command))
                self._arrived.set()
        self._client_left = True
        self._arrived.set()
        if not self._blocked:
            await asyncio.Future()

    async def _next(self) -> Command:
        while not self._commands:
            if self._client_left:
                raise EOFError
            self._arrived.clear()
            await self._arrived.wait()
        return self._commands.popleft()

    async def _serve(self, password: bytes) -> None:
        """A client that takes only the host and the port from the URL is let in if it runs as this user."""
        while password not in (command := await self._next()) and not await self._client.is_from_this_user():
            self._reply(b"-NOAUTH Authentication required. The password is in QUEUESPEC_STORE_URL.\r\n")
        while not _ends_pairing(command):
            commands = [command]
            if command[0].upper() == b"MULTI":  # The proxy queues a transaction itself, to send it whole.
                self._reply(b"+OK\r\n")
                while (command := await self._next())[0].upper() not in (b"EXEC", b"DISCARD"):
                    commands.append(command)
                    self._reply(b"+QUEUED\r\n")
                commands.append(command)
            await self._exchange(commands)
            command = await self._next()
        self._commands.appendleft(command)
        await until_one_ends(self._pass_commands(), self._pass_replies())

    async def _exchange(self, commands: list[Command]) -> None:
        request = _request(commands)
        await self._intercept(self._client, request, "before")
        blocking = self._blocked = commands[0][0].upper() in _BLOCKING
        if self._client.is_cut or (blocking and self._client_left):
            raise EOFError
        self._writer.write(_COUNT + request.sent + _ECHO + _COUNT)
        before, replies, after = [await self._reader.readuntil(_MARKER) for _ in range(3)]
        self._blocked = False
        reply = replies.removesuffix(_MARKER).split(b"\r\n", len(commands) - 1)[-1]
        changed = _CHANGES.findall(before) != _CHANGES.findall(after)
        request.wrote = changed and not (blocking and reply.startswith(_NOTHING))
        request.returned = job_in(reply)
        await self._intercept(self._client, request, "after")
        self._reply(reply)

    async def _pass_commands(self) -> None:
        while True:
            self._client.send(self._writer, _packed(await self._next()))

    async def _pass_replies(self) -> None:
        while data := await self._reader.read(_CHUNK):
            self._reply(data)

    def _reply(self, data: bytes) -> None:
        self._client.send(self._client.writer, data)


def _ends_pairing(command: Command) -> bool:
    return command[0].upper() in _UNPAIRED or b" ".join(command[:2]).upper() in (b"CLIENT REPLY", b"CLIENT TRACKING")


@lru_cache(maxsize=256)
def _digest(script: bytes) -> str:
    return sha1(script, usedforsecurity=False).hexdigest()


def _parts(command: Command) -> tuple[str, Command]:
    """A command's name and arguments. A script has one name, whether its text or its digest is sent."""
    name = command[0].upper()
    if name in _SCRIPTS and len(command) > 2:
        digest = command[1].decode(errors="replace").lower() if b"SHA" in name else _digest(command[1])
        return f"EVAL {digest[:7]}", command[3:]
    return name.decode(errors="replace"), command[1:]


def _request(commands: list[Command]) -> Request:
    verbs, arguments = zip(*map(_parts, commands), strict=True)
    if len(commands) > 1:
        label = list(verbs) if len(verbs) <= _LONGEST_LABEL else [*verbs[: _LONGEST_LABEL - 2], "...", verbs[-1]]
    else:
        first, *others = arguments[0] or [b""]
        label = [verbs[0], masked(first) if re.search("[A-Za-z]", masked(first)) else ""]
        if verbs[0] in ("BLPOP", "BRPOP"):
            label[1:] = sorted(map(masked, arguments[0][:-1]))[-_LONGEST_LABEL:]
        elif verbs[0].startswith(("EVAL", "FCALL")):  # One script may do several things, and is then told which.
            label.append(next((masked(each) for each in others if each.isalpha() and not job_in(each)), ""))
    flat = [argument for each in arguments for argument in each]
    return Request(" ".join(verbs), " ".join(filter(None, label)), flat, _packed(*commands))
