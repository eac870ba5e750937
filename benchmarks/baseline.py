"""A default check beside the plain Hypothesis machine of plain_machine.py: faults caught, and time to a pass.

Both drive the same adapter classes in this process, on the same seed, and stop at their first failure. By default they
meet a sample of the planted faults; `--all` takes some minutes. For the pass without `settle`, a check gets the
reference with that op taken out, and the peer sleeps 5 ms after each call but a wait.
A time is the median of three seeds.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import median

from queuespec.adapters.reference import Reference
from queuespec.conformance import Command, check
from tests.degraded import Unsettled, command
from tests.faults import FAULTS
from tests.faults.planting import Fault
from tests.faults.trials import first_failure

from .figures import Figure, show
from .plain_machine import NAP, plain_failure

SAMPLE = 12
TIMED_RUNS = 3
PEER = "plain Hypothesis"


class _Napping(Reference):
    """The peer's sleep before each look. The exact `settle` stays, so that no false alarm ends the timed run early."""

    def observe(self, worker: int = 0) -> dict[str, object]:
        time.sleep(NAP)
        return super().observe(worker)


def sampled(count: int | None) -> list[type[Fault]]:
    return FAULTS if count is None else random.Random(0).sample(FAULTS, count)


def measure(sample: int | None = SAMPLE, seed: int = 0) -> Iterator[Figure]:
    check(Reference, phases=["tours"])  # Tours are planned once, and then read from the cache.
    yield from faults_caught(sampled(sample), seed)
    yield caught_without_settle(sampled(sample), seed)
    yield from times_to_a_pass(seed)


def faults_caught(faults: list[type[Fault]], seed: int) -> Iterator[Figure]:
    ours = [fault.__name__ for fault in faults if not first_failure(fault, seed=seed)]
    theirs = [fault.__name__ for fault in faults if not plain_failure(fault, seed, shrink=False)]
    print(f"missed by a check: {ours}\nmissed by the peer: {theirs}", file=sys.stderr)
    total = len(faults)
    yield Figure(f"caught, of {total} planted faults", total - len(ours), "faults", PEER, total - len(theirs), True)


def caught_without_settle(faults: list[type[Fault]], seed: int) -> Figure:
    """Shorter waits would make a quicker pass, so this shows what the waits still catch. A check goes on each core."""
    with ProcessPoolExecutor() as pool:
        caught = list(pool.map(partial(_is_caught_without_settle, seed=seed), faults))
    missed = [fault.__name__ for fault, is_caught in zip(faults, caught, strict=True) if not is_caught]
    print(f"missed without settle: {missed}", file=sys.stderr)
    return Figure(f"caught without settle, of {len(faults)}", sum(caught), "faults")


def _is_caught_without_settle(fault: type[Fault], seed: int) -> bool:
    return bool(first_failure(type(fault.__name__, (fault,), {"settle": None}), seed=seed))


def times_to_a_pass(seed: int) -> Iterator[Figure]:
    """The peer stays in process, which is its quickest way."""
    for how, ours, theirs in (("with settle", Reference, Reference), ("without settle", Unsettled, _Napping)):
        their_time = _seconds_to_pass(partial(_passes_the_peer, theirs), seed)
        for where, target in (("in process", ours), ("as a program", command(ours))):
            our_time = _seconds_to_pass(partial(_passes_a_check, target), seed)
            yield Figure(f"time to a pass, {how}, {where}", our_time, "s", PEER, their_time)


def _passes_a_check(target: type[Reference] | Command, seed: int) -> bool:
    return check(target, seed=seed).verdict == "pass"


def _passes_the_peer(adapter: type[Reference], seed: int) -> bool:
    return not plain_failure(adapter, seed, shrink=False)


def _seconds_to_pass(passes: Callable[[int], bool], first_seed: int) -> float:
    times = []
    for seed in range(first_seed, first_seed + TIMED_RUNS):
        began = time.perf_counter()
        if not passes(seed):
            raise SystemExit("the reference did not pass")
        times.append(time.perf_counter() - began)
    return median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    show(measure(None if options.all else SAMPLE, options.seed))
