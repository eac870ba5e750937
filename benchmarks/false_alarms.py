"""False alarms on a sound queue that has no `settle`, while a spinning process for each core keeps the machine busy.

A check gets the reference with that op taken out. The peer is the plain Hypothesis machine, which sleeps 100 ms after
each call, as a careful author would on a loaded CI machine. A longer sleep trades time for fewer false alarms, so both
are reported. Each side runs the same seeds, eight at once, which makes the machine busier still. A time is the median
of the runs that passed. Eight runs of the peer take about seven minutes.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from statistics import median

from queuespec.adapters import open_target
from queuespec.adapters.reference import Reference
from queuespec.conformance import Report, check
from tests.degraded import Unsettled

from .figures import Figure, show
from .plain_machine import NAP, PEER, plain_failure

RUNS = 8
AT_ONCE = 8
_SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"


class _Sleeping(Reference):
    def settle(self) -> None:
        time.sleep(NAP)


def measure(runs: int = RUNS) -> Iterator[Figure]:
    with busy_machine(), ProcessPoolExecutor(AT_ONCE) as pool:
        ours = list(pool.map(partial(_timed, _our_verdict), range(runs)))
        theirs = list(pool.map(partial(_timed, _their_verdict), range(runs)))
    our_alarms, their_alarms = (len(_times_of("fail", side)) for side in (ours, theirs))
    yield Figure(f"false alarms without settle, in {runs} runs", our_alarms, "runs", PEER, their_alarms)
    yield Figure("inconclusive, in the same runs", len(_times_of("inconclusive", ours)), "runs")
    our_passes, their_passes = (_times_of("pass", side) for side in (ours, theirs))
    if our_passes:
        their_time = median(their_passes) if their_passes else None
        yield Figure("time to a pass, in the same runs", median(our_passes), "s", PEER, their_time)


def on_a_target(name: str, runs: int) -> Iterator[Figure]:
    """Two runs at once. A target may have real bugs, so each failure is printed for a reader to judge."""
    with busy_machine(), ProcessPoolExecutor(2) as pool:
        reports = list(pool.map(partial(_report_on, name), range(runs)))
    for rule, count in Counter(rule for report in reports for rule in {each.rule for each in report.failures}).items():
        yield Figure(f"{name} broke {rule}, in {runs} runs", count, "runs")
    yield Figure("inconclusive, in the same runs", sum(each.verdict == "inconclusive" for each in reports), "runs")
    yield Figure("time for a check, in the same runs", median(each.seconds for each in reports), "s")


def _report_on(name: str, seed: int) -> Report:
    with open_target(name) as target:
        report = check(target, seed=seed)
    witnesses = (f"{each.rule}: {'; '.join(step.call for step in each.steps)}" for each in report.failures)
    print(f"seed {seed}: {report.verdict}", *witnesses, *report.notes, sep="\n  ", file=sys.stderr, flush=True)
    return report


def _timed(verdict_of: Callable[[int], str], seed: int) -> tuple[str, float]:
    began = time.perf_counter()
    return verdict_of(seed), time.perf_counter() - began


def _times_of(wanted: str, runs: list[tuple[str, float]]) -> list[float]:
    return [seconds for verdict, seconds in runs if verdict == wanted]


def _our_verdict(seed: int) -> str:
    return check(Unsettled, seed=seed).verdict


def _their_verdict(seed: int) -> str:
    return "fail" if plain_failure(_Sleeping, seed, shrink=False) else "pass"


@contextmanager
def busy_machine() -> Generator[None]:
    """A spinner also ends by itself if this process dies."""
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN, str(os.getpid())]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=RUNS)
    parser.add_argument("--target", help="check this bundled target instead, with no peer")
    options = parser.parse_args()
    show(on_a_target(options.target, options.runs) if options.target else measure(options.runs))
