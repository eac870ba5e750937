"""What is particular to Redis: several processes, outages, lost replies and the stored format."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from queuespec import impl

redis = pytest.importorskip("redis", reason="pip install 'queuespec[redis]'")

PATIENCE = 60


def test_a_producer_gets_results_from_a_worker_on_another_store(on_redis, new_worker):
    new_worker(lambda payload: payload, store=on_redis(lease=6000)).bind_queue()  # No heartbeat comes to the rescue.
    queue = impl.Queue(on_redis(lease=6000))
    for payload in ({"text": "é", "bytes": b"\xff", 1: [None, 1.5]}, None):
        assert queue.add(payload).result(PATIENCE) == payload
    assert queue.add("later", delay=0.02).result(PATIENCE) == "later"


def test_workers_on_several_stores_share_the_jobs_and_run_each_once(on_redis, new_worker):
    done = []
    workers = [new_worker(done.append, 4, store=on_redis()) for _ in range(3)]
    for worker in workers:
        worker.bind_queue("a")
        worker.bind_queue("b")
    producer = on_redis()
    for start in range(0, 1000, 50):
        impl.Queue(producer, "ab"[start // 50 % 2]).add_all(range(start, start + 50))
    for worker in workers:
        worker.wait(PATIENCE)
    assert sorted(done) == list(range(1000))


def test_a_worker_beaten_to_one_queue_turns_to_its_next(on_redis, new_worker, gated):
    store = on_redis(lease=6000)
    worker = new_worker(gated, store=store)
    first, second = worker.bind_queue("first"), worker.bind_queue("second")
    first.add("running")
    gated.next_started()
    first.add("snatched")
    second.add("next")
    rival, lengths = impl.Queue(on_redis(), "first"), store.lengths
    store.lengths = lambda queues: (lengths(queues), rival.purge())[0]
    gated.finish("running")
    assert gated.run(1) == ["next"]


def test_a_named_subscription_keeps_payloads_for_its_next_worker(on_redis, new_worker, gated):
    first = new_worker(gated, store=on_redis())
    first.subscribe(impl.Topic(first.store), "billing")
    first.crash()
    impl.Topic(on_redis()).publish("a")
    second = new_worker(gated, store=on_redis())
    second.subscribe(impl.Topic(second.store), "billing")
    assert gated.run(1) == ["a"]


def test_a_worker_whose_lease_has_lapsed_records_no_outcome(on_redis, new_worker, gated):
    frozen, later = impl.ManualClock(), impl.ManualClock(start=30)
    slow = new_worker(gated, store=on_redis(clock=frozen))
    job = slow.bind_queue().add("a")
    gated.next_started()
    new_worker(gated, store=on_redis(clock=later), auto_run=False).bind_queue()
    job.wait(PATIENCE)
    gated.finish("a")
    slow.wait(PATIENCE)
    assert job.state == "archived"


def test_while_redis_is_down_adds_fail_clearly_and_the_worker_keeps_its_outcome(on_redis, cable, new_worker, gated):
    worker = new_worker(gated, store=on_redis(cable.url, lease=6000))
    queue = worker.bind_queue()
    job = queue.add("a")
    gated.next_started()
    cable.unplug()
    with pytest.raises(impl.StoreError, match="Redis is not serving") as caught:
        queue.add("refused")
    assert urlsplit(cable.url).password not in str(caught.value)
    gated.finish("a", "kept")
    impl.Queue(on_redis()).add("added meanwhile")
    cable.turned_away.clear()
    assert cable.turned_away.wait(PATIENCE)
    assert worker.processing == 1
    cable.is_plugged = True
    assert gated.run(1) == ["added meanwhile"]
    assert job.result(PATIENCE) == "kept"


def test_an_idle_worker_finds_what_was_added_while_it_was_cut_off(on_redis, cable, new_worker, gated):
    worker = new_worker(gated, store=on_redis(cable.url, lease=6000))
    worker.bind_queue()
    cable.unplug()
    impl.Queue(on_redis()).add("a")
    cable.is_plugged = True
    assert gated.run(1) == ["a"]


def test_an_add_whose_reply_is_lost_adds_one_job(on_redis, cable):
    queue = impl.Queue(on_redis(cable.url))
    cable.loses_reply_to = b"payload"
    queue.add("payload", key="k")
    assert (cable.loses_reply_to, queue.length) == (None, 1)


def test_jobs_taken_in_a_lost_reply_still_run_once_and_in_order(on_redis, cable, new_worker, gated):
    worker = new_worker(gated, store=on_redis(cable.url, lease=6000), auto_run=False)
    worker.bind_queue().add_all("abc")
    cable.loses_reply_to = b"exchange"
    worker.start()
    assert gated.run(3) == list("abc")
    worker.wait(PATIENCE)
    assert (cable.loses_reply_to, worker.counters.completed) == (None, 3)


def test_a_result_that_cannot_be_encoded_is_reported_and_the_job_does_not_run_again(on_redis, new_worker):
    job = new_worker(lambda _: object(), store=on_redis()).bind_queue().add(1, max_retry=3)
    with pytest.raises(impl.EncodingError, match="succeeded, but the result"):
        job.result(PATIENCE)
    assert job.state == "deleted"


def test_finished_jobs_leave_only_keys_that_expire_and_then_their_results_say_so(on_redis, server, prefix, new_worker):
    worker = new_worker(str, store=on_redis())
    job = worker.bind_queue().add(1, key="k")
    worker.wait(PATIENCE)
    keys = set(server.scan_iter(f"{prefix}*"))
    lasting = {key for key in keys if server.ttl(key) == -1}
    assert lasting == {f"{prefix}:{name}".encode() for name in ("format", "v1:arrivals", "v1:created")}
    server.delete(*keys - lasting)
    job.wait(PATIENCE)
    with pytest.raises(impl.ResultExpired):
        job.result(PATIENCE)


def test_an_unknown_format_is_refused_and_left_untouched(on_redis, server, prefix):
    queue = impl.Queue(on_redis())
    server.set(f"{prefix}:format", "2")
    before = {key: server.dump(key) for key in server.scan_iter(f"{prefix}*")}
    for call in (on_redis, lambda: queue.add(1)):
        with pytest.raises(impl.UnknownFormat, match="format '2'"):
            call()
    assert {key: server.dump(key) for key in server.scan_iter(f"{prefix}*")} == before


def test_no_job_is_lost_to_killed_workers_or_a_killed_redis(redis_url):
    argv = [sys.executable, "-m", "benchmarks.durability", "3000", "3"]
    run = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    assert "| lost | 0 jobs |" in run.stdout


FORKING = """
import os, sys, threading
from queuespec import impl

