"""A default check beside the plain Hypothesis machine of plain_machine.py: the time to a pass of the reference.

Without `settle`, a check gets the reference with that op taken out, and the peer sleeps 100 ms after each call but a
wait. A time is the median of three seeds, except that the sleeping peer runs once, since that takes minutes.
Shorter waits would make a quicker pass, so a sample of the blind faults is also checked with `settle` and without.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import median

from queuespec.adapters.reference import Reference
from queuespec.conformance import Command, check
from tests.degraded import Unsettled, command
from tests.faults.trials import first_failure

from .blind.witnesses import Fault
from .blind_faults import sampled
from .figures import Figure, show
from .plain_machine import NAP, PEER, plain_failure

SAMPLE = 12
TIMED_RUNS = 3


class _Napping(Reference):
    """The peer's sleep before each look. The exact `settle` stays, so that no false alarm ends the timed run early."""

    def observe(self, worker: int = 0) -> dict[str, object]:
        time.sleep(NAP)
        return super().observe(worker)


def measure(sample: int | None = SAMPLE, seed: int = 0) -> Iterator[Figure]:
    check(Reference, phases=["tours"])  # Tours are planned once, and then read from the cache.
    yield from caught_without_settle(sampled(sample), seed)
    yield from times_to_a_pass(seed)


def caught_without_settle(faults: list[type[Fault]], seed: int) -> Iterator[Figure]:
    """A check goes on each core."""
    for how, settles in (("with settle", True), ("without settle", False)):
        with ProcessPoolExecutor() as pool:
            caught = sum(pool.map(partial(_is_caught, settles=settles, seed=seed), faults))
        yield Figure(f"caught {how}, of {len(faults)} blind faults", caught, "faults")


def _is_caught(fault: type[Fault], settles: bool, seed: int) -> bool:
    return bool(first_failure(fault if settles else type(fault.__name__, (fault,), {"settle": None}), seed=seed))


def times_to_a_pass(seed: int) -> Iterator[Figure]:
    """The peer stays in process, which is its quickest way."""
    for how, ours, theirs, their_runs in (
        ("with settle", Reference, Reference, TIMED_RUNS),
        ("without settle", Unsettled, _Napping, 1),
    ):
        their_time = _seconds_to_pass(partial(_passes_the_peer, theirs), seed, their_runs)
        for where, target in (("in process", ours), ("as a program", command(ours))):
            our_time = _seconds_to_pass(partial(_passes_a_check, target), seed)
            yield Figure(f"time to a pass, {how}, {where}", our_time, "s", PEER, their_time)


def _passes_a_check(target: type[Reference] | Command, seed: int) -> bool:
    return check(target, seed=seed).verdict == "pass"


def _passes_the_peer(adapter: type[Reference], seed: int) -> bool:
    return not plain_failure(adapter, seed, shrink=False)


def _seconds_to_pass(passes: Callable[[int], bool], first_seed: int, runs: int = TIMED_RUNS) -> float:
    times = []
    for seed in range(first_seed, first_seed + runs):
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
