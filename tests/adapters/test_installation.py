import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from queuespec.adapters.installation import installed

pytestmark = pytest.mark.usefixtures("cache")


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
