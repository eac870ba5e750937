"""`queuespec explore` as a whole process: the default run, and one scene at two sizes.

The default is every scene under every profile, with four jobs, two slots and one blocked call. The `retries` scene
shows whether the cost of a state grows with their number. There is no peer: no other checker runs this model.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .figures import Figure, show
from .processes import run_module

RETRIES = ("--scene", "retries", "--profile", "reference")
RUNS = {"the default run": (), "retries, 4 jobs": RETRIES, "retries, 6 jobs": (*RETRIES, "--jobs", "6")}


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        for name, options in RUNS.items():
            seconds, memory = run_module("queuespec", "explore", *options, "--json", str(report))
            states = sum(run["states"] for run in json.loads(report.read_text())["scenes"] if not run["same_as"])
            yield Figure(f"explore, {name}, {states:,} states", seconds, "s")
            yield Figure(f"explore, {name}, memory", memory, "MiB")


if __name__ == "__main__":
    show(measure())
