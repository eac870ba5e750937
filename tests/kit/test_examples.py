import runpy
from pathlib import Path

import pytest

from queuespec.conformance import check

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(("file", "name"), [("thread_pool.py", "ThreadPool"), ("asyncio_pool.py", "AsyncioPool")])
def test_an_example_of_at_most_60_lines_passes_with_full_coverage(file, name):
    assert len((EXAMPLES / file).read_text().splitlines()) <= 60
    report = check(runpy.run_path(str(EXAMPLES / file))[name], seed=1)
    assert report.verdict == "pass", report.failures
    assert report.coverage.covered == report.coverage.total
