"""From the start of a process to a shrunk failure on its screen, and how short that failure is.

For a sample of the blind development faults, `queuespec check` and the plain Hypothesis machine each run as a process
of their own, until they print FAIL. The check is also timed to its end.
Times are medians over the faults that neither side passes. A witness's length counts its
`reset`. One is reducible if it still breaks its rule with any one call taken out. A process that has printed no failure
after 20 s is given that time. `--all` takes some minutes.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from statistics import median

from queuespec.conformance import check
from queuespec.conformance.runner.connection import spelling
from tests.faults.trials import first_failure, removable_calls

from .blind.adapter import Sound
from .blind_faults import sampled
from .figures import Figure, show
from .plain_machine import PEER

SAMPLE = 12
PATIENCE = 20


def measure(sample: int | None = SAMPLE) -> Iterator[Figure]:
    check(Sound, phases=["tours"])  # Tours are planned once, and then read from the cache.
    faults = sampled(sample)
    our_times, our_ends, their_times = [], [], []
    for fault in faults:
        with tempfile.TemporaryDirectory() as folder:
            ours = _until_fail(folder, "queuespec", "check", spelling(fault), "--seed", "0", "--witnesses", folder)
            theirs = _until_fail(folder, "benchmarks.plain_machine", spelling(fault))
        if ours and theirs:
            our_times.append(ours[0])
            our_ends.append(ours[1])
            their_times.append(theirs[0])
    witnesses = {fault: failure for fault in faults if (failure := first_failure(fault, seed=0))}
    lengths = [len(failure.steps) for failure in witnesses.values()]
    reducible = sum(bool(removable_calls(fault, failure)) for fault, failure in witnesses.items())
    if not our_times:
        raise SystemExit("no fault of the sample was caught by both, so there are no times to compare")
    yield Figure(f"time to a witness, median of {len(our_times)}", median(our_times), "s", PEER, median(their_times))
    yield Figure("time to the end of a failing check", median(our_ends), "s", PEER, median(their_times))
    yield Figure(f"witness length, median of {len(lengths)}", median(lengths), "calls")
    yield Figure(f"reducible witnesses, of {len(lengths)}", reducible, "witnesses")


def _until_fail(folder: str, *module_and_arguments: str) -> tuple[float, float] | None:
    """The seconds until the process printed a failure, if it did, and until it ended."""
    environment = {**os.environ, "HYPOTHESIS_STORAGE_DIRECTORY": folder}
    began = time.perf_counter()
    command = [sys.executable, "-m", *module_and_arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        failed = any(line.startswith("FAIL") for line in process.stdout)
        seconds = time.perf_counter() - began
        process.communicate()
        watchdog.cancel()
    return (seconds, time.perf_counter() - began) if failed or seconds >= PATIENCE else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=SAMPLE)
    parser.add_argument("--all", action="store_const", const=None, dest="sample")
    show(measure(parser.parse_args().sample))
