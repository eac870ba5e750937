"""The reference as a library. Tests that take `store` run in memory and on Redis."""

import gc
import os
import random
import re
import subprocess
import sys
import threading
import weakref
from datetime import UTC, datetime
from pathlib import Path

import pytest

from queuespec import impl

PATIENCE = 60


def refusal(call, *arguments, **options):
    with pytest.raises(impl.Refused) as caught:
        call(*arguments, **options)
    return caught.value.reason


def test_the_five_line_example_works():
    done = []
    worker = impl.Worker(done.append, concurrency=4)
    queue = worker.bind_queue()
    job = queue.add("x")
    worker.wait()
    worker.stop_and_wait()
    assert (done, job.state, worker.status) == (["x"], "deleted", "stopped")


def test_importing_the_queue_does_not_import_redis():
    code = "import sys, queuespec.impl; sys.exit('redis' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_job_gives_its_result_its_failure_or_that_it_was_cancelled(store, new_worker):
    worker = new_worker(lambda n: 1 / n, store=store, auto_run=False)
    good, bad, cancelled = worker.bind_queue().add_all([4, 0, 1])
    cancelled.cancel()
    worker.start()
    assert good.result(PATIENCE) == 0.25
    with pytest.raises(impl.JobFailed, match="ZeroDivisionError: division by zero"):
        bad.result(PATIENCE)
    with pytest.raises(impl.JobCancelled):
        cancelled.result(PATIENCE)
    worker.wait(PATIENCE)
    assert worker.counters == impl.Counters(submitted=3, completed=2, successful=1, failed=1)


def test_a_job_whose_handler_raises_is_logged_and_kept_to_be_run_again(store, new_worker, gated, caplog):
    caplog.set_level("WARNING", "queuespec.impl")
    queue = new_worker(gated, store=store).bind_queue()
    gated.finish("a", KeyError("oops"))
    queue.add("a").wait(PATIENCE)
    assert "KeyError: 'oops'" in caplog.text
    [archived] = queue.jobs("archived")
    gated.finish("a", 7)
    archived.run_now()
    assert (archived.payload, archived.result(PATIENCE)) == ("a", 7)


@pytest.mark.parametrize(
    "wait",
    [
        *("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped", "restart"),
        *("wait_and_pause", "pause_and_wait", "wait_and_stop", "stop_and_wait"),
    ],
)
def test_every_wait_takes_a_timeout(new_worker, gated, wait):
    worker = new_worker(gated)
    job = worker.bind_queue().add("a")
    gated.next_started()
    for blocked in (getattr(worker, wait), job.wait, job.result):
        with pytest.raises(TimeoutError):
            blocked(timeout=0.001)
    gated.finish("a")


def test_a_job_can_be_due_at_a_moment(store, clock, advance, new_worker):
    queue = new_worker(str, store=store, auto_run=False).bind_queue()
    later = queue.add("later", at=datetime.fromtimestamp(clock.now() + 10, UTC))
    past = queue.add("past", at=clock.now() - 10)
    advance(9)
    assert (later.state, past.state) == ("scheduled", "pending")
    advance(1)
    assert [job.payload for job in queue.jobs("pending")] == ["past", "later"]


def test_the_real_clock_fires_timers_in_order_of_due_time(new_worker, gated):
    queue = new_worker(gated).bind_queue()
    queue.add("never", delay=3600)
    queue.add("cancelled", delay=1800).cancel()
    queue.add("first", delay=0.01)
    queue.add("second", delay=0.02)
    assert gated.run(2) == ["first", "second"]
    queue.purge()


def test_the_default_back_off_grows_with_each_retry():
    job = impl.Queue(impl.MemoryStore()).add("a", max_retry=9)
    for job.retried in range(9):
        state, delay = job.next_state(RuntimeError())
        assert state == "retry"
        assert 0 <= delay - job.retried**4 - 15 <= 29 * (job.retried + 1)


def test_lower_priority_numbers_go_first_and_ties_keep_their_order(store, new_worker, gated):
    worker = new_worker(gated, store=store, auto_run=False)
    queue = worker.bind_queue()
    for name, priority in zip("abcde", (5, -1000, 5, 1000, 0), strict=True):
        queue.add(name, priority=priority)
    worker.start()
    assert gated.run(5) == list("beacd")


