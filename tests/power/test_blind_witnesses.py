"""The faults of benchmarks/blind are real faults. Nothing here asks whether a check finds them."""

import subprocess
import sys
from pathlib import Path


def test_each_witness_fails_on_its_fault_and_passes_on_the_sound_queue():
    argv = [sys.executable, "-m", "benchmarks.blind"]
    run = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert run.stdout == "120 distinct faults proved: 60 for development, 60 held out\n"
