"""The two connections to Redis: one that runs the store's script, and one that listens for news."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .errors import StoreError, UnknownFormat
from .store import RETRY_INTERVAL

try:
    import hiredis
    import redis
    from redis.exceptions import NoScriptError
except ImportError as missing:
    raise ImportError("RedisStore needs redis-py and hiredis: pip install 'queuespec[redis]'") from missing

SCRIPT = Path(__file__).with_name("redis_store.lua").read_bytes()
DIGEST = hashlib.sha1(SCRIPT, usedforsecurity=False).hexdigest().encode()
PING_INTERVAL = 30

log = logging.getLogger(__package__)
_pack_command: Callable[[Any], bytes] = hiredis.pack_command  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]


class Link:
    """Uses redis-py's connections directly: its client and pool take longer over a command than Redis does."""

    def __init__(self, url: str) -> None:
        pools: Any = redis.ConnectionPool
        self._pool = pools.from_url(url, protocol=2, socket_connect_timeout=5, socket_timeout=30)
        self._connection = self._pool.make_connection()
        self._is_up = False
        self._hung_up = threading.Event()

    def run(self, *arguments: bytes) -> Any:
        """Run the script. The caller makes sure that no other thread does so meanwhile."""
        if self._hung_up.is_set():
            raise StoreError("the store is closed")
        if self._connection.pid != os.getpid():  # A forked child must not read its parent's replies.
            self._connection = self._pool.make_connection()
        try:
            reply = self._run(arguments)
        except redis.RedisError as error:
            raise self._explain(error) from error
        self._is_up = True
        return reply

    def listen(self, channel: str, hear: Callable[[bytes | None], None]) -> None:
        """Pass on each message, from a new thread. None says that some may have been missed."""
        threading.Thread(target=self._listen, args=(channel, hear), name="queuespec-listener", daemon=True).start()

    def hang_up(self, channel: str | None) -> None:
        """An empty message on the listener's channel wakes it, so that it sees this and ends."""
        self._hung_up.set()
        try:
            if channel:
                self._command(b"PUBLISH", channel, b"")
        except redis.RedisError:
            pass  # Then the listener has lost its connection too, and is awake.
        finally:
            self._connection.disconnect()

    def _run(self, arguments: tuple[bytes, ...]) -> Any:
        try:
            return self._command(b"EVALSHA", DIGEST, b"0", *arguments)
        except (NoScriptError, redis.ConnectionError):
            # Redis may have restarted since the last step. Every step is safe to send twice.
            return self._command(b"EVAL", SCRIPT, b"0", *arguments)

    def _command(self, *words: bytes | str) -> Any:
        try:
            self._connection.send_packed_command([_pack_command(words)], check_health=False)
            return self._connection.read_response(disable_decoding=True)
        except KeyboardInterrupt:
            self._connection.disconnect()  # Or the next command would read this one's reply.
            raise

    def _explain(self, error: Exception) -> StoreError:
        if str(error).startswith("FORMAT "):
            version = str(error).removeprefix("FORMAT ")
            return UnknownFormat(f"the keys under this prefix are in format {version!r}; this release knows only '1'")
        if self._is_up:
            self._is_up = False
            log.warning("Redis is not serving; workers hold their outcomes and keep trying: %s", error)
        return StoreError(f"Redis is not serving: {error}")

    def _listen(self, channel: str, hear: Callable[[bytes | None], None]) -> None:
        while not self._hung_up.is_set():
            connection = self._pool.make_connection()
            try:
                connection.send_command("SUBSCRIBE", channel)
                while not self._hung_up.is_set():
                    kind, *_, message = connection.read_response(disable_decoding=True)
                    if kind == b"subscribe":
                        hear(None)
                    elif kind == b"message" and message:
                        hear(message)
                    if not self._hung_up.is_set() and not connection.can_read(PING_INTERVAL):
                        connection.send_command("PING")  # A dead connection is as silent as a quiet one.
            except (redis.RedisError, StoreError):
                self._hung_up.wait(RETRY_INTERVAL)
            finally:
                connection.disconnect()
