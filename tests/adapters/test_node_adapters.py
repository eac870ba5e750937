"""The Node kit and adapters, spoken to line by line, with no checker in between."""

import shutil
from contextlib import ExitStack

import pytest
import redis
from conversation import conversation

from queuespec.adapters import open_target
from queuespec.adapters.libraries import NODE_KIT
from queuespec.adapters.redis_server import private_redis
from queuespec.conformance.target import Command

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="install Node.js and npm")


@pytest.fixture
def serving(tmp_path):
    """Start the kit on an adapter that is given as JavaScript."""
    with ExitStack() as stack:

        def start(adapter):
            script = tmp_path / "adapter.mjs"
            script.write_text(f'import {{ nextTurn, Refused, serve }} from "{NODE_KIT.as_uri()}"; serve({adapter});')
            return stack.enter_context(conversation(Command(["node", str(script)])))

        yield start


@pytest.fixture(scope="module")
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")
    with private_redis() as url:
        yield url


@pytest.fixture
def bullmq(redis_url):
    with open_target("bullmq", redis_url=redis_url) as command, conversation(command) as adapter:
        yield adapter


def test_functions_are_ops_and_other_properties_describe_the_adapter(serving):
    hello = serving("{name: 'q', results: true, reset() {}, add() {}, close() {}}").call("hello")
    assert hello == {"id": 0, "name": "q", "results": True, "ops": ["reset", "add", "finish"]}


def test_a_refusal_is_told_apart_from_a_fault_in_the_adapter(serving):
    adapter = serving("{pause() { throw new Refused('stopped') }, resume() { throw new Error('typo') }}")
    assert adapter.call("pause") == {"id": 0, "error": "stopped"}
    assert adapter.call("resume") == {"id": 1, "error": "adapter", "message": "Error: typo"}
    assert adapter.call("toString")["error"] == "adapter"


def test_neither_logging_nor_a_stray_return_value_reaches_stdout(serving):
    adapter = serving("{pause() { console.log('pausing'); return {error: 'none'} }}")
    assert adapter.lines_before(adapter.send("pause")) == ([], {"id": 0})


def test_every_call_of_a_burst_starts_before_the_first_one_goes_on(serving):
    adapter = serving("{async observe() { globalThis.n = (globalThis.n ?? 0) + 1; await null; return {pending: n} }}")
    calls = [adapter.send("observe", burst=3) for _ in range(3)]
    assert [adapter.lines_before(call)[1]["pending"] for call in calls] == [3, 3, 3]


def test_reset_lets_go_of_held_handlers_and_silences_later_ones(serving):
    adapter = serving("""{
        reset(call, handle) { Object.assign(globalThis, {handle, chain: Promise.resolve()}) },
        add({job}) { chain = chain.then(() => handle(job)) },
        close: () => chain,
        settle: () => nextTurn(),
    }""")
    adapter.call("reset")
    assert adapter.starts("add", job="a") == ["a"]
    assert adapter.starts("add", job="b") == []
    assert adapter.starts("reset") == []
    assert adapter.starts("add", job="c") == ["c"]


def test_a_p_queue_timeout_fires_on_the_mocked_clock_and_not_before():
    with open_target("p-queue") as command, conversation(command) as adapter:
        adapter.call("reset", concurrency=1)
        assert adapter.starts("add", job="a", timeout=3600) == ["a"]
        assert adapter.starts("add", job="b") == []
        assert adapter.starts("advance", seconds=3599) == []
        assert adapter.starts("advance", seconds=1) == ["b"]
        assert "timed out" in adapter.call("wait_job", job="a")["failure"]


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
                adapter.starts("add", job=f"a{run}", priority=1, max_retry=1)
                adapter.starts("add", job=f"b{run}", priority=2, key="k")
                adapter.starts("add", job=f"c{run}", priority=2, delay=60)
                assert adapter.starts("finish", job=f"a{run}", outcome="error") == [f"b{run}"]
                assert adapter.starts("crash") == [f"b{run}"]
                adapter.call("pause")
        assert server.keys() == [b"queuespec:theirs"]
