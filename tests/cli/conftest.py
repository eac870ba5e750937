import os
import shutil
import subprocess
import sys

import pytest
import tiny_queue


@pytest.fixture
def project(tmp_path):
    shutil.copy(tiny_queue.__file__, tmp_path)
    return tmp_path


@pytest.fixture
def queuespec(project):
    def run(*arguments, cwd=project, env=(), **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        argv = [sys.executable, "-m", "queuespec", *arguments]
        done = subprocess.run(argv, cwd=cwd, env={**os.environ, **dict(env)}, text=True, timeout=300, **options)
        assert "Traceback" not in (done.stderr or "")
        return done

    return run
