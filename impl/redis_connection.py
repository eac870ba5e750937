"""The two connections to Redis: one runs the store's script, and one listens for notifications."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from .errors import StoreError, UnknownFormat
from .store import RETRY_INTERVAL

try:
    import hiredis
    import redis
    import redis.connection
    from redis.exceptions import NoScriptError
except ImportError as missing:
    raise ImportError("RedisStore needs redis-py and hiredis: pip install 'queuespec[redis]'") from missing

SCRIPT = Path(__file__).with_name("redis_store.lua").read_bytes()
DIGEST = hashlib.sha1(SCRIPT, usedforsecurity=False).hexdigest().encode()
PING_INTERVAL = 30
IGNORED_URL_OPTIONS = ("protocol", "decode_responses", "health_check_interval", "max_connections", "timeout")
"""They suit the URL's other users. The store speaks RESP2 in bytes, does its own pings, and has no pool."""

log = logging.getLogger(__package__)
_pack_command: Callable[[Any], bytes] = hiredis.pack_command  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


def connection_factory(url: str) -> Callable[[], Any]:
    """Plain redis-py connections. Its client and pool take longer over a command than Redis does."""
    module: Any = redis.connection
    options = {name: value for name, value in module.parse_url(url).items() if name not in IGNORED_URL_OPTIONS}
    kind = options.pop("connection_class", module.Connection)
    return partial(kind, **{"protocol": 2, "socket_connect_timeout": 5, "socket_timeout": 30, **options})


class ScriptConnection:
    """Runs the script. The caller makes sure that only one thread uses it at a time."""

    def __init__(self, connect: Callable[[], Any], format_key: str) -> None:
        self._connect = connect
        self._connection = connect()
        self._format_key = format_key.encode()
        self._lost_replies = 0
        """Sent with each request, so that the script can ignore one that arrives after this client gave up on it."""
        self._is_up = False
        self._is_closed = False

    def run(self, *arguments: bytes) -> Any:
        if self._is_closed:
            raise StoreError("the store is closed")
        try:
            try:
                reply = self._evaluate(b"EVALSHA", DIGEST, arguments)
            except NoScriptError, redis.ConnectionError, redis.TimeoutError:
                # Redis has restarted, or the reply is lost. Every step is safe to send twice.
                reply = self._evaluate(b"EVAL", SCRIPT, arguments)
        except redis.RedisError as error:
            raise self._explain(error) from error
        self._is_up = True
        return reply

    def publish(self, channel: str, message: bytes) -> None:
        with suppress(redis.RedisError):
            self._command(b"PUBLISH", channel, message)

    def close(self) -> None:
        self._is_closed = True
        self._connection.disconnect()

    def _evaluate(self, command: bytes, script: bytes, arguments: tuple[bytes, ...]) -> Any:
        return self._command(command, script, b"1", self._format_key, b"%d" % self._lost_replies, *arguments)

    def _command(self, *words: bytes | str) -> Any:
        if self._connection.pid != os.getpid():  # A forked child must not read its parent's replies.
            self._connection = self._connect()
        try:
            self._connection.send_packed_command([_pack_command(words)], check_health=False)
            return self._connection.read_response(disable_decoding=True)
        except redis.ReadOnlyError:
            self._connection.disconnect()  # After a failover, a new connection may reach the new primary.
            raise
        except redis.ResponseError:
            raise
        except BaseException:
            self._lost_replies += 1
            self._connection.disconnect()  # Or the next command would read this one's reply.
            raise

    def _explain(self, error: Exception) -> StoreError:
        if str(error).startswith("FORMAT "):
            version = str(error).removeprefix("FORMAT ")
            return UnknownFormat(f"the keys under this prefix are in format {version!r}; this release knows only '1'")
        if isinstance(error, redis.OutOfMemoryError):
            return StoreError(f"Redis is full, and nothing was added: {error}")
        if self._is_up:
            self._is_up = False
            log.warning("Redis is not serving; workers keep their outcomes and try again: %s", error)
        return StoreError(f"Redis is not serving: {error}")


class Listener:
    """Passes each message of a channel to `receive`, from a new thread. None says that some may have been missed."""

    def __init__(self, connect: Callable[[], Any], channel: str, receive: Callable[[bytes | None], None]) -> None:
        self._connection = connect()
        self._channel = channel
        self._receive = receive
        self._closed = threading.Event()
        self._has_warned = False
        threading.Thread(target=self._run, name="queuespec-listener", daemon=True).start()

    def close(self, connection: ScriptConnection) -> None:
        """An empty message wakes the thread, so that it ends. If none can be sent, the thread is not asleep anyway."""
        self._closed.set()
        connection.publish(self._channel, b"")

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._listen()
            except redis.RedisError:
                pass  # The store reports outages.
            except Exception:
                log.exception("the listener met an unexpected error, and will start again")
            self._connection.disconnect()
            self._closed.wait(RETRY_INTERVAL)

    def _listen(self) -> None:
        self._subscribe()
        self._receive(None)
        while not self._closed.is_set():
            if not self._connection.can_read(PING_INTERVAL):
                self._connection.send_command("PING")  # Only this tells a dead connection from a quiet one.
            kind, *_, message = self._connection.read_response(disable_decoding=True)
            if kind == b"message" and message:
                self._receive(message)

    def _subscribe(self) -> None:
        """Poll for as long as Redis refuses, as it does for an ACL user with no channels."""
        while not self._closed.is_set():
            self._connection.send_command("SUBSCRIBE", self._channel)
            try:
                self._connection.read_response(disable_decoding=True)
                return
            except redis.ResponseError as refusal:
                if not self._has_warned:
                    self._has_warned = True
                    log.warning("cannot subscribe to %r, so this process polls: %s", self._channel, refusal)
            self._receive(None)
            self._closed.wait(RETRY_INTERVAL)
