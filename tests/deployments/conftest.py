import shutil

import pytest


@pytest.fixture(autouse=True)
def _needs_redis():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")
