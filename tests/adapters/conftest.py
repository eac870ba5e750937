import shutil
import subprocess
import sys

import pytest

from queuespec.conformance.stores import private_redis


@pytest.fixture(scope="module")
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")
    with private_redis() as url:
        yield url


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The folder that libraries are installed into, in a cache that starts empty."""
    monkeypatch.setenv("QUEUESPEC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "targets"


@pytest.fixture
def queuespec(tmp_path):
    def run(*arguments, cwd=tmp_path):
        argv = [sys.executable, "-m", "queuespec", *map(str, arguments)]
        return subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=600)

    return run
