"""The variables that tell an adapter where its stores are."""

from collections.abc import Collection, Generator
from contextlib import ExitStack, contextmanager
from typing import Literal

from .postgres_server import private_postgres
from .redis_server import private_redis, reachable_redis

Store = Literal["redis", "postgres"]


@contextmanager
def store_environment(stores: Collection[Store], redis_url: str | None = None) -> Generator[dict[str, str]]:
    """Each store gets a private server until the block ends, unless `redis_url` names the user's own."""
    with ExitStack() as stack:
        env: dict[str, str] = {}
        if "redis" in stores:
            url = reachable_redis(redis_url) if redis_url else stack.enter_context(private_redis())
            env["QUEUESPEC_REDIS_URL"] = url
        if "postgres" in stores:
            env["QUEUESPEC_POSTGRES_URL"] = stack.enter_context(private_postgres())
        yield env
