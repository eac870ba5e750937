import asyncio
import base64
import os
import sys
from contextlib import asynccontextmanager
from functools import partial

import psycopg
import pytest
import redis

from queuespec.conformance.crashtest.listener import Listener
from queuespec.conformance.crashtest.postgres_proxy import postgres_stores
from queuespec.conformance.crashtest.redis_proxy import RedisStores
from queuespec.conformance.crashtest.requests import job_in
from queuespec.conformance.crashtest.store import with_port


@asynccontextmanager
async def redis_stores(set_up):
    yield RedisStores()


def points_of(stores, client):
    """Run a client through the proxy. Gives the label and the returned job of each request that is a fault point."""
    points, errors = [], []

    async def note(connection, request, side):
        if side == "after" and request.is_fault_point:
            points.append((request.label, request.returned))

    async def run():
        async with stores(lambda store: asyncio.sleep(0)) as opened, opened.empty_store() as store:
            listener = Listener(partial(store.proxy, intercept=note), errors.append)
            await listener.listen()
            try:
                await asyncio.to_thread(client, with_port(store.url, listener.port))
            finally:
                listener.close()

    asyncio.run(run())
    assert not errors
    return points


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_requests_are_points_if_they_write_or_return_a_job(tiny, protocol):
    def client(url):
        store = redis.Redis.from_url(url, protocol=protocol)
        with store.pubsub() as listening:
            listening.subscribe("news")
            assert listening.get_message(timeout=30)["type"] == "subscribe"
            store.publish("news", "hello")
            assert listening.get_message(timeout=30)["data"] == b"hello"
        assert store.brpop("line", timeout=0.01) is None
        assert store.pipeline().lpush("line", "alpha").set("big", b"\r\n" * 500_000).execute() == [1, True]
        assert store.pipeline(transaction=False).strlen("big").lindex("line", 0).execute() == [1_000_000, b"alpha"]
        assert store.eval("return redis.call('DEL', KEYS[1])", 1, "nothing") == 0
        assert store.eval("return redis.call('DEL', KEYS[1])", 1, "big") == 1
        assert tuple(store.brpop("line")) == (b"line", b"alpha")
        with pytest.raises(redis.ResponseError):
            store.pipeline().set("a", 1).execute_command("NONSENSE").execute()

    points = points_of(redis_stores, client)
    assert [(label.split()[0], job) for label, job in points] == [
        ("MULTI", ""),
        ("LINDEX", "alpha"),
        ("EVAL", ""),
        ("BRPOP", "alpha"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose a socket is")
def test_the_redis_proxy_wants_the_password_from_other_users(tiny, monkeypatch):
    def client(url):
        bare = f"redis://{url.partition('@')[2]}"
        redis.Redis.from_url(bare).set("ours", 1)
        monkeypatch.setattr(os, "getuid", lambda: -1)
        with pytest.raises(redis.RedisError, match=r"(?i)auth"):
            redis.Redis.from_url(bare, retry=None).set("theirs", 1)

    assert points_of(redis_stores, client) == [("SET ours", "")]


def test_postgres_requests_are_points_if_they_write_or_return_a_job(postgres):
    def client(url):
        notices = []
        with psycopg.connect(url, autocommit=True, prepare_threshold=0) as store:
            store.add_notice_handler(notices.append)
            store.execute("CREATE TABLE jobs (name text PRIMARY KEY, parent text REFERENCES jobs)")
            store.execute("LISTEN news")
            with store.cursor().copy("COPY jobs (name) FROM STDIN") as copy:
                copy.write_row(["alpha"])
            store.execute("UPDATE jobs SET name = 'x' WHERE false")
            with store.transaction():
                assert store.execute("SELECT name FROM jobs").fetchall() == [("alpha",)]
            with store.pipeline():
                assert store.execute("SELECT 1").fetchone() == (1,)
            with store.transaction():
                store.execute("DELETE FROM jobs")
            with psycopg.connect(url, autocommit=True) as other:
                other.execute("NOTIFY news")
            assert [note.channel for note in store.notifies(timeout=30, stop_after=1)] == ["news"]
        assert notices == []

    assert points_of(postgres_stores, client) == [
        ("COPY jobs (name) FROM STDIN", ""),
        ("SELECT name FROM jobs", "alpha"),
        ("DELETE FROM jobs", ""),
        ("COMMIT", ""),
    ]


@pytest.mark.parametrize("offset", range(3))
def test_a_job_is_recognised_inside_base64(offset):
    assert job_in(base64.b64encode(b"[" * offset + b'"bravo"]')) == "bravo"
    assert job_in(base64.b64encode(b"[" * offset + b'"other"]')) == ""
