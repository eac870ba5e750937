import shutil

import pytest

from queuespec.conformance.crashtest import crashtest


@pytest.fixture(autouse=True)
def _needs_redis():
    if not shutil.which("redis-server"):
        pytest.skip("install redis-server")


@pytest.fixture
def first_failure():
    """Run a crash test only until a failure is confirmed."""

    def stop(_):
        raise KeyboardInterrupt

    def run(deployment, **narrowing):
        report = crashtest(deployment.file, env=deployment.env, on_failure=stop, **narrowing)
        assert report.failures, report.notes
        return report.failures[0]

    return run