@pytest.mark.parametrize(
    ("strategy", "order"),
    [("rank", "ccaaab"), ("round_robin", "cabcaa"), ("longest", "acacab"), ("shortest", "bccaaa")],
)
def test_the_strategy_picks_a_source_for_each_job(store, new_worker, gated, strategy, order):
    worker = new_worker(gated, store=store, strategy=strategy, auto_run=False)
    for name, rank, count in (("a", None, 3), ("b", None, 1), ("c", 1, 2)):
        worker.bind_queue(name, rank=rank).add_all(name * count)
    worker.start()
    assert "".join(gated.run(6)) == order


def test_a_queue_refuses_when_full_closed_or_holding_the_key(store):
    queue = impl.Queue(store, capacity=2)
    first = queue.add("a", key="k")
    assert refusal(queue.add, "b", key="k") == "duplicate"
    assert refusal(queue.add_all, "bc") == "full"
    first.cancel()
    queue.add("b", key="k")
    queue.close()
    assert (refusal(queue.add, "c"), queue.length) == ("closed", 1)


def test_a_topic_gives_each_subscriber_what_was_published_after_it_joined(store, new_worker):
    topic, seen = impl.Topic(store, capacity=2), ([], [])
    early, late = (new_worker(log.append, store=store, auto_run=False) for log in seen)
    assert refusal(topic.publish, 0) == "no_subscriber"
    early.subscribe(topic)
    topic.publish(1)
    late.subscribe(topic)
    topic.publish(2)
    assert refusal(topic.publish, 3) == "full"
    for worker in (early, late):
        worker.start()
        worker.wait_and_pause(PATIENCE)
    assert seen == ([1, 2], [2])
    topic.publish(4)
    late.unsubscribe(topic)
    assert (early.pending, late.pending) == (1, 0)
    topic.close()
    assert refusal(topic.publish, 5) == "closed"


def test_a_batch_leaves_the_queue_stays_pending_and_is_not_spread_by_a_higher_limit(new_worker, gated):
    worker = new_worker(gated, prefetch=3)
    queue = worker.bind_queue()
    jobs = queue.add_all("abcd")
    assert gated.next_started() == "a"
    assert (queue.length, worker.pending, jobs[1].state) == (1, 3, "pending")
    worker.tune(2)
    assert gated.next_started() == "d"
    worker.tune(1)
    jobs[1].cancel()
    gated.finish("a")
    assert gated.next_started() == "c"


def test_parked_jobs_run_first_and_in_order(new_worker, gated):
    worker = new_worker(gated, prefetch=3)
    queue = worker.bind_queue()
    queue.add_all("abcd")
    gated.next_started()
    worker.pause()
    gated.finish("a")
    worker.wait(PATIENCE)
    assert (queue.length, worker.pending) == (1, 3)
    worker.resume()
    assert gated.run(3) == list("bcd")


def test_a_timeout_fails_the_attempt_and_frees_its_slot(store, advance, new_worker, gated):
    queue = new_worker(gated, store=store).bind_queue()
    slow = queue.add("slow", timeout=5)
    queue.add("next")
    gated.next_started()
    advance(5)
    assert gated.run(1) == ["next"]
    gated.finish("slow", "too late")
    with pytest.raises(impl.JobFailed, match="TimeoutError"):
        slow.result(PATIENCE)


def test_a_crash_fails_the_running_jobs_once_their_leases_expire(store, advance, new_worker, gated):
    worker = new_worker(gated, 2, store=store)
    queue = worker.bind_queue()
    jobs = [queue.add("a", max_retry=1, retry_delay=100), queue.add("b")]
    assert {gated.next_started(), gated.next_started()} == {"a", "b"}
    advance(1000)  # A live worker keeps its leases.
    worker.crash()
    gated.finish("a")
    advance(20)
    assert [job.state for job in jobs] == ["active", "active"]
    advance(10)
    assert [job.state for job in jobs] == ["retry", "archived"]
    with pytest.raises(impl.JobFailed, match="LeaseExpired"):
        jobs[1].result(PATIENCE)
    gated.finish("b")


def test_cancelling_the_parent_context_stops_the_worker_now_and_at_every_start(new_worker):
    parent, started = impl.Context(), threading.Event()
    worker = new_worker(lambda _: started.set() or worker.context.wait(PATIENCE), context=parent)
    job = worker.bind_queue().add(None)
    assert started.wait(PATIENCE)
    parent.cancel()
    assert job.result(PATIENCE) is True
    worker.wait_until_stopped(PATIENCE)
    worker.start()
    assert worker.status == "stopped"


def test_a_limit_below_1_means_the_number_of_cpus(new_worker):
    worker = new_worker(str, 0)
    assert worker.concurrency == os.cpu_count()
    assert refusal(worker.tune, os.cpu_count()) == "same_concurrency"


