"""`python -m benchmarks.blind [N]`: prove that each witness, or each Nth, fails on its fault and on no sound queue."""

import sys

from . import development, held_out
from .adapter import Sound
from .witnesses import replayed

faults = [*development.FAULTS, *held_out.FAULTS][:: int(sys.argv[1]) if sys.argv[1:] else 1]
if replayed([fault.witness for fault in faults], Sound).verdict != "pass":
    raise SystemExit("the sound queue does not pass every witness")
if unproved := [fault.__name__ for fault in faults if replayed([fault.witness], fault).verdict != "fail"]:
    raise SystemExit(f"these faults do not fail their witnesses: {', '.join(unproved)}")
distinct = len({fault.__name__ for fault in faults})
print(f"{distinct} distinct faults proved, of {len(development.FAULTS)} to study and {len(held_out.FAULTS)} held out")
