"""The Redis server that a target runs on: a private one, or the user's."""

import secrets
import socket
import subprocess
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ..conformance.errors import InputError
from .tools import find_tool

# The server lives as long as the shell's stdin is open, so it ends even if this process is killed outright.
_LEASH = '"$@" & exec >&- 2>&-; read -r _; kill -KILL $!; wait'
_ATTEMPTS = 3
"""Another program may take a free port before the server does."""


@contextmanager
def private_redis() -> Generator[str]:
    """The URL of a new, empty server on a free loopback port. It saves nothing, and ends with the block.

    It has a password, because queues run what they find in Redis and other users of this machine can reach the port.
    """
    program = find_tool("redis-server")
    password = secrets.token_hex(16)
    log: list[str] = []
    for _ in range(_ATTEMPTS):
        port = _free_port()
        with tempfile.TemporaryDirectory(prefix="queuespec-redis-") as folder:
            settings = Path(folder, "redis.conf")
            settings.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')
            with subprocess.Popen(
                ["/bin/sh", "-c", _LEASH, "sh", program, settings],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,  # Ctrl-C must not end it before the adapter has closed.
            ) as server:
                for line in server.stdout or ():
                    if "ready to accept connections" in line.lower():
                        yield f"redis://:{password}@127.0.0.1:{port}/0"
                        return
                    log.append(line)
    raise InputError(f"redis-server did not start. It said:\n{''.join(log[-5:]).rstrip()}")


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


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
