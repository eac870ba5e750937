"""The reference queue on the Redis that QUEUESPEC_REDIS_URL names. It touches only keys of its own."""

import os
from functools import cache
from typing import Any

import redis

from .. import impl
from ..conformance.kit import serve
from .reference import HOUR, Reference


@cache
def _client(url: str) -> Any:
    clients: Any = redis.Redis
    return clients.from_url(url)


class OnRedis(Reference):
    """`settle` ignores the store's listener thread. That is safe, because no other process uses these keys."""

    name = "reference-redis"

    def open_store(self) -> impl.Store[Any]:
        self._url = os.environ["QUEUESPEC_REDIS_URL"]
        self._prefix = f"queuespec-check-{os.urandom(8).hex()}"
        return impl.RedisStore(self._url, prefix=self._prefix, clock=self.clock, lease=HOUR, keep_results=HOUR)

    def close(self) -> None:
        super().close()
        client = _client(self._url)
        if keys := [*client.scan_iter(f"{self._prefix}:*", count=10_000)]:
            client.unlink(*keys)


if __name__ == "__main__":
    serve(OnRedis)
