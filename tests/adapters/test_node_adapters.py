"""The p-queue and BullMQ adapters, spoken to line by line, with no checker in between."""

import shutil

import pytest
import redis
from conversation import conversation

from queuespec.adapters import open_target

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="install Node.js and npm")


@pytest.fixture
def bullmq(redis_url):
    with open_target("bullmq", redis_url=redis_url) as command, conversation(command) as adapter:
        yield adapter


def test_a_p_queue_timeout_fires_on_the_mocked_clock_and_not_before():
    with open_target("p-queue") as command, conversation(command) as adapter:
        adapter.call("reset", concurrency=1)
        assert adapter.starts("add", job="a", timeout=3600) == ["a"]
        assert adapter.starts("add", job="b") == []
        assert adapter.starts("advance", seconds=3599) == []
        assert adapter.starts("advance", seconds=1) == ["b"]
        assert "timed out" in adapter.call("wait_job", job="a")["failure"]


def test_a_cancelled_p_queue_task_is_told_through_its_signal():
    with open_target("p-queue") as command, conversation(command) as adapter:
        adapter.call("reset", concurrency=1)
        adapter.starts("add", job="a")
        adapter.send("cancel", job="a")
        assert {"event": "cancelled", "job": "a"} in adapter.settle()


def test_bullmq_never_settles_before_a_job_has_started(bullmq):
    for number in range(100):
        first, second = f"a{number}", f"b{number}"
        bullmq.send("reset", concurrency=1)
        assert bullmq.starts("add", job=first) == [first]
        assert bullmq.starts("add", job=second, delay=60) == []
        assert bullmq.starts("finish", job=first, outcome="ok") == []
        assert bullmq.starts("advance", seconds=59) == []
        assert bullmq.starts("advance", seconds=1) == [second]


def test_a_job_is_not_mistaken_for_the_one_that_took_over_its_key(bullmq):
    bullmq.call("reset", concurrency=1)
    bullmq.call("add", job="a", key="k", delay=60)
    assert bullmq.call("add", job="b", key="k")["error"] == "refused"
    bullmq.call("delete", job="a")
    bullmq.call("add", job="c", key="k", delay=60)
    assert bullmq.call("delete", job="a")["error"] == "not_found"
    assert bullmq.call("observe")["jobs"] == {"a": "deleted", "c": "scheduled"}


def test_bullmq_leaves_a_users_redis_as_it_found_it(redis_url):
    with redis.Redis.from_url(redis_url) as server:
        server.set("queuespec:theirs", 1)
        with open_target("bullmq", redis_url=redis_url) as command, conversation(command) as adapter:
            for run in "12":
                adapter.call("reset", concurrency=1)
                adapter.starts("add", job=f"a{run}", priority=1)
                adapter.starts("add", job=f"b{run}", priority=2, key="k")
                adapter.starts("add", job=f"c{run}", priority=2, delay=60)
                assert adapter.starts("finish", job=f"a{run}", outcome="error") == [f"b{run}"]
                assert adapter.starts("crash") == [f"b{run}"]
                adapter.call("pause")
        assert server.keys() == [b"queuespec:theirs"]
