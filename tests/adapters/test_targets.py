import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from queuespec.adapters import TARGETS, open_target
from queuespec.adapters.installation import installed
from queuespec.adapters.redis_server import private_redis, reachable_redis
from queuespec.conformance.errors import InputError
from queuespec.conformance.kit import Adapter

needs_redis = pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QUEUESPEC_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "targets"


@dataclass
class FakeLibrary:
    name: str = "fake"
    source: bytes = b"one"
    meanwhile: object = lambda: None

    def ingredients(self):
        return [self.source]

    def install(self, folder, version):
        (folder / "release").write_text(version)
        self.meanwhile()


def refusal(spelling, **options):
    with pytest.raises(InputError) as error, open_target(spelling, **options):
        pass
    return str(error.value)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("pqueue", "Did you mean p-queue?"),
        ("celery", "The targets are reference, "),
        ("reference@1.0", "has no other release"),
        ("rq@", "give an exact one"),
        ("rq@latest", "give an exact one"),
        ("rq@1/../../elsewhere", "give an exact one"),
        ("p-queue@1 --global", "give an exact one"),
    ],
)
def test_a_bad_name_or_release_is_refused_with_the_remedy(spelling, message):
    assert message in refusal(spelling)


def test_case_and_spaces_do_not_matter_in_a_name():
    with open_target(" Reference ") as command:
        assert command.name == "reference"


def test_every_library_is_pinned_to_one_release():
    versions = [target.version for target in TARGETS.values() if target.library]
    assert len(versions) == 8
    assert all(version.replace(".", "").isdigit() for version in versions)


@pytest.mark.parametrize(("target", "tool"), [("p-queue", "node"), ("varmq", "go"), ("rq", "redis-server")])
def test_a_missing_tool_is_named(target, tool, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"needs {tool}, which is not on PATH. Install" in refusal(target)


@needs_redis
def test_a_failed_installation_quotes_the_installer_and_leaves_nothing(monkeypatch, cache, tmp_path):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("UV_OFFLINE", "1")
    message = refusal("huey@0.0.0")
    assert message.startswith("cannot install huey 0.0.0")
    assert "huey==0.0.0" in message
    assert list(cache.iterdir()) == []


def test_an_unusable_cache_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("QUEUESPEC_CACHE", str(tmp_path / "file"))
    assert "QUEUESPEC_CACHE moves the cache" in refusal("p-queue")


def test_a_library_is_installed_once_for_each_release_and_each_source():
    said = []
    first = installed(FakeLibrary(), "1.0", said.append)
    assert installed(FakeLibrary(), "1.0", said.append) == first
    assert len(said) == 1
    assert said[0].startswith("Installing fake 1.0")
    others = installed(FakeLibrary(), "2.0", said.append), installed(FakeLibrary(source=b"two"), "1.0", said.append)
    assert len({first, *others}) == 3


def test_an_interrupted_installation_is_not_trusted_later(cache):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        installed(FakeLibrary(meanwhile=interrupt), "1.0", print)
    assert list(cache.iterdir()) == []


def test_two_installations_at_once_end_as_one(cache):
    library = FakeLibrary(meanwhile=threading.Barrier(2, timeout=60).wait)
    with ThreadPoolExecutor(2) as pool:
        folders = set(pool.map(lambda _: installed(library, "1.0", print), range(2)))
    assert folders == set(cache.iterdir())
    assert (folders.pop() / "release").read_text() == "1.0"


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


@needs_redis
def test_the_private_redis_wants_its_password_and_ends_on_ctrl_c():
    import redis

    with pytest.raises(KeyboardInterrupt), private_redis() as url:
        assert redis.Redis.from_url(url).ping()
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", urlsplit(url).port, retry=None).ping()
        raise KeyboardInterrupt
    assert not listening(url)


@needs_redis
def test_the_private_redis_ends_when_its_owner_is_killed(tmp_path):
    code = "from queuespec.adapters.redis_server import *\nwith private_redis() as url: print(url, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        url = owner.stdout.readline().strip()
        assert listening(url)
        owner.kill()
    Adapter.until(lambda: not listening(url))


def test_a_redis_server_that_fails_is_quoted(monkeypatch, tmp_path):
    (tmp_path / "redis-server").write_text("#!/bin/sh\necho out of memory\n")
    (tmp_path / "redis-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "out of memory" in refusal("rq")


@pytest.mark.parametrize("url", ["localhost:6379", "http://localhost", "redis://:secret@localhost:port", "redis://"])
def test_a_malformed_redis_url_is_refused_with_an_example(url):
    message = refusal("rq", redis_url=url)
    assert "should read like redis://localhost:6379" in message
    assert "secret" not in message


def test_an_unreachable_redis_is_named_without_its_password():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(InputError, match=f"^cannot reach Redis at {address}: ") as error:
            reachable_redis(f"redis://:secret@{address}")
    assert "secret" not in str(error.value)
