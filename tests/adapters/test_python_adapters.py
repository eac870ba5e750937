"""The RQ, Dramatiq, Huey and Celery adapters on the real libraries and a real Redis."""

import shutil

import pytest
import redis
from conversation import conversation

from queuespec.adapters import open_target
from queuespec.conformance.stores import private_redis

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")

HOUR = 3600


@pytest.mark.parametrize("target", ["rq", "dramatiq", "huey", "celery"])
def test_settle_and_advance_are_exact_through_delays_and_retries(target, redis_url):
    with open_target(target, redis_url=redis_url) as command, conversation(command) as adapter:
        for n in range(10):
            adapter.call("reset", concurrency=2)
            job = f"j{n}"
            assert adapter.starts("add", job=job, delay=2 * HOUR, max_retry=1) == []
            assert adapter.starts("advance", seconds=HOUR) == []
            assert adapter.starts("advance", seconds=HOUR) == [job]
            retried = adapter.starts("finish", job=job, outcome="error", value="no")
            assert retried + adapter.starts("advance", seconds=HOUR) == [job]
            assert adapter.starts("finish", job=job, outcome="error", value="no") == []
            assert adapter.starts("advance", seconds=100 * HOUR) == []


def test_rq_comes_to_rest_though_an_old_release_keeps_a_deleted_job_due(redis_url):
    with open_target("rq@1.10.0", redis_url=redis_url) as command, conversation(command) as adapter:
        adapter.call("reset", concurrency=1)
        for op in ("add", "cancel", "delete"):
            adapter.starts(op, job="a", delay=HOUR)
        assert adapter.starts("advance", seconds=2 * HOUR) == []
        assert adapter.starts("add", job="b") == ["b"]


@pytest.mark.parametrize("target", ["rq", "rq@2.3.0", "rq@1.10.0", "dramatiq", "huey", "celery"])
def test_on_the_users_redis_an_adapter_names_only_its_own_keys_and_removes_them(target):
    with private_redis() as url, open_target(target, redis_url=url) as command:
        client = redis.Redis.from_url(url)
        client.set("rq:suspended", "theirs")
        # From here on, the server refuses any command on a key that lacks the adapter's mark.
        client.execute_command("ACL", "SETUSER", "default", "resetkeys", "~*queuespec_*")
        with conversation(command) as adapter:
            adapter.call("reset", concurrency=1)
            assert adapter.starts("add", job="a", max_retry=1) == ["a"]
            adapter.starts("add", job="b")
            adapter.starts("add", job="c", delay=HOUR)
            assert adapter.starts("finish", job="a", outcome="error", value="no") == ["b"]
        assert client.acl_log() == []
        assert client.keys() == [b"rq:suspended"]
