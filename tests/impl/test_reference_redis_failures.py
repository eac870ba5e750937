"""A Redis that is full, restricted, slow, down for long, or back without its data."""

import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from queuespec import impl

redis = pytest.importorskip("redis", reason="pip install 'queuespec[redis]'")

PATIENCE = 20


@pytest.fixture
def full(server):
    """Call it to make the test's own Redis refuse writes that need memory."""
    yield lambda: server.config_set("maxmemory", 1)
    server.config_set("maxmemory", 0)


def test_a_full_redis_refuses_new_jobs_and_lets_accepted_ones_finish(on_redis, new_worker, gated, full):
    queue = new_worker(gated, store=on_redis(lease=1)).bind_queue()
    long, later, unwanted = queue.add_all("abc")
    gated.next_started()
    new_worker(gated, store=on_redis(lease=1), auto_run=False).bind_queue()
    full()
    with pytest.raises(impl.StoreError, match="maxmemory"):
        queue.add("refused")
    time.sleep(1.5)
    unwanted.cancel()
    gated.finish("a", "kept")
    assert long.result(PATIENCE) == "kept"
    assert gated.run(1) == ["b"]
    assert (later.result(PATIENCE), queue.length) == (None, 0)


@pytest.fixture
def restartable(tmp_path, eventually):
    """A Redis of this test's own, whose `restart()` keeps only what `SAVE` wrote."""
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")

    class Server:
        url = f"unix://{tmp_path}/s"

        def start(self):
            options = ["--port", "0", "--unixsocket", "s", "--save", "", "--logfile", "log"]
            self.process = subprocess.Popen(["redis-server", *options], cwd=tmp_path)
            eventually(self.is_up)

        def is_up(self):
            try:
                return self.command("DBSIZE") >= 0
            except redis.ConnectionError:
                return False

        def command(self, *words):
            with redis.Redis.from_url(self.url) as client:
                return client.execute_command(*words)

        def kill(self):
            self.process.kill()
            self.process.wait()

        def restart(self):
            self.kill()
            self.start()

    server = Server()
    with ExitStack() as cleanup:
        cleanup.callback(server.kill)
        server.start()
        yield server


@pytest.mark.parametrize("has_snapshot", [False, True])
def test_a_job_that_redis_lost_is_reported_as_lost(restartable, on_redis, has_snapshot):
    queue = impl.Queue(on_redis(restartable.url))
    saved = queue.add("saved")
    if has_snapshot:
        restartable.command("SAVE")
    lost = [queue.add("pending"), queue.add("scheduled", delay=500)]
    restartable.restart()
    queue.add_all("new jobs do not hide the loss")
    for job in lost:
        for wait in (job.wait, job.result):
            with pytest.raises(impl.QueueError, match="is gone"):
                wait(PATIENCE)
    assert saved.state == ("pending" if has_snapshot else "deleted")


def test_after_a_restart_without_data_a_blocked_wait_ends_and_subscribers_come_back(
    restartable, on_redis, new_worker, eventually
):
    store = on_redis(restartable.url, lease=6000)
    topic, job = impl.Topic(store), impl.Queue(store).add("a")
    for name in ("named", None):
        new_worker(str.upper, store=store).subscribe(topic, name)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(job.wait, PATIENCE)
        eventually(lambda: store._blocked)
        restartable.restart()
        assert "is gone" in str(waiting.exception())
    assert [each.result(PATIENCE) for each in topic.publish("b")] == ["B", "B"]


@pytest.fixture
def without_channels(server, redis_url, prefix):
    server.execute_command("ACL", "SETUSER", prefix, "on", ">secret", f"~{prefix}:*", "resetchannels", "+@all")
    return f"redis://{prefix}:secret@127.0.0.1:{urlsplit(redis_url).port}/0"


@pytest.mark.parametrize("restricted", ["producer", "worker", "both"])
def test_an_acl_user_with_no_channels_can_add_work_and_wait(
    on_redis, redis_url, without_channels, new_worker, restricted
):
    ran = []
    workers_store = on_redis(lease=1) if restricted == "producer" else on_redis(without_channels, lease=6000)
    new_worker(ran.append, store=workers_store).bind_queue()
    queue = impl.Queue(on_redis(redis_url if restricted == "worker" else without_channels, lease=1))
    for payload in "ab":
        queue.add(payload).wait(PATIENCE)
    assert ran == ["a", "b"]


@pytest.mark.parametrize(
    "options", ["protocol=3", "decode_responses=True", "max_connections=1", "health_check_interval=1"]
)
def test_options_in_the_url_do_not_stop_notifications(on_redis, redis_url, new_worker, options):
    url = f"{redis_url}?{options}"
    new_worker(str.upper, store=on_redis(url, lease=6000)).bind_queue()
    queue = impl.Queue(on_redis(url, lease=6000))
    assert [queue.add(payload).result(PATIENCE) for payload in "ab"] == ["A", "B"]


def test_a_worker_takes_jobs_after_hundreds_of_failed_reconnections(on_redis, cable, new_worker, monkeypatch):
    store = on_redis(cable.url, lease=6000)
    for name, module in [*sys.modules.items()]:
        if name.startswith("queuespec.impl.redis") and hasattr(module, "RETRY_INTERVAL"):
            monkeypatch.setattr(module, "RETRY_INTERVAL", 0.001)
    new_worker(str.upper, store=store).bind_queue()
    cable.unplug()
    for _ in range(250):
        cable.turned_away.clear()
        assert cable.turned_away.wait(PATIENCE)
    cable.is_plugged = True
    queue = impl.Queue(on_redis(lease=6000))
    assert [queue.add(payload).result(PATIENCE) for payload in "ab"] == ["A", "B"]


