import shutil
import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def _needs_redis():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")


@pytest.fixture
def queuespec(tmp_path):
    def run(*arguments, cwd=tmp_path):
        argv = [sys.executable, "-m", "queuespec", *map(str, arguments)]
        return subprocess.run(argv, cwd=cwd, capture_output=True, text=True, timeout=600)

    return run
