import asyncio
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conversation import conversation, conversation_in_process

from queuespec.conformance.kit import Adapter, JobFailed, Refused, settle_tasks, settle_threads
from queuespec.conformance.kit.gates import Gates
from queuespec.conformance.target import Command


class Threaded(Adapter):
    settle = settle_threads

    def reset(self, concurrency):
        self.pool = ThreadPoolExecutor(concurrency)
        self.futures = {}

    def close(self):
        self.pool.shutdown()

    def add(self, job):
        self.futures[job] = self.pool.submit(self.handle, job)

    def wait_job(self, job):
        try:
            return {"result": self.futures[job].result()}
        except JobFailed as failure:
            return {"failure": f"{failure.outcome}: {failure}"}


class Asynchronous(Adapter):
    settle = settle_tasks

    def reset(self, concurrency):
        self.slots = asyncio.Semaphore(concurrency)
        self.tasks = {}

    def add(self, job):
        self.tasks[job] = asyncio.create_task(self.run(job))

    async def run(self, job):
        async with self.slots:
            for _ in range(20):
                await asyncio.sleep(0)
            try:
                return {"result": await self.handle_async(job)}
            except JobFailed as failure:
                return {"failure": f"{failure.outcome}: {failure}"}

    async def wait_job(self, job):
        return await self.tasks[job]


@pytest.fixture(params=[Threaded, Asynchronous])
def adapter(request):
    with conversation_in_process(request.param) as adapter:
        adapter.call("reset", concurrency=1)
        yield adapter


def test_hello_follows_from_methods_signatures_and_attributes():
    class Mine(Threaded):
        profile = "varmq"
        retry_delay = 0.2
        wait_job = None

        def reset(self, concurrency, auto_run=True, capacity=None): ...
        def add(self, job, *, delay=0): ...
        def start(self): ...
        def helper(self): ...

    with conversation_in_process(Mine) as adapter:
        assert adapter.call("hello", protocol=1) == {
            "id": 0,
            "name": "Mine",
            "ops": ["reset", "settle", "start", "add", "finish"],
            "chains": True,
            "pipelining": True,
            "add_fields": ["delay"],
            "reset_fields": ["capacity"],
            "profile": "varmq",
            "retry_delay": 0.2,
        }


@pytest.mark.parametrize(
    ("members", "remedy"),
    [({"add": None}, "needs a method `add(self, job)`"), ({"start": lambda self: None}, "must take `auto_run`")],
)
def test_hello_says_what_an_incomplete_adapter_lacks(members, remedy):
    with conversation_in_process(type("Mine", (Threaded,), members)) as adapter:
        assert remedy in adapter.call("hello")["message"]


def test_a_refusal_is_the_queues_error_and_any_other_exception_the_adapters():
    class Mine(Threaded):
        def pause(self):
            raise Refused("stopped")

        def resume(self):
            raise KeyError("oops")

    with conversation_in_process(Mine) as adapter:
        adapter.call("reset", concurrency=1)
        assert adapter.call("pause", unknown_field=1) == {"id": 1, "error": "stopped"}
        broken = adapter.call("resume")
        assert broken["error"] == "adapter"
        assert "KeyError: 'oops' (test_python_kit.py, line" in broken["message"]
        assert "does not serve `tune`" in adapter.call("tune", concurrency=2)["message"]


def test_a_blocked_call_holds_up_no_other_and_returns_the_outcome(adapter):
    assert adapter.starts("add", job="a") == ["a"]
    wait = adapter.send("wait_job", job="a")
    assert adapter.starts("add", job="b") == []
    adapter.send("finish", job="a", outcome="panic", value="boom")
    assert {"id": wait, "failure": "panic: boom"} in adapter.settle()


def test_settle_returns_only_after_every_line_that_was_due(adapter):
    adapter.starts("add", job="j0")
    for n in range(200):
        adapter.send("add", job=f"j{n + 1}")
        wait = adapter.send("wait_job", job=f"j{n}")
        adapter.send("finish", job=f"j{n}", outcome="ok", value="v")
        lines = adapter.settle()
        assert {"id": wait, "result": "v"} in lines
        assert {"event": "started", "job": f"j{n + 1}"} in lines


def test_settle_sees_a_pool_that_a_later_op_makes_and_that_op_may_settle_too():
    class Restarting(Threaded):
        def restart(self):
            self.pool.shutdown()
            self.pool = ThreadPoolExecutor(1)
            self.pool.submit(int)
            self.settle()

    with conversation_in_process(Restarting) as adapter:
        adapter.call("reset", concurrency=1)
        adapter.call("restart")
        assert adapter.starts("add", job="a") == ["a"]


def test_settle_waits_for_a_thread_that_sleeps_and_for_one_that_joins_it():
    class Slow(Threaded):
        def add(self, job):
            sleeper = threading.Thread(target=time.sleep, args=(0.05,))
            sleeper.start()
            self.pool.submit(lambda: (sleeper.join(), self.handle(job)))

    with conversation_in_process(Slow) as adapter:
        adapter.call("reset", concurrency=1)
        assert adapter.starts("add", job="a") == ["a"]
    assert queue.SimpleQueue.__module__ == "_queue"


