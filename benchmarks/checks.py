"""A default check as a whole process: through each interface, and on each bundled target. The best of two runs.

"First" is a run with no tours in the cache. Installing a target is not timed, and one that cannot be installed is left
out. "Ten times" gives the check ten times the seconds, to show that steps a second and memory stay level.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from queuespec.adapters import TARGETS

from .figures import Figure, show
from .processes import run_module

IN_PROCESS = "queuespec.adapters.reference:Reference"
IMPORTS = "from queuespec.adapters.reference import Reference\n"
SCRIPT = IMPORTS + "from queuespec.conformance import check\nassert check(Reference, seed=0).verdict == 'pass'\n"
TEST = IMPORTS + "from queuespec.conformance.plugin import rule_tests\ntest = rule_tests(Reference)\n"
VERDICT_CODES = (0, 1)


def _seconds(*arguments: str, runs: int = 2, **variables: str) -> float | None:
    """None if the command gives no verdict."""
    times = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "script.py").write_text(SCRIPT)
            Path(folder, "test_it.py").write_text(TEST)
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, *arguments], cwd=folder, env=os.environ | variables, capture_output=True
            )
            times.append(time.perf_counter() - began)
        if done.returncode not in VERDICT_CODES:
            return None
    return min(times)


def measure() -> Iterator[Figure]:
    check = ("-m", "queuespec", "check", "--seed", "0")
    with tempfile.TemporaryDirectory() as empty:
        times = {
            "--help": _seconds("-m", "queuespec", "--help"),
            "check reference, first": _seconds(*check, runs=1, QUEUESPEC_CACHE=empty),
        }
    times["check of the reference in process, by the CLI"] = _seconds(*check, IN_PROCESS)
    times["check of the reference in process, by Python"] = _seconds("script.py")
    times["check of the reference in process, by pytest"] = _seconds("-m", "pytest", "test_it.py")
    yield from (Figure(what, seconds, "s") for what, seconds in times.items() if seconds)
    for name in TARGETS:
        if seconds := _seconds(*check, name):
            yield Figure(f"check {name}", seconds, "s")
    yield from _at_ten_times()


def _at_ten_times() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        for budget in (4, 40):
            seconds, peak = run_module("queuespec", "check", "--budget", str(budget), "--json", str(report))
            yield Figure(
                f"check reference --budget {budget}", json.loads(report.read_text())["steps"] / seconds, "steps/s"
            )
            yield Figure(f"check reference --budget {budget}: peak memory", peak, "MiB")


if __name__ == "__main__":
    show(measure())
