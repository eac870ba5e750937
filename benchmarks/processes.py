"""Timing a whole process, start-up included, and reading its peak resident size."""

import subprocess
import sys
import time

# A child's peak starts from its parent's, so a small process in between does the measuring.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run_module(*module_and_arguments: str) -> tuple[float, float]:
    """Seconds and MiB. The process must exit with 0."""
    began = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-Sc", _PEAK, sys.executable, "-m", *module_and_arguments])
    return time.perf_counter() - began, int(peak) / 1024
