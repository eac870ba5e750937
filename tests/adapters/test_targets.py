"""Opening a target by name, and what is said when that cannot be done."""

import shutil

import pytest
from conversation import conversation

from queuespec.adapters import TARGETS, open_target
from queuespec.conformance.errors import InputError

pytestmark = pytest.mark.usefixtures("cache")


def refusal(spelling, **options):
    with pytest.raises(InputError) as error, open_target(spelling, **options):
        pass
    return str(error.value)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("pqueue", "Did you mean p-queue?"),
        ("sidekiq", "Use one of: reference, "),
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


@pytest.mark.parametrize("name", ["reference", "reference-batched", "reference-pool", "reference-redis"])
def test_each_form_of_the_reference_answers_to_its_name(name, request):
    url = request.getfixturevalue("redis_url") if TARGETS[name].stores else None
    with open_target(name, redis_url=url) as command, conversation(command) as adapter:
        assert adapter.call("hello", protocol=1)["name"] == name


def test_every_library_is_pinned_to_one_release():
    versions = [target.version for target in TARGETS.values() if target.library]
    assert len(versions) == 11
    assert all(version.replace(".", "").isdigit() for version in versions)


@pytest.mark.parametrize(("target", "tool"), [("p-queue", "node"), ("varmq", "go"), ("rq", "redis-server")])
def test_a_missing_tool_is_named(target, tool, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert f"needs {tool}, which is not on PATH. Install" in refusal(target)


@pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")
def test_a_failed_installation_quotes_the_installer_and_leaves_nothing(monkeypatch, cache):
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
