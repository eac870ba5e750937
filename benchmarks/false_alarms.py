"""False alarms on a sound queue that has no `settle`, while a spinning process for each core keeps the machine busy.

A check gets the reference with that op taken out. The peer is the plain Hypothesis machine, which sleeps 5 ms after
each call, and has one run for every five of ours since it is slower. Each run has a seed of its own, and eight
go at once, which makes the machine busier still.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from math import ceil

from queuespec.adapters.reference import Reference
from queuespec.conformance import check
from tests.degraded import Unsettled

from .baseline import PEER
from .figures import Figure, show
from .plain_machine import NAP, plain_failure

RUNS = 10
AT_ONCE = 8
_SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): pass"


class _Sleeping(Reference):
    def settle(self) -> None:
        time.sleep(NAP)


def measure(runs: int = RUNS) -> Iterator[Figure]:
    their_runs = ceil(runs / 5)
    with _busy_machine(), ProcessPoolExecutor(AT_ONCE) as pool:
        alarms = pool.map(_their_alarm, range(their_runs))
        verdicts = Counter(pool.map(_our_verdict, range(runs)))
    what = f"false alarms without settle, in {runs} runs (the peer {their_runs})"
    yield Figure(what, 100 * verdicts["fail"] / runs, "%", PEER, 100 * sum(alarms) / their_runs)
    yield Figure(f"inconclusive, in the same {runs} runs", 100 * verdicts["inconclusive"] / runs, "%")


def _our_verdict(seed: int) -> str:
    return check(Unsettled, seed=seed).verdict


def _their_alarm(seed: int) -> bool:
    return bool(plain_failure(_Sleeping, seed, shrink=False))


@contextmanager
def _busy_machine() -> Generator[None]:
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
    show(measure(parser.parse_args().runs))
