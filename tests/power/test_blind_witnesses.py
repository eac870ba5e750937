"""The faults of benchmarks/blind are real faults. Nothing here asks whether a check finds them."""

import subprocess
import sys
from pathlib import Path


def test_a_sample_of_the_witnesses_fail_on_their_faults_and_pass_on_the_sound_queue():
    argv = [sys.executable, "-m", "benchmarks.blind", "4"]
    run = subprocess.run(argv, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert run.stdout == "75 distinct faults proved, of 240 to study and 60 held out\n"