def test_racing_producers_and_pauses_lose_no_job_and_repeat_none(store, new_worker):
    done = []
    worker = new_worker(done.append, 4, store=store)
    queue = worker.bind_queue()
    producers = [threading.Thread(target=lambda k=k: [queue.add(n) for n in range(k, 2000, 4)]) for k in range(4)]
    for producer in producers:
        producer.start()
    for _ in range(20):
        worker.pause_and_wait(PATIENCE)
        worker.resume()
    for producer in producers:
        producer.join()
    worker.wait(PATIENCE)
    assert sorted(done) == list(range(2000))


def test_finished_jobs_and_stopped_workers_leave_nothing_behind(clock):
    class Payload:
        pass

    before = set(threading.enumerate())
    worker = impl.Worker(id, 4, clock=clock)
    queue = worker.bind_queue()
    options = ({}, {"key": "k"}, {"delay": 5}, {"retention": 5}, {"timeout": 500}, {"delay": 500})
    payloads = [weakref.ref(queue.add(Payload(), **each).payload) for each in options]
    worker.wait(PATIENCE)
    clock.advance(5)
    worker.wait_and_stop(PATIENCE)
    queue.purge()
    for thread in set(threading.enumerate()) - before:
        thread.join(PATIENCE)
        assert not thread.is_alive()
    gc.collect()
    assert [payload() for payload in payloads] == [None] * len(options)


def test_closing_the_store_ends_a_wait_with_an_error(store):
    job = impl.Queue(store).add("a")
    threading.Timer(0.01, store.close).start()
    with pytest.raises(impl.StoreError, match="closed"):
        job.wait(PATIENCE)


@pytest.mark.parametrize(
    "options",
    [
        *({"delay": -1}, {"delay": float("nan")}, {"delay": "5"}, {"at": float("inf")}, {"at": "noon"}),
        *({"delay": 1, "at": 1}, {"priority": 1.5}, {"priority": 1001}, {"max_retry": -1}, {"key": ""}),
        *({"retention": float("inf")}, {"timeout": -1}),
    ],
    ids=str,
)
def test_a_bad_option_is_named_and_adds_nothing(options):
    queue = impl.Queue(impl.MemoryStore())
    with pytest.raises(ValueError, match=next(iter(options))):
        queue.add("a", **options)
    assert queue.jobs("pending") == queue.jobs("scheduled") == []


@pytest.mark.parametrize("options", [{"priority": True}, {"max_retry": True}, {"timeout": False}], ids=str)
def test_a_bool_among_the_options_counts_as_its_number(store, options):
    queue = impl.Queue(store)
    added = queue.add("a", **options)
    assert [job.options for job in queue.jobs("pending")] == [added.options]


def test_a_capacity_of_true_counts_as_one(store, new_worker):
    topic = impl.Topic(store, capacity=True)
    new_worker(print, store=store, auto_run=False).subscribe(topic)
    for submit in (impl.Queue(store, capacity=True).add, topic.publish):
        submit("a")
        with pytest.raises(impl.Refused, match="full"):
            submit("b")


def test_the_manuals_examples_in_memory_print_what_they_say():
    manual = (Path(__file__).parents[2] / "docs/reference-queue.md").read_text()
    examples = [code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "RedisStore" not in code]
    run = subprocess.run([sys.executable, "-c", "\n".join(examples)], capture_output=True, text=True, timeout=PATIENCE)
    assert run.stdout.splitlines() == ["49", "told to stop", "{'order': 1}", "TOMORROW"], run.stderr


def test_pending_jobs_keep_their_order_through_any_mix_of_moves():
    store, dice, expected, archived = impl.MemoryStore(), random.Random(0), [], []
    queue = impl.Queue(store)
    for step in range(5000):
        action = dice.choice(["add", "add", "archive", "archive", "run_now", "run_now", "take"])
        if action == "add":
            expected.append(queue.add(step, priority=dice.randrange(2)))
        elif action == "archive" and expected:
            archived.append(expected.pop(dice.randrange(len(expected))))
            archived[-1].archive()
        elif action == "run_now" and archived:
            expected.append(archived.pop())
            expected[-1].run_now()
        elif action == "take":
            count = dice.randrange(4)
            assert store.exchange((), [("default", count)]) == expected[:count]
            del expected[:count]
        expected.sort(key=lambda job: job.options.priority)
        assert queue.length == len(expected)
    assert queue.jobs("pending") == expected
