"""Handlers that are async, that cannot run or that would deadlock, and errors in the worker's own code."""

import asyncio
import logging
import threading

import pytest

from queuespec import impl

PATIENCE = 60


async def double(n):
    await asyncio.sleep(0)
    return 2 * n


class AsyncCallable:
    async def __call__(self, n):
        return await double(n)


async def forgets_to_await(n):
    return double(n)


def generator(n):
    yield n


async def async_generator(n):
    yield n


@pytest.mark.parametrize("timeout", [None, 500])
@pytest.mark.parametrize("handler", [double, lambda n: double(n), AsyncCallable(), forgets_to_await])
def test_an_async_handler_runs_to_its_end(store, new_worker, handler, timeout):
    assert new_worker(handler, store=store).bind_queue().add(21, timeout=timeout).result(PATIENCE) == 42


def test_async_handlers_run_at_once_and_can_share_asyncio_objects(new_worker):
    barrier = asyncio.Barrier(3)
    jobs = new_worker(lambda _: barrier.wait(), 3).bind_queue().add_all("abc")
    assert {job.result(PATIENCE) for job in jobs} == {0, 1, 2}


@pytest.mark.parametrize("error", [ValueError, SystemExit, asyncio.CancelledError, impl.SkipRetry])
def test_an_async_handlers_error_fails_only_its_job(new_worker, error):
    async def handler(fails):
        if fails:
            raise error

    bad, good = new_worker(handler).bind_queue().add_all([True, False])
    with pytest.raises(impl.JobFailed, match=error.__name__):
        bad.result(PATIENCE)
    assert good.result(PATIENCE) is None


@pytest.mark.parametrize("function", [generator, async_generator])
def test_a_generator_is_refused_as_a_handler_and_fails_the_job_as_a_result(new_worker, function):
    with pytest.raises(TypeError, match="yield"):
        impl.Worker(function)
    with pytest.raises(impl.JobFailed, match="generator"):
        new_worker(lambda n: function(n)).bind_queue().add(1).result(PATIENCE)


@pytest.mark.parametrize(
    "call",
    [
        *("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped", "restart"),
        *("wait_and_pause", "pause_and_wait", "wait_and_stop", "stop_and_wait"),
    ],
)
@pytest.mark.parametrize("route", ["direct", "with a timeout", "through asyncio"])
def test_a_handler_that_waits_for_its_own_worker_gets_an_error_and_changes_nothing(new_worker, call, route):
    def handler(_):
        blocking = getattr(worker, call)
        return asyncio.to_thread(blocking) if route == "through asyncio" else blocking()

    worker = new_worker(handler)
    with pytest.raises(impl.JobFailed, match="Deadlock"):
        worker.bind_queue().add(1, timeout=500 if route == "with a timeout" else None).result(PATIENCE)
    assert worker.status == "idle"


def test_a_handler_can_stop_its_worker_and_wait_for_another(new_worker):
    other = new_worker(str)
    worker = new_worker(lambda n: (other.bind_queue().add(n).result(), other.wait(), worker.stop())[0])
    assert worker.bind_queue().add(1).result(PATIENCE) == "1"
    worker.wait_until_stopped(PATIENCE)


def test_a_handler_that_waits_for_its_own_job_gets_an_error(store, new_worker):
    worker = new_worker(lambda _: job.wait(), 2, store=store, auto_run=False)
    job = worker.bind_queue().add(1)
    worker.start()
    with pytest.raises(impl.JobFailed, match="its own job"):
        job.result(PATIENCE)


def test_a_handler_can_wait_for_a_new_job_only_while_a_slot_is_left_to_run_it(new_worker):
    queue = new_worker(lambda depth: depth and 1 + queue.add(depth - 1).result(), 3).bind_queue()
    assert queue.add(2).result(PATIENCE) == 2
    with pytest.raises(impl.JobFailed, match="every slot"):
        queue.add(3).result(PATIENCE)


def test_an_async_handler_cannot_block_the_event_loop_on_a_job(new_worker):
    async def handler(n):
        return inner.add(n).result()

    inner = new_worker(double).bind_queue()
    with pytest.raises(impl.JobFailed, match="to_thread"):
        new_worker(handler).bind_queue().add(1).result(PATIENCE)


@pytest.fixture
def refuse_threads(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    return lambda: monkeypatch.setattr(threading.Thread, "start", refuse)


def test_when_no_thread_can_start_every_job_still_ends(new_worker, refuse_threads, caplog):
    caplog.set_level("WARNING", "queuespec.impl")
    queue = new_worker(str, 4).bind_queue()
    refuse_threads()
    jobs = [*queue.add_all(range(8)), queue.add(8, delay=0.01)]
    assert [job.result(PATIENCE) for job in jobs] == [*"012345678"]
    assert "can't start new thread" in caplog.text
    assert queue.add(9, timeout=500).result(PATIENCE) == "9"


def test_an_async_handler_runs_even_if_the_event_loop_gets_no_thread(run_program):
    done = run_program("""
import asyncio
queue = impl.Worker(lambda n: asyncio.sleep(0, n)).bind_queue()
def refuse(thread):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
print(queue.add(1).result())
""")
    assert done.stdout == "1\n"


def test_a_start_or_an_add_that_gets_no_thread_changes_nothing(new_worker, refuse_threads, monkeypatch):
    worker = new_worker(str, auto_run=False)
    queue = worker.bind_queue()
    refuse_threads()
    for call in (worker.start, lambda: queue.add(1, delay=0.01)):
        with pytest.raises(RuntimeError, match="thread"):
            call()
    assert (worker.status, queue.jobs("scheduled")) == ("initiated", [])
    monkeypatch.undo()
    worker.start()
    assert queue.add(2, delay=0.01).result(PATIENCE) == "2"


def test_a_log_filter_that_raises_does_not_leave_the_job_active(new_worker, monkeypatch, caplog):
    caplog.set_level("WARNING", "queuespec.impl")
    monkeypatch.setattr(logging.getLogger("queuespec.impl"), "filters", [lambda record: 1 / 0])
    with pytest.raises(impl.JobFailed):
        new_worker(int).bind_queue().add("x").result(PATIENCE)


def test_a_context_callback_that_raises_does_not_break_the_stop(new_worker):
    worker, called = new_worker(str), []
    worker.context.on_cancel(lambda: 1 / 0)
    worker.context.on_cancel(lambda: called.append(True))
    worker.stop_and_wait(PATIENCE)
    assert called


class FlakyStore(impl.MemoryStore):
    failures = 0

    def exchange(self, ended, wanted):
        if ended and ended[0][1][1] is None and self.failures:
            self.failures -= 1
            raise MemoryError
        return super().exchange(ended, wanted)


def test_an_unexpected_error_in_a_dispatch_is_tried_again(new_worker):
    store = FlakyStore()
    store.failures = 1
    assert new_worker(str, store=store).bind_queue().add(1).result(PATIENCE) == "1"


def test_an_unexpected_error_that_lasts_fails_the_job_and_the_waits(new_worker):
    store = FlakyStore(lease=0.01)
    store.failures = 1000
    worker = new_worker(str, store=store)
    job = worker.bind_queue().add(1)
    with pytest.raises(impl.QueueError, match="MemoryError"):
        worker.wait(10)
    assert worker.processing == 0
    with pytest.raises(impl.JobFailed):
        job.result(PATIENCE)
