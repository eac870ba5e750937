"""Does a default check find real bugs that it was told nothing about?

Each bug was reported against a library and fixed in a later release. The buggy release gets a plain `queuespec check`.
A release may have other faults too, so a failure is credited to the bug only if its witness makes the calls that the
bug needs, is short enough, and passes `queuespec replay` on the fixed release. The table below is for this scoring
alone: the checker never sees it.

    python -m benchmarks.known_bugs [--seed N] [TARGET ...]

Exits with 1 if a bug is missed. Seconds are the report's own, so installing a library is not counted.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .figures import Figure, show

Line = dict[str, Any]
PASSED, FAILED, BROKEN = 0, 1, 2


@dataclass(frozen=True)
class KnownBug:
    target: str
    buggy: str
    fixed: str
    fault: str
    needs: tuple[str, ...]
    """What every witness of this fault has among its ops, fields and outcomes. `a|b` is either."""
    most_calls: int = 10


PAUSE = "pause|pause_and_wait"
KNOWN_BUGS = (
    # 2.4.1 breaks this rule in two ways, and a check reports either. 2.4.2 fixed only one.
    KnownBug("p-queue", "2.4.1", "6.6.2", "a wait returns with a job pending", (PAUSE, "wait_until_idle"), 8),
    KnownBug("p-queue", "9.0.1", "9.1.0", "a purge leaves a wait blocked", ("wait_until_idle", "purge"), 8),
    KnownBug("bullmq-worker", "5.73.4", "5.73.5", "a resumed worker takes no job", (PAUSE, "resume")),
    KnownBug("bullmq", "3.13.0", "3.13.1", "a job run again ignores a pause", (PAUSE, "run_now")),
    KnownBug("rq", "1.10.0", "1.10.1", "a cancelled job stays scheduled", ("delay|max_retry", "cancel")),
    KnownBug("rq", "1.5.2", "1.6.0", "a delayed job is not retried", ("delay", "max_retry", "error|panic")),
    KnownBug("dramatiq", "1.17.0", "1.17.1", "a job with no retries is retried", ("error|panic",)),
    KnownBug("huey", "3.6.0", "3.6.1", "a job starts before its eta", ("absolute",)),
)


def measure(bugs: Sequence[KnownBug] = KNOWN_BUGS, seed: int = 0) -> Iterator[Figure]:
    found = 0
    for bug in bugs:
        witness, seconds = find(bug, seed)
        title = f"{bug.target} {bug.buggy}, {bug.fault}"
        if witness:
            found += 1
            yield Figure(f"{title}: shortest witness", len(witness), "calls")
        yield Figure(f"{title}: {'whole check' if witness else 'MISSED by a check of'}", seconds, "s")
    yield Figure(f"known bugs found, of {len(bugs)}", found, "bugs")


def find(bug: KnownBug, seed: int) -> tuple[list[Line] | None, float]:
    """The calls of the shortest witness that a check gives for this bug, if any, and how long the check took."""
    # A fresh folder holds no saved witness for the check to replay.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _queuespec(folder, "check", f"{bug.target}@{bug.buggy}", "--seed", str(seed), "--json", "report.json")
        report = json.loads((folder / "report.json").read_bytes())
        histories: list[list[Line]] = [failure["history"] for failure in report["failures"]]
        for history in sorted(histories, key=lambda history: len(_calls(history))):
            calls = _calls(history)
            if _fits(bug, calls) and _passes(folder, history, f"{bug.target}@{bug.fixed}"):
                return calls, report["seconds"]
        return None, report["seconds"]


def _calls(history: list[Line]) -> list[Line]:
    return [line for line in history if "op" in line and line["op"] not in ("hello", "settle")]


def _fits(bug: KnownBug, calls: list[Line]) -> bool:
    words = {word for call in calls for word in (call["op"], call.get("outcome"), *call)}
    return len(calls) <= bug.most_calls and all(words.intersection(need.split("|")) for need in bug.needs)


def _passes(folder: Path, history: list[Line], target: str) -> bool:
    (folder / "witness.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in history))
    return _queuespec(folder, "replay", "witness.jsonl", target) == PASSED


def _queuespec(folder: Path, *arguments: str) -> int:
    ran = subprocess.run([sys.executable, "-m", "queuespec", *arguments], cwd=folder, capture_output=True, text=True)
    if ran.returncode == BROKEN or "Traceback" in ran.stderr:
        raise SystemExit(f"queuespec {' '.join(arguments)} could not run:\n{ran.stderr}")
    return ran.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description="Check that a default run finds each known bug.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="score only the bugs of these targets")
    options = parser.parse_args()
    bugs = [bug for bug in KNOWN_BUGS if not options.targets or bug.target in options.targets]
    if not bugs:
        parser.error(f"no known bug in {', '.join(options.targets)}")
    shown, kept = itertools.tee(measure(bugs, options.seed))
    show(shown)
    *_, found = kept
    return PASSED if found.ours == len(bugs) else FAILED


if __name__ == "__main__":
    sys.exit(main())