def test_settle_waits_for_a_thread_that_it_has_seen_waiting_and_that_has_since_been_woken():
    class Slow(Threaded):
        def add(self, job):
            self.pool.submit(lambda: time.sleep(0.02) or self.handle(job))

    with conversation_in_process(Slow) as adapter:
        adapter.call("reset", concurrency=1)
        for job in "abc":
            adapter.send("add", job=job)
            assert {"event": "started", "job": job} in adapter.settle()
            adapter.send("finish", job=job, outcome="ok")
            adapter.settle()


def test_a_reset_releases_old_handlers_and_silences_their_instance(adapter):
    adapter.send("add", job="held")
    adapter.send("add", job="queued")
    adapter.send("wait_job", job="queued")
    adapter.settle()
    assert adapter.lines_before(adapter.send("reset", concurrency=1))[0] == []
    assert adapter.starts("add", job="new") == ["new"]


def test_finish_opens_the_newest_gate_and_only_once():
    ended = []

    class Twice(Threaded):
        def add(self, job):
            attempt = len(self.futures)
            self.futures[attempt] = self.pool.submit(lambda: ended.append((attempt, self.handle(job))))

    with conversation_in_process(Twice) as adapter:
        adapter.call("reset", concurrency=2)
        adapter.starts("add", job="a")
        adapter.starts("add", job="a")
        adapter.starts("finish", job="a", outcome="ok", value="first")
        adapter.starts("finish", job="a", outcome="ok", value="second")
        assert ended == [(1, "first")]


def test_a_burst_exposes_a_race_of_a_few_microseconds():
    class Racy(Threaded):
        def tune(self, concurrency):
            self.futures["count"] = abs(self.futures.get("count", 0)) + 1

        def observe(self):
            return {"submitted": self.futures.pop("count")}

    def lost_an_update():
        for _ in range(4):
            adapter.send("tune", concurrency=1, burst=4)
        return adapter.call("observe")["submitted"] < 4

    usual = sys.getswitchinterval()
    with conversation_in_process(Racy) as adapter:
        adapter.call("reset", concurrency=1)
        assert any(lost_an_update() for _ in range(2000))
    assert sys.getswitchinterval() == usual


def test_a_chain_whose_second_call_blocks_still_writes_the_first_return(adapter):
    add, wait = adapter.send("add", job="a", chained=True), adapter.send("wait_job", job="a")
    assert sorted(adapter.settle(), key=len) == [{"id": add}, {"event": "started", "job": "a"}]
    adapter.send("finish", job="a", outcome="ok", value="v")
    assert adapter.lines_before(wait)[1]["result"] == "v"


def test_closing_a_session_ends_its_threads(adapter):
    before = set(threading.enumerate())
    with conversation_in_process(Threaded) as other:
        other.call("reset", concurrency=2)
        other.send("add", job="a")
        other.send("wait_job", job="a")
        other.settle()
        assert adapter.starts("add", job="b") == ["b"]  # One session's threads do not keep another from settling.
        started = {thread for thread in threading.enumerate() if thread.name.startswith("queuespec-")} - before
    for thread in started:
        thread.join(60)
    assert started
    assert not any(thread.is_alive() for thread in started)


NOISY = """
import os, threading
from queuespec.conformance.kit import Adapter, serve

class Noisy(Adapter):
    def reset(self, concurrency):
        print("from print", flush=True)
        os.write(1, b"from C\\n")
        threading.Thread(target=threading.Event().wait, daemon=False).start()
    def add(self, job): ...

serve(Noisy)
"""


def test_over_stdio_prints_go_to_stderr_and_a_stuck_thread_does_not_delay_the_exit(capfd):
    with conversation(Command([sys.executable, "-c", NOISY])) as adapter:
        assert adapter.lines_before(adapter.send("reset", concurrency=1)) == ([], {"id": 0})
    assert capfd.readouterr().err == "from print\nfrom C\n"


def test_the_kit_imports_only_the_standard_library():
    code = "import sys; old = {*sys.modules}; import queuespec.conformance.kit; print(*{*sys.modules} - old)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {module.partition(".")[0] for module in imported.split() if not module.startswith("_")}
    assert packages - sys.stdlib_module_names == {"queuespec"}
    assert "asyncio" not in packages


@pytest.mark.parametrize("cancellable", [True, False])
def test_a_cancelled_async_handler_is_reported_and_ends_only_if_it_is_cancellable(cancellable):
    class Cancelling(Asynchronous):
        async def run(self, job):
            return await self.handle_async(job, cancellable=cancellable)

        def cancel(self, job):
            self.tasks[job].cancel()

        def observe(self):
            return {"processing": sum(not task.done() for task in self.tasks.values())}

    with conversation_in_process(Cancelling) as adapter:
        adapter.call("reset", concurrency=1)
        adapter.starts("add", job="a")
        adapter.send("cancel", job="a")
        assert {"event": "cancelled", "job": "a"} in adapter.settle()
        assert adapter.call("observe")["processing"] == (not cancellable)


def test_a_handler_that_is_told_to_stop_before_it_reports_its_start_reports_both():
    lines = []
    gates = Gates(lines.append)
    gates.report_cancelled("a")
    gates.enter("a", lambda: None)
    assert [line["event"] for line in lines] == ["started", "cancelled"]
