"""`python -m benchmarks.blind`: prove that each witness fails on its fault, and passes on the sound queue."""

from . import development, held_out
from .adapter import Sound
from .witnesses import replayed

faults = [*development.FAULTS, *held_out.FAULTS]
if replayed([fault.witness for fault in faults], Sound).verdict != "pass":
    raise SystemExit("the sound queue does not pass every witness")
if unproved := [fault.__name__ for fault in faults if replayed([fault.witness], fault).verdict != "fail"]:
    raise SystemExit(f"these faults do not fail their witnesses: {', '.join(unproved)}")
distinct = len({fault.__name__ for fault in faults})
print(f"{distinct} distinct faults proved: {len(development.FAULTS)} for development, {len(held_out.FAULTS)} held out")
