"""Private Redis and PostgreSQL servers. Each is a context manager that yields a URL, and none outlives its owner."""

from .environment import Store, store_environment
from .postgres_server import private_postgres
from .redis_server import private_redis, reachable_redis

__all__ = ["Store", "private_postgres", "private_redis", "reachable_redis", "store_environment"]
