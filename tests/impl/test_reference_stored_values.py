"""What Redis holds comes back whole: payloads, results, and the jobs of earlier releases."""

import enum
import json
from collections import Counter, namedtuple
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.msgpack import Ext

from queuespec import impl

PATIENCE = 60


class BrokenZone(tzinfo):
    def utcoffset(self, when):
        raise KeyError


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    "value",
    [
        *(date(2025, 1, 2), time(3, 4, 5, 6), timedelta(-1, 2, 3), datetime(2025, 1, 2, 3), datetime.max),
        datetime(2025, 1, 2, tzinfo=UTC),
        datetime(2025, 1, 2, tzinfo=timezone(timedelta(hours=1), "CET")),
        datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        {date(2025, 1, 2): 1, "2025-01-02": 2},
        *((1, [2, (3,)]), {1}, frozenset([(1, 2)]), Decimal("1.50"), UUID(int=7), {(1, 2): {None: b"\xff"}}),
    ],
    ids=repr,
)
def test_a_payload_and_a_result_come_back_the_same(on_redis, new_worker, value):
    new_worker(lambda payload: payload, store=on_redis()).bind_queue()
    assert repr(impl.Queue(on_redis()).add(value).result(PATIENCE)) == repr(value)


def test_any_nesting_of_the_supported_types_comes_back_equal(on_redis):
    queue = impl.Queue(on_redis())
    leaves = st.one_of(
        *(st.none(), st.booleans(), st.integers(-(2**63), 2**64 - 1), st.floats(allow_nan=False), st.text()),
        *(st.binary(), st.dates(), st.times(), st.timedeltas(), st.uuids(), st.decimals(allow_nan=False)),
        st.datetimes(timezones=st.sampled_from([None, UTC, timezone(timedelta(minutes=-90))])),
    )
    keys = st.recursive(leaves, lambda inner: st.tuples(inner, inner) | st.frozensets(inner), max_leaves=4)
    values = st.recursive(keys, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)

    @settings(derandomize=True, database=None, deadline=None, max_examples=60)
    @given(values | st.dictionaries(st.text(), st.integers(0, 9)).map(Counter))
    def comes_back_equal(value):
        queue.add(value)
        [stored] = queue.jobs("pending")
        queue.purge()
        assert stored.payload == value

    comes_back_equal()


REFUSED = {
    "object": object(),
    "huge int": 2**70,
    "surrogate": "\ud800",
    "Enum": enum.Enum("Colour", "RED").RED,
    "IntEnum as a key": {enum.IntEnum("Size", "BIG").BIG: 1},
    "dataclass": [impl.Counters(0, 0, 0, 0)],
    "named tuple": namedtuple("Point", "x")(1),
    "unknown zone": datetime(2025, 1, 2, tzinfo=BrokenZone()),
    "too deep": nested(100_000),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_value_that_would_come_back_changed_is_refused(on_redis, new_worker, name):
    queue = new_worker(lambda _: REFUSED[name], store=on_redis()).bind_queue()
    with pytest.raises(impl.EncodingError, match="payload cannot be stored"):
        queue.add_all(["fine", REFUSED[name]], delay=500)
    assert queue.jobs("scheduled") == []
    with pytest.raises(impl.EncodingError, match="succeeded, but the result"):
        queue.add(1).result(PATIENCE)


def test_a_damaged_or_evicted_job_does_not_take_others_with_it(on_redis, server, prefix, new_worker):
    worker = new_worker(str.upper, 2, store=on_redis(), auto_run=False)
    queue = worker.bind_queue()
    damaged, *evicted, sound = queue.add_all("abcd")
    server.hset(f"{prefix}:v1:job:{damaged.id}", "payload", b"\xc1")
    server.delete(*(f"{prefix}:v1:job:{job.id}" for job in [*evicted, queue.add("e", delay=500)]))
    worker.start()
    assert sound.result(PATIENCE) == "D"
    with pytest.raises(impl.JobFailed, match="cannot be read"):
        damaged.result(PATIENCE)
    queue.purge()
    assert [job.id for job in queue.jobs("archived")] == [damaged.id]


def test_everything_that_release_0_1_0_stored_opens_whole(on_redis, server, prefix, clock, new_worker, eventually):
    """The file is a dump, as commands with Latin-1 text for bytes, of the keys that that release wrote."""
    for line in Path(__file__).with_name("redis_format_1.jsonl").read_text().splitlines():
        command, key, *values = json.loads(line)
        server.execute_command(command, key.replace("old", prefix, 1), *(each.encode("latin-1") for each in values))
    store, ran = on_redis(clock=clock), []
    queue = impl.Queue(store)
    plain = {"text": "é", "bytes": b"\xff", (1, 2): [None, 1.5, True]}
    converted = ["2025-01-02", datetime(2025, 1, 2, 1, tzinfo=UTC), [1, 2], "1.5", Ext(113, b"x")]

    assert [job.payload for job in queue.jobs("pending")] == ["urgent", plain, converted]
    [scheduled], [retry], [archived], [completed] = map(queue.jobs, ("scheduled", "retry", "archived", "completed"))
    assert (scheduled.options.timeout, retry.options.max_retry, retry.retried) == (9, 2, 1)
    assert completed.result(PATIENCE) == {"of": "completed"}
    with pytest.raises(impl.JobFailed, match="ValueError: no archived"):
        archived.result(PATIENCE)
    with pytest.raises(impl.Refused, match="duplicate"):
        queue.add("again", key="k")
    with pytest.raises(impl.Refused, match="closed"):
        impl.Queue(store, "closed").add(1)
    assert [state for *_, state in store.journal()[:3]] == ["pending", "active", "completed"]

    queue.add("new")
    worker = new_worker(ran.append, store=store)
    worker.bind_queue()
    worker.subscribe(impl.Topic(store, "orders"), "billing")
    worker.wait(PATIENCE)
    assert ran == ["urgent", plain, "new", converted, "published"]
    with store.lock:
        clock.advance(500)
    eventually(lambda: len(ran) == 8)
    assert (sorted(ran[5:]), completed.state) == (["active", "retry", "scheduled"], "deleted")
