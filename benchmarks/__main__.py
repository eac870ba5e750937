"""`python -m benchmarks [NAME...]`: run every benchmark, or those named, and print ours, the peer and the ratio."""

import argparse
from importlib import import_module

from .figures import show

BENCHMARKS = (
    *("checks", "blind_faults", "baseline", "witness", "planted_races", "false_alarms", "mutation", "known_bugs"),
    "crash_false_alarms",
    *("verification", "audit", "explore", "drawing"),
    *("throughput", "scale", "durability"),
    "crash_findings",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
names = parser.parse_args().names or BENCHMARKS
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"no benchmark is named {unknown.pop()}")
for name in names:
    print(f"\n## {name}\n")
    show(import_module(f".{name}", __package__).measure())
