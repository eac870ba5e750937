"""What the kits say of an adapter that hangs or fails in `reset` or `settle`."""

import runpy
import shutil
import sys

import pytest

from queuespec.adapters.libraries import NODE_KIT
from queuespec.conformance import AdapterError, Command, check

ADAPTERS = """
import asyncio, threading, time
from queuespec.conformance.kit import Adapter, serve, settle_threads

class Polling(Adapter):
    settle = settle_threads
    def reset(self, concurrency): self.jobs = []
    def add(self, job):
        threading.Thread(target=self.handle, args=(job,), daemon=True).start()
        threading.Thread(target=self.poll_for_jobs, daemon=True).start()
    def poll_for_jobs(self):
        while not self.kit.gates.released: time.sleep(0.01)

class Connecting(Adapter):
    async def reset(self, concurrency): await self.connect_to_broker()
    async def connect_to_broker(self): await asyncio.sleep(4)
    def add(self, job): pass

class Failing(Adapter):
    def reset(self, concurrency): raise OSError("no broker")
    def close(self): self.pool.shutdown()
    def add(self, job): pass

if __name__ == "__main__":
    import sys
    serve(globals()[sys.argv[1]])
"""


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    monkeypatch.setattr("queuespec.conformance.runner.instance.SILENCE_LIMIT", 2.5)
    monkeypatch.setattr("queuespec.conformance.runner.link.LONG_DEADLINE", 2.5)


@pytest.fixture(params=["class", "program"])
def adapter(request, tmp_path):
    (file := tmp_path / "adapters.py").write_text(ADAPTERS)
    if request.param == "class":
        return runpy.run_path(str(file)).get
    return lambda name: Command([sys.executable, str(file), name])


def error_of(target):
    with pytest.raises(AdapterError) as error:
        check(target, seed=1)
    return str(error.value)


def test_a_hang_in_settle_shows_the_thread_that_never_rests(adapter):
    message = error_of(adapter("Polling"))
    assert "poll_for_jobs (adapters.py, line " in message
    assert "inside add" not in message


def test_a_hang_in_an_async_reset_shows_what_it_awaits(adapter):
    assert "connect_to_broker (adapters.py, line " in error_of(adapter("Connecting"))


@pytest.mark.filterwarnings("error")
def test_a_failed_reset_is_not_followed_by_an_error_from_close(adapter, capsys):
    said = error_of(adapter("Failing")) + capsys.readouterr().err
    assert "no broker" in said
    assert "pool" not in said


@pytest.mark.skipif(not shutil.which("node"), reason="install Node.js")
@pytest.mark.parametrize(
    ("reset", "cause"),
    [("new Promise((end) => setTimeout(end, 60_000))", "waiting for: Timeout"), ("JSON.parse('')", "SyntaxError")],
)
def test_the_node_kit_explains_a_reset_that_hangs_or_fails(reset, cause):
    ops = f"name: 'q', add() {{}}, close: () => pool.end(), reset: () => {reset}"
    source = f"import {{ serve }} from '{NODE_KIT.as_uri()}'; serve({{ {ops} }});"
    message = error_of(Command(["node", "--input-type=module", "-e", source]))
    assert cause in message
    assert "pool" not in message
