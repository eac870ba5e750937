"""False alarms of `crashtest` on a sound deployment, while a spinning process for each core keeps the machine busy.

The deployment is the tests' small queue, whose lease of 0.9 s leaves little room for a slow machine. Each run has every
kind of fault and every scenario, but no less likely trials. Two run at once, which makes the machine busier still.
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from queuespec.adapters.libraries import path_with
from queuespec.conformance.crashtest import CrashReport, crashtest, run

from .false_alarms import busy_machine
from .figures import Figure, show

RUNS = 20
AT_ONCE = 2
DEPLOYMENT = Path(__file__).parents[1] / "tests/crashtest/planted/deployment.toml"


def measure(runs: int = RUNS) -> Iterator[Figure]:
    with busy_machine(), ProcessPoolExecutor(AT_ONCE) as pool:
        reports = list(pool.map(_one_run, range(runs)))
    verdicts = [report.verdict for report in reports]
    yield Figure(f"false alarms of crashtest, in {runs} runs", verdicts.count("fail"), "runs")
    yield Figure("inconclusive, in the same runs", verdicts.count("inconclusive"), "runs")
    yield Figure("judged, in the same runs", sum(report.coverage.covered for report in reports), "trials")


def _one_run(_: int) -> CrashReport:
    run.SPARE_TIME = 0
    report = crashtest(DEPLOYMENT, env=path_with(Path(sys.executable).parent))
    print(report.verdict, *(each.row for each in report.failures), *report.notes[:-1], sep="\n  ", file=sys.stderr)
    return report


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=RUNS)
    show(measure(parser.parse_args().runs))
