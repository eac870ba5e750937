"""`queuespec audit` on a million rows, beside the script that a user would write.

The log is seeded: 50 jobs a second with UUIDs, some delayed, a fifth of attempts failing, times in milliseconds, and
two columns that the audit does not need. Each figure is a whole process, start-up included, and the best of three
runs taken in turn with the peer's. The peer, audit_by_hand.py, uses the standard library and does less: it trusts
the file's form, and takes rows with equal times in the order written. Memory is the peak resident size.

The logs of real queues are those in tests/audit/logs, repeated with new ids and later times up to a million lines.
They have no peer, since a plain script would need each queue's rules.
"""

import csv
import json
import random
import re
import tempfile
import uuid
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count, islice
from pathlib import Path

from .figures import Figure, show
from .processes import run_module

ROWS = 1_000_000
COLUMNS = ("time", "job", "state", "queue", "host")
REAL_LOGS = Path(__file__).parents[1] / "tests" / "audit" / "logs"
_JOB_ID = re.compile(r'(?m)[0-9a-f-]{36}|(?<="jid":")\w+|(?<="jobId":")\w+|(?<=,)\d+(?=,)')


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        for rows, suffix in (ROWS // 10, "csv"), (ROWS, "csv"), (ROWS, "jsonl"):
            log = Path(folder, f"log.{suffix}")
            write_log(log, rows)
            runs = [
                (run_module("queuespec", "audit", str(log)), run_module("benchmarks.audit_by_hand", str(log)))
                for _ in range(3)
            ]
            ours, peer = map(min, zip(*runs, strict=True))
            yield Figure(f"audit, {rows:,} rows of {suffix}", ours[0], "s", "plain script", peer[0])
            yield Figure(f"audit, {rows:,} rows of {suffix}, memory", ours[1], "MiB", "plain script", peer[1])
        for real in sorted(REAL_LOGS.iterdir()):
            log = Path(folder, "real")
            repeat_log(real, log, ROWS)
            seconds, memory = min(run_module("queuespec", "audit", str(log)) for _ in range(3))
            yield Figure(f"audit, {ROWS:,} rows of {real.name}, {log.stat().st_size / 1e6:.0f} MB", seconds, "s")
            yield Figure(f"audit, {ROWS:,} rows of {real.name}, memory", memory, "MiB")


def repeat_log(source: Path, path: Path, size: int) -> None:
    lines = source.read_text().splitlines(keepends=True)
    header = lines.pop(0) if source.suffix == ".csv" else ""
    text = _JOB_ID.sub(r"\g<0>-COPY", "".join(lines))
    with path.open("w") as file:
        file.write(header)
        for copy in range(-(-size // len(lines))):
            # Every time in those logs begins in one of these two ways.
            later = text.replace("2027-01-02", str(date(2027, 1, 2) + timedelta(copy)))
            file.write(later.replace("1798899", str(1798899 + copy)).replace("COPY", str(copy)))


def write_log(path: Path, size: int) -> None:
    rows = sorted(islice(_events(random.Random(1)), size), key=lambda row: row[0])
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([COLUMNS, *rows])
        else:
            file.writelines(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows)


def _events(draw: random.Random) -> Iterator[tuple[str, ...]]:
    for number in count():
        job, now = str(uuid.UUID(int=draw.getrandbits(128))), 1.7e9 + number / 50
        life = ["scheduled"] * (draw.random() < 0.1) + ["pending", "active"]
        while draw.random() < 0.2:
            life += ["retry", "pending", "active"]
        for state in [*life, draw.choice(["completed", "deleted", "deleted", "archived"])]:
            now += draw.expovariate(20)
            yield datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds"), job, state, "mail", "worker-3"


if __name__ == "__main__":
    show(measure())
