"""How long each picture takes, as the wall time of the whole command, start-up included: the best of three runs.

The histories are recorded from the model. In the one with a long backlog, every waiting job could claim a lane in every
row. All are verified as they are drawn. There is no peer: no other tool draws this model or reads these histories.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from queuespec.conformance.protocol.history import dump_history

from . import recorded
from .figures import Figure, show


def _seconds(*arguments: str | Path) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "queuespec", *arguments], check=True)
        return time.perf_counter() - began

    return min(once() for _ in range(3))


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for which, file in (("worker", "a.svg"), ("job", "a.svg"), ("job --all", "a.svg"), ("job --all", "a.png")):
            yield Figure(f"diagram {which} -o {file}", _seconds("diagram", *which.split(), "-o", folder / file), "s")
        yield Figure("timeline of the waits", _seconds("timeline", "-o", folder / "a.html"), "s")
        history = folder / "history.jsonl"
        for lines, backlog in ((10_000, 4), (10_000, 1_500), (100_000, 4)):
            history.write_bytes(dump_history(recorded.history(lines, settled=False, backlog=backlog)))
            what = f"timeline of {lines:,} lines, with backlogs of {backlog:,}"
            yield Figure(what, _seconds("timeline", history, "-o", folder / "a.html"), "s")


if __name__ == "__main__":
    show(measure())
