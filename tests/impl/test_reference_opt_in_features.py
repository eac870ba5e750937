"""Final stops, cancelling a running job, blocking adds and recoveries, in memory and on Redis."""

import queue
from concurrent.futures import ThreadPoolExecutor

import pytest

from queuespec import impl

PATIENCE = 60


def reason_for(call, *arguments, **options):
    with pytest.raises(impl.Refused) as refusal:
        call(*arguments, **options)
    return refusal.value.reason


@pytest.fixture
def contexts():
    return queue.Queue()


@pytest.fixture
def attentive(gated, contexts):
    """As `gated`, and each attempt hands over its context."""

    def handler(payload):
        contexts.put(impl.job_context())
        return gated(payload)

    return handler


@pytest.fixture
def blocked_add(eventually):
    with ThreadPoolExecutor() as threads:

        def begin(full, payload):
            future = threads.submit(full.add, payload, wait_for_room=PATIENCE)
            eventually(lambda: full.store._room_waits)
            return future

        yield begin


def test_a_draining_stop_runs_even_a_paused_backlog_and_is_final(store, new_worker, gated):
    worker = new_worker(gated, store=store, on_stop="drain")
    jobs = worker.bind_queue()
    worker.pause()
    jobs.add_all("abc")
    worker.stop()
    assert (worker.status, reason_for(jobs.add, "d")) == ("stopping", "stopped")
    assert gated.run(3) == ["a", "b", "c"]
    worker.wait_until_stopped(PATIENCE)
    assert [reason_for(worker.start), reason_for(jobs.add_all, "d")] == ["stopped", "stopped"]


def test_a_dropping_stop_cancels_only_the_pending_jobs(store, new_worker, gated):
    worker = new_worker(gated, store=store, on_stop="drop")
    jobs = worker.bind_queue()
    running, pending = jobs.add_all("ab")
    later = jobs.add("c", delay=60)
    gated.next_started()
    worker.stop()
    with pytest.raises(impl.JobCancelled):
        pending.result(PATIENCE)
    gated.finish("a", 1)
    assert (running.result(PATIENCE), later.state) == (1, "scheduled")


def test_a_job_that_a_final_stop_leaves_is_logged_and_runs_on_a_new_worker(clock, new_worker, caplog):
    caplog.set_level("WARNING", "queuespec.impl")
    worker = new_worker(str.upper, clock=clock, on_stop="drain")
    jobs = worker.bind_queue()
    later = jobs.add("a", delay=60)
    worker.stop_and_wait(PATIENCE)
    assert "wait for a new worker: 1 scheduled" in caplog.text
    clock.advance(60)
    assert (worker.status, later.state) == ("stopped", "pending")
    new_worker(str.upper, store=worker.store).bind_queue()
    assert [later.result(PATIENCE), jobs.add("b").result(PATIENCE)] == ["A", "B"]


def test_a_final_stop_spares_a_queue_that_another_worker_serves(store, new_worker):
    leaving, staying = new_worker(str.upper, store=store, on_stop="drop"), new_worker(str.upper, store=store)
    jobs = leaving.bind_queue()
    staying.bind_queue()
    leaving.pause()
    staying.pause()
    before = jobs.add("a")
    leaving.stop()
    staying.resume()
    assert [before.result(PATIENCE), jobs.add("b").result(PATIENCE)] == ["A", "B"]


def test_a_final_stop_does_not_close_the_queue_for_other_processes(on_redis, new_worker):
    worker = new_worker(print, store=on_redis(), on_stop="drain")
    worker.bind_queue()
    worker.stop_and_wait(PATIENCE)
    assert impl.Queue(on_redis()).add("a").state == "pending"


def test_an_exit_drops_no_job_from_redis(on_redis, redis_url, prefix, run_program):
    job = impl.Queue(on_redis()).add("a")
    code = """
worker = impl.Worker(print, store=impl.RedisStore(sys.argv[1], prefix=sys.argv[2]), on_stop="drop")
worker.pause()
worker.bind_queue()
print(worker.pending)
"""
    assert run_program(code, redis_url, prefix).stdout == "1\n"
    assert job.state == "pending"


def test_a_cancelled_handler_is_told_and_its_job_is_not_retried(store, new_worker, gated, attentive, contexts):
    jobs = new_worker(attentive, 2, store=store).bind_queue()
    job = jobs.add("a", max_retry=3)
    own = contexts.get(timeout=PATIENCE)
    jobs.add("b")
    other = contexts.get(timeout=PATIENCE)
    assert (reason_for(job.cancel), own.cancelled) == ("job_active", False)
    job.cancel(running=True)
    assert (own.cancelled, other.cancelled, job.state) == (True, False, "active")
    gated.finish("a", RuntimeError())
    with pytest.raises(impl.JobCancelled):
        job.result(PATIENCE)


