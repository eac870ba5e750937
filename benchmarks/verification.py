"""`queuespec verify` on long histories: lines a second and peak memory, start-up included, at two sizes.

The histories are recorded from the model under the `common` profile, with two slots, waits, pauses, cancels and one
failure in ten. A settled one has a `settle` after each call, as the checker's own do. In an unsettled one the oracle
must follow every order in which the queue could have made its unprompted moves.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from queuespec.conformance.protocol.history import dump_history

from .figures import Figure, show
from .processes import run_module
from .recorded import history

KINDS = {
    "settled": {"settled": True},
    "unsettled": {"settled": False},
    "unsettled, with timeouts": {"settled": False, "timeout": 60},
    "settled, with backlogs of 2,000": {"settled": True, "backlog": 2_000},
}


def measure(lines: int = 1_000_000) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "history.jsonl")
        for kind, options in KINDS.items():
            for size in (lines // 10, lines):
                file.write_bytes(dump_history(history(size, **options)))
                seconds, peak = run_module("queuespec", "verify", str(file))
                yield Figure(f"verify {size:,} lines, {kind}", size / seconds, "lines/s")
                yield Figure(f"verify {size:,} lines, {kind}: peak memory", peak, "MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    show(measure(parser.parse_args().lines))