def take_one_and_die():
    impl.Worker(lambda payload: (print(payload, flush=True), os._exit(0)), store=store).bind_queue()
    threading.Event().wait(60)
    os._exit(1)

store = impl.RedisStore(sys.argv[1], prefix=sys.argv[2])
impl.Queue(store).add_all("ab")
if os.fork():
    os.wait()
take_one_and_die()
"""


def test_processes_forked_from_one_store_do_not_take_each_others_jobs(redis_url, prefix):
    run = subprocess.run([sys.executable, "-c", FORKING, redis_url, prefix], capture_output=True, text=True)
    assert run.stdout.split() == ["a", "b"], run.stderr


FORKING_LATE = """
import os, sys
from queuespec import impl

def open_store():
    return impl.RedisStore(sys.argv[1], prefix=sys.argv[2])

impl.Worker(str.upper, store=open_store()).bind_queue()
if os.fork():
    os.wait()
else:
    print(impl.Queue(open_store()).add("a", delay=0.05).result(60), flush=True)
    os._exit(0)
"""


def test_a_child_forked_beside_a_bound_worker_gets_results_through_a_store_of_its_own(redis_url, prefix):
    run = subprocess.run([sys.executable, "-c", FORKING_LATE, redis_url, prefix], capture_output=True, text=True)
    assert run.stdout.split() == ["A"], run.stderr


def test_one_exchange_takes_and_records_as_many_jobs_as_a_worker_has_slots(on_redis, server, prefix):
    store = on_redis()
    impl.Queue(store).add_all(range(10_000))
    taken = store.exchange((), [("default", 10_000)])
    assert server.zcard(f"{prefix}:v1:timers") == 10_000
    store.exchange([(job, (job.payload, None)) for job in taken], ())
    assert (server.zcard(f"{prefix}:v1:timers"), taken[-1].result(PATIENCE)) == (0, 9_999)
