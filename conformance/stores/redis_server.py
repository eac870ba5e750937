"""The Redis server that a target runs on: a private one, or the user's."""

import secrets
import shutil
import socket
from collections.abc import Generator
from contextlib import contextmanager
from urllib.parse import urlsplit

from ..errors import InputError
from .server import server_folder, serving


@contextmanager
def private_redis() -> Generator[str]:
    """The URL of a new, empty server on a free loopback port. It saves nothing, and ends with the block.

    It has a password, because queues run what they find in Redis and other users of this machine can reach the port.
    """
    if not (program := shutil.which("redis-server")):
        raise InputError(
            "this target needs redis-server, which is not on PATH. "
            "Install Redis (`apt-get install redis-server`, `brew install redis`)"
        )
    password = secrets.token_hex(16)
    with server_folder("redis") as folder:
        settings = folder / "redis.conf"
        settings.write_text(f'bind 127.0.0.1\nrequirepass {password}\nsave ""\n')
        with serving(
            lambda port: [program, settings, "--port", str(port)],
            folder,
            ready="ready to accept connections",
            stop_signal="KILL",
        ) as port:
            yield f"redis://:{password}@127.0.0.1:{port}/0"


def reachable_redis(url: str) -> str:
    """The user's URL, once something is known to listen there. No message repeats it, as it may hold a password."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or 6379
    except ValueError as error:
        raise InputError("the Redis URL has a bad host or port. It should read like redis://localhost:6379") from error
    if parts.scheme not in ("redis", "rediss") or not host:
        raise InputError("the Redis URL should read like redis://localhost:6379, or rediss://... for TLS")
    try:
        socket.create_connection((host, port), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot reach Redis at {host}:{port}: {error}") from error
    return url