def test_a_cancelled_job_keeps_its_success_and_can_run_afresh(
    store, new_worker, gated, attentive, contexts, eventually
):
    job = new_worker(attentive, store=store).bind_queue().add("a", retention=60, max_retry=1)
    contexts.get(timeout=PATIENCE)
    job.cancel(running=True)
    gated.finish("a", 1)
    assert job.result(PATIENCE) == 1
    job.run_now()
    assert not contexts.get(timeout=PATIENCE).cancelled
    gated.finish("a", RuntimeError())
    eventually(lambda: job.state == "retry")


@pytest.mark.parametrize("is_heard", [True, False], ids=["by a message", "by a sweep"])
def test_a_cancel_reaches_a_handler_in_another_process(on_redis, new_worker, attentive, contexts, is_heard):
    store = on_redis(lease=3600 if is_heard else 3)
    new_worker(attentive, store=store).bind_queue()
    producer = on_redis()
    job = impl.Queue(producer).add("a")
    context = contexts.get(timeout=PATIENCE)
    if not is_heard:
        store._listener._receive = lambda message: None
    job.cancel(running=True)
    assert context.wait(PATIENCE)


def test_a_timeout_tells_only_the_attempt_that_ran_too_long(
    store, new_worker, attentive, contexts, advance, eventually
):
    job = new_worker(attentive, store=store).bind_queue().add("a", timeout=5, max_retry=1, retry_delay=1)
    first = contexts.get(timeout=PATIENCE)
    advance(5)
    assert first.wait(PATIENCE)
    eventually(lambda: job.state == "retry")
    advance(1)
    assert not contexts.get(timeout=PATIENCE).cancelled


def test_a_blocked_add_returns_once_there_is_room(store, new_worker, gated, blocked_add):
    jobs = new_worker(gated, store=store).bind_queue(capacity=1)
    jobs.add("a")
    gated.next_started()
    jobs.add("b")
    blocked = blocked_add(jobs, "c")
    assert not blocked.done()
    gated.finish("a")
    assert gated.run(2) == ["b", "c"]
    assert blocked.result(PATIENCE).payload == "c"


def test_a_blocked_add_sees_room_that_another_process_makes(on_redis, blocked_add):
    jobs = impl.Queue(on_redis(), capacity=1)
    jobs.add("a")
    blocked = blocked_add(jobs, "b")
    impl.Queue(on_redis()).purge()
    assert blocked.result(PATIENCE).state == "pending"


@pytest.mark.parametrize("reason", ["closed", "stopped"])
def test_a_blocked_add_is_refused_when_its_queue_ends(store, new_worker, gated, blocked_add, reason):
    worker = new_worker(gated, store=store, on_stop="drop")
    worker.pause()
    jobs = worker.bind_queue(capacity=1)
    jobs.add("a")
    blocked = blocked_add(jobs, "b")
    jobs.close() if reason == "closed" else worker.stop()
    assert reason_for(blocked.result, PATIENCE) == reason


def test_an_add_that_finds_no_room_adds_nothing(store):
    jobs = impl.Queue(store, capacity=2)
    jobs.add("a")
    with pytest.raises(TimeoutError, match="still full"):
        jobs.add_all("bc", wait_for_room=0.01)
    assert reason_for(jobs.add_all, "bcd", wait_for_room=PATIENCE) == "full"
    assert (jobs.length, store._room_waits) == (1, set())


def test_a_job_is_recovered_only_so_often_and_spends_no_retry(store, new_worker, gated, advance):
    jobs = impl.Queue(store)
    job = jobs.add("a", max_recoveries=2, max_retry=5)
    states = []
    for _ in range(3):
        worker = new_worker(gated, store=store)
        worker.bind_queue()
        gated.next_started()
        worker.crash()
        advance(store.lease)
        states.append(job.state)
    assert states == ["pending", "pending", "archived"]
    assert jobs.jobs("archived")[0].retried == 0
    for _ in range(3):
        gated.finish("a")


def test_a_cancelled_job_is_not_recovered(store, new_worker, gated, advance):
    worker = new_worker(gated, store=store)
    job = worker.bind_queue().add("a", max_recoveries=2)
    gated.next_started()
    job.cancel(running=True)
    worker.crash()
    advance(store.lease)
    with pytest.raises(impl.JobCancelled):
        job.result(PATIENCE)


def test_misuse_is_explained(new_worker):
    worker = new_worker(print, on_stop="drain")
    jobs = worker.bind_queue()
    for words, misuse in {
        "on_stop must be one of keep, drain, drop": lambda: impl.Worker(print, on_stop="flush"),
        "only a worker with on_stop": lambda: worker.subscribe(impl.Topic(worker.store)),
        "wait_for_room must be": lambda: jobs.add(1, wait_for_room=-1),
        "max_recoveries must be": lambda: jobs.add(1, max_recoveries=-1),
    }.items():
        with pytest.raises(ValueError, match=words):
            misuse()
    with pytest.raises(RuntimeError, match="only inside a handler"):
        impl.job_context()
