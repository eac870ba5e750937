import shutil
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from queuespec.conformance.errors import InputError
from queuespec.conformance.kit import Adapter
from queuespec.conformance.stores import private_postgres, private_redis, reachable_redis

needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")
needs_postgres = pytest.mark.skipif(
    not (shutil.which("initdb") or Path("/usr/lib/postgresql").exists()), reason="install postgresql"
)


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@needs_redis
def test_the_private_redis_wants_its_password_and_ends_on_ctrl_c():
    with pytest.raises(KeyboardInterrupt), private_redis() as url:
        assert redis.Redis.from_url(url).ping()
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", urlsplit(url).port, retry=None).ping()
        raise KeyboardInterrupt
    assert not listening(url)


@needs_postgres
def test_the_private_postgres_wants_its_password_and_ends_with_the_block():
    with private_postgres() as url:
        with psycopg.connect(url) as connection:
            folder = Path(connection.execute("show data_directory").fetchone()[0])
        with pytest.raises(psycopg.OperationalError, match="password"):
            psycopg.connect(url, password="wrong")
    assert not listening(url)
    assert not folder.exists()


@pytest.mark.parametrize(
    "store", [pytest.param("redis", marks=needs_redis), pytest.param("postgres", marks=needs_postgres)]
)
def test_a_private_server_ends_when_its_owner_is_killed(store):
    code = f"from queuespec.conformance.stores import *\nwith private_{store}() as url: print(url, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        url = owner.stdout.readline().strip()
        assert listening(url)
        owner.kill()
    Adapter.until(lambda: not listening(url))


def test_an_unreachable_redis_is_named_without_its_password():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(InputError, match=f"^cannot reach Redis at {address}: ") as error:
            reachable_redis(f"redis://:secret@{address}")
    assert "secret" not in str(error.value)
