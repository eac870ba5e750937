import shutil
from itertools import count

import pytest

from queuespec.conformance import verify

AWKWARD_NAMES = ("<script>alert(1)</script>", '"a" -> b', "งานที่หนึ่ง", "a&amp;b \\G ]]> `%%`")
OPS = ["reset", "add", "finish", "wait", "cancel", "purge", "pause", "resume", "observe", "settle"]


class Recording(list):
    """A history, written call by call."""

    def __init__(self, name="demo"):
        super().__init__([{"id": 0, "op": "hello", "protocol": 1}, {"id": 0, "name": name, "ops": OPS}])
        self._ids = count(1)
        self.call("reset", concurrency=1)

    def open(self, op, **fields):
        self.append({"id": next(self._ids), "op": op, **fields})
        return self[-1]["id"]

    def call(self, op, answer=None, starts=None, **fields):
        self.append({"id": self.open(op, **fields), **(answer or {})})
        if starts:
            self.append({"event": "started", "job": starts})


@pytest.fixture(params=AWKWARD_NAMES)
def awkward(request):
    return request.param


@pytest.fixture
def recording():
    return Recording


@pytest.fixture
def hung_wait():
    """Makes a history in which a wait stays blocked on a drained queue."""

    def record(name="demo", job="a"):
        lines = Recording(name)
        lines.call("add", job=job, starts=job)
        lines.open("wait")
        lines.call("finish", job=job, outcome="ok")
        lines.call("settle")
        return lines

    return record


@pytest.fixture
def report(hung_wait):
    """A failed report with a job's move of each kind: covered, missed, broken, and all the rest unsupported."""
    report = verify(hung_wait())
    report.coverage.taken = ["add: new>pending"]
    report.coverage.missed = ["success: active>deleted [no retention]"]
    report.coverage.assumed = {}
    report.failures[0].row = "cancel: scheduled>deleted"
    report.failures[0].replay = "queuespec replay saved.jsonl demo"
    return report


@pytest.fixture(scope="module")
def browser():
    """While it is open its event loop holds the main thread, so it must close before other modules' tests."""
    playwright = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    chromium = shutil.which("chromium") or pytest.skip("install Debian's chromium package")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, timeout=120_000)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens content as a file. The test fails on any console error, dialog, or request for anything else."""
    pages, complaints, names = [], [], count()

    def open_page(content, suffix="html", fragment="", fake_clock=False, **options):
        path = tmp_path / f"{next(names)}.{suffix}"
        path.write_text(content, encoding="utf-8")
        page = browser.new_page(**options)
        pages.append(page)
        page.set_default_timeout(120_000)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or complaints.append(request.url))
        if fake_clock:
            page.clock.install(time=0)
            page.clock.pause_at(3600)
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert complaints == []
