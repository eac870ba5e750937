"""An adapter of one's own asks for a private server."""

import shutil
import socket
import sys
from urllib.parse import urlsplit

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")

ADAPTER = """
import os, pathlib, redis
from queuespec.conformance.kit import Adapter, serve

client = redis.Redis.from_url(os.environ["QUEUESPEC_REDIS_URL"])
pathlib.Path("url").write_text(os.environ["QUEUESPEC_REDIS_URL"])

class NeverRuns(Adapter):
    def reset(self, concurrency): client.delete("jobs")
    def add(self, job): client.rpush("jobs", job)
    def settle(self): pass

if __name__ == "__main__":
    serve(NeverRuns)
"""


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", ["--store", "redis", "--", sys.executable, "adapter.py"]),
        ('[tool.queuespec]\ntarget = "adapter:NeverRuns"\nstores = ["redis"]', []),
    ],
)
def test_the_server_runs_for_the_check_and_the_replay_command_asks_for_one_too(table, words, queuespec, tmp_path):
    (tmp_path / "adapter.py").write_text(ADAPTER)
    (tmp_path / "pyproject.toml").write_text(table)
    checked = queuespec("check", *words)
    assert checked.returncode == 1, checked.stdout + checked.stderr
    assert "--store redis" in checked.stdout
    address = urlsplit((tmp_path / "url").read_text())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))


def test_an_unknown_store_is_refused(queuespec):
    checked = queuespec("check", "--store", "mysql", "--", "true")
    assert (checked.returncode, "postgres" in checked.stderr) == (2, True)
