"""The Node kit, spoken to line by line, with no checker in between."""

import shutil
from contextlib import ExitStack

import pytest
from conversation import conversation

from queuespec.adapters.libraries import NODE_KIT
from queuespec.conformance.target import Command

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="install Node.js")


@pytest.fixture
def serving(tmp_path):
    """Start the kit on an adapter that is given as JavaScript."""
    with ExitStack() as stack:

        def start(adapter):
            script = tmp_path / "adapter.mjs"
            script.write_text(f'import {{ nextTurn, Refused, serve }} from "{NODE_KIT.as_uri()}"; serve({adapter});')
            return stack.enter_context(conversation(Command(["node", str(script)])))

        yield start


def test_functions_are_ops_and_other_properties_describe_the_adapter(serving):
    hello = serving("{name: 'q', results: true, reset() {}, add() {}, close() {}}").call("hello")
    assert hello == {"id": 0, "name": "q", "results": True, "chains": True, "ops": ["reset", "add", "finish"]}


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


def test_the_second_call_of_a_chain_follows_the_first_before_the_queue_has_a_turn(serving):
    adapter = serving("""{
        async add() { await nextTurn(); globalThis.pending = 1; setImmediate(() => pending--) },
        observe: () => ({pending}),
    }""")
    adapter.send("add", chained=True)
    assert adapter.lines_before(adapter.send("observe")) == ([{"id": 0}], {"id": 1, "pending": 1})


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