def test_an_outage_longer_than_the_lease_does_not_fail_a_running_job(on_redis, cable, new_worker, gated):
    job = new_worker(gated, store=on_redis(cable.url, lease=1.5)).bind_queue().add("a")
    gated.next_started()
    cable.unplug()
    time.sleep(1.6)
    first_back = new_worker(gated, store=on_redis(), auto_run=False)
    first_back.bind_queue()
    first_back.store._sweep()
    cable.is_plugged = True
    gated.finish("a", "kept")
    assert impl.Queue(first_back.store).jobs("archived") == []
    assert job.result(PATIENCE) == "kept"


def test_a_worker_stops_during_an_outage_and_its_unrecorded_job_runs_again(on_redis, cable, new_worker, gated):
    worker = new_worker(gated, store=on_redis(cable.url, lease=0.5))
    worker.bind_queue().add("a", max_retry=1, retry_delay=0)
    gated.next_started()
    cable.unplug()
    gated.finish("a")
    worker.stop_and_wait(PATIENCE)
    new_worker(gated, store=on_redis()).bind_queue()
    assert gated.run(1) == ["a"]


def test_an_add_that_times_out_is_sent_again_and_takes_effect_once(on_redis, cable):
    queue = impl.Queue(on_redis(f"{cable.url}?socket_timeout=0.5"))
    cable.holds_back = b"slow"
    queue.add("slow")
    queue.add("next")
    cable.release.set()
    assert cable.released.wait(PATIENCE)
    assert [job.payload for job in queue.jobs("pending")] == ["slow", "next"]


def test_a_request_for_jobs_that_arrives_after_its_timeout_takes_none(on_redis, cable, new_worker, gated):
    worker = new_worker(gated, store=on_redis(f"{cable.url}?socket_timeout=0.5", lease=6000), auto_run=False)
    jobs = worker.bind_queue().add_all("abc")
    cable.holds_back = b"exchange"
    worker.start()
    assert [*gated.run(1), gated.next_started()] == ["a", "b"]
    cable.release.set()
    assert cable.released.wait(PATIENCE)
    assert [job.state for job in jobs] == ["deleted", "active", "pending"]


def test_a_cancel_whose_reply_is_lost_reports_that_it_worked(on_redis, cable):
    job = impl.Queue(on_redis(cable.url)).add("a")
    cable.loses_reply_to = b"move"
    job.cancel()
    assert (cable.loses_reply_to, job.state) == (None, "deleted")


def test_the_script_declares_a_key_so_an_acl_refuses_another_prefix_at_once(without_channels):
    with pytest.raises(impl.StoreError, match="no permissions to access"):
        impl.RedisStore(without_channels, prefix="another")


def test_closing_a_store_ends_its_unnamed_subscriptions_and_keeps_the_named(on_redis, new_worker):
    with on_redis() as store:
        for name in ("named", None):
            worker = new_worker(str, store=store)
            worker.subscribe(impl.Topic(store), name)
            worker.stop_and_wait(PATIENCE)
    assert [job.queue for job in impl.Topic(on_redis()).publish(1)] == ["topic/default/named"]


def test_the_unnamed_subscription_of_a_dead_worker_expires_and_a_living_one_does_not(on_redis, new_worker, clock):
    store = on_redis(clock=clock)
    topic = impl.Topic(store, capacity=2)
    dead, living = (new_worker(str, store=store) for _ in range(2))
    for worker in (dead, living):
        worker.subscribe(topic)
    dead.crash()
    published = []
    for _ in range(4):
        published.append(topic.publish(1))
        living.wait(PATIENCE)
        with store.lock:
            clock.advance(30)
    assert [len(jobs) for jobs in published] == [2, 2, 1, 1]
    assert {job.state for jobs in published for job in jobs} == {"deleted"}


WORKER = """
import signal, sys
from queuespec import impl

def handler(payload):
    print(payload, flush=True)
    return sys.stdin.readline()

worker = impl.Worker(handler, store=impl.RedisStore(sys.argv[1], prefix=sys.argv[2], lease=0.6))
signal.signal(signal.SIGTERM, lambda *_: worker.stop())
worker.bind_queue()
worker.wait_until_stopped()
"""


@pytest.fixture
def busy_process(restartable, on_redis, prefix):
    """A worker process, and the job that it runs until it is sent a line."""
    job = impl.Queue(on_redis(restartable.url)).add("a", max_retry=1, retry_delay=0, retention=500)
    argv = [sys.executable, "-c", WORKER, restartable.url, prefix]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "a\n"
            yield process, job
        finally:
            process.kill()


def test_a_worker_exits_on_sigterm_while_redis_is_down(busy_process, restartable):
    process, _ = busy_process
    restartable.kill()
    process.terminate()
    process.communicate("done\n", PATIENCE)
    assert process.returncode == 0


def test_a_frozen_workers_late_outcome_does_not_replace_a_newer_one(busy_process, restartable, on_redis, new_worker):
    process, job = busy_process
    process.send_signal(signal.SIGSTOP)
    new_worker(str.upper, store=on_redis(restartable.url, lease=1)).bind_queue()
    assert job.result(PATIENCE) == "A"
    process.send_signal(signal.SIGCONT)
    process.terminate()
    process.communicate("late\n", PATIENCE)
    assert (process.returncode, job.state, job.result(PATIENCE)) == (0, "completed", "A")
