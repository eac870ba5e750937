"""This process's share of the Redis server, which may be the user's own."""

import os
import sys
from typing import Any

import redis

PREFIX = f"queuespec_{os.urandom(8).hex()}"
"""Part of every key that this process makes, and of no other key."""

client: Any = redis.Redis.from_url(os.environ["QUEUESPEC_REDIS_URL"])  # pyright: ignore[reportUnknownMemberType]
try:
    client.ping()  # Workers that cannot reach Redis would retry in silence.
except redis.RedisError as error:
    sys.exit(f"cannot use the Redis server: {error}")


def remove_own_keys() -> None:
    if keys := list(client.scan_iter(match=f"*{PREFIX}*", count=10_000)):
        client.delete(*keys)
