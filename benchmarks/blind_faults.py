"""How many of the faults in benchmarks/blind a default check catches, and how many the plain Hypothesis machine does.

Both drive the same adapter classes in this process, on the same seed, and stop at their first failure. Both must first
pass the sound queue. A set takes a few minutes. Improve the checker on `development`, and publish `held_out`.
"""

import argparse
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module

from queuespec.conformance import check
from tests.faults.trials import first_failure

from .blind.adapter import Sound
from .blind.witnesses import Fault
from .figures import Figure, show
from .plain_machine import PEER, plain_failure

SETS = ("development", "held_out")


def sampled(count: int | None, set_name: str = "development") -> list[type[Fault]]:
    faults = import_module(f".blind.{set_name}", __package__).FAULTS
    return faults if count is None else random.Random(0).sample(faults, min(count, len(faults)))


def measure(set_names: Sequence[str] = SETS, sample: int | None = None, seed: int = 0) -> Iterator[Figure]:
    if check(Sound, seed=seed).verdict != "pass" or plain_failure(Sound, seed, shrink=False):
        raise SystemExit("the sound queue did not pass, so a failure would prove nothing")
    for set_name in set_names:
        faults = sampled(sample, set_name)
        ours, our_time = count_caught("a check", faults, partial(first_failure, seed=seed))
        theirs, their_time = count_caught(PEER, faults, lambda fault: plain_failure(fault, seed, shrink=False))
        yield Figure(f"caught, of {len(faults)} blind faults ({set_name})", ours, "faults", PEER, theirs, True)
        yield Figure("time spent on them", our_time, "s", PEER, their_time)
        alone, _ = count_caught("our machine", faults, partial(first_failure, seed=seed, phases=["machine"], budget=3))
        yield Figure("caught by our Hypothesis machine alone, in 3 s each", alone, "faults", PEER, theirs, True)


def count_caught(
    tester: str, faults: list[type[Fault]], failure_of: Callable[[type[Fault]], object]
) -> tuple[int, float]:
    """How many faults were caught, and in how many seconds. Only development faults are named when they are missed."""
    began = time.perf_counter()
    missed = [fault.__name__ for fault in faults if not failure_of(fault)]
    if faults[0] in sampled(None):
        print(f"missed by {tester}: {', '.join(missed) or 'none'}", file=sys.stderr)
    return len(faults) - len(missed), time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--sample", type=int, help="try only this many faults")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    show(measure([options.set], options.sample, options.seed))
