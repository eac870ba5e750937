"""Does a default check find real bugs that it was told nothing about?

The buggy release gets a plain `queuespec check`. A release may have other faults too, so a failure is credited to the
bug only if its witness makes the calls that the bug needs, is short enough, and passes `queuespec replay` on the fixed
release, if there is one. The table below is for this scoring alone: the checker never sees it.

    python -m benchmarks.known_bugs [--seeds N] [TARGET ...]

Exits with 1 if a bug is missed on some seed. Seconds are the report's own, so installing a library is not counted.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from .figures import Figure, show

Line = dict[str, Any]
PASSED, FAILED, BROKEN = 0, 1, 2


@dataclass(frozen=True)
class KnownBug:
    target: str
    buggy: str
    fixed: str | None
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
    KnownBug("celery", "5.7.0", None, "a revoked job runs", ("cancel", "ok")),
    KnownBug("celery", "5.7.0", None, "a warm shutdown reverses the order", ("stop|stop_and_wait", "start")),
    KnownBug("pond", "2.7.1", None, "a stopped pool accepts a job", ("stop", "add")),
)


def measure(bugs: Sequence[KnownBug] = KNOWN_BUGS, seeds: int = 1) -> Iterator[Figure]:
    always_found = 0
    for bug in bugs:
        reports = [_report(f"{bug.target}@{bug.buggy}", seed) for seed in range(seeds)]
        lengths = [len(witness) for report in reports if (witness := _witness(bug, report))]
        title = f"{bug.target} {bug.buggy}, {bug.fault}"
        always_found += len(lengths) == seeds
        yield Figure(f"{title}: found, on {seeds} seeds", len(lengths), "seeds")
        if lengths:
            yield Figure(f"{title}: longest witness", max(lengths), "calls")
        yield Figure(f"{title}: whole check", median(report["seconds"] for report in reports), "s")
    yield Figure(f"known bugs found on every seed, of {len(bugs)}", always_found, "bugs")


@cache
def _report(target: str, seed: int) -> Line:
    with tempfile.TemporaryDirectory() as folder:  # A fresh one holds no saved witness for the check to replay.
        _queuespec(folder, "check", target, "--seed", str(seed), "--json", "report.json")
        return json.loads(Path(folder, "report.json").read_bytes())


def _witness(bug: KnownBug, report: Line) -> list[Line] | None:
    """The calls of the report's shortest witness of this bug."""
    for history in sorted((failure["history"] for failure in report["failures"]), key=lambda each: len(_calls(each))):
        if _fits(bug, _calls(history)) and (not bug.fixed or _passes(history, f"{bug.target}@{bug.fixed}")):
            return _calls(history)
    return None


def _calls(history: list[Line]) -> list[Line]:
    return [line for line in history if "op" in line and line["op"] not in ("hello", "settle")]


def _fits(bug: KnownBug, calls: list[Line]) -> bool:
    words = {word for call in calls for word in (call["op"], call.get("outcome"), *call)}
    return len(calls) <= bug.most_calls and all(words.intersection(need.split("|")) for need in bug.needs)


def _passes(history: list[Line], target: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "witness.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in history))
        return _queuespec(folder, "replay", "witness.jsonl", target) == PASSED


def _queuespec(folder: str, *arguments: str) -> int:
    ran = subprocess.run([sys.executable, "-m", "queuespec", *arguments], cwd=folder, capture_output=True, text=True)
    if ran.returncode == BROKEN or "Traceback" in ran.stderr:
        raise SystemExit(f"queuespec {' '.join(arguments)} could not run:\n{ran.stderr}")
    return ran.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description="Check that a default run finds each known bug.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="score only the bugs of these targets")
    options = parser.parse_args()
    bugs = [bug for bug in KNOWN_BUGS if not options.targets or bug.target in options.targets]
    if not bugs:
        parser.error(f"no known bug in {', '.join(options.targets)}")
    shown, kept = itertools.tee(measure(bugs, options.seeds))
    show(shown)
    *_, found = kept
    return PASSED if found.ours == len(bugs) else FAILED


if __name__ == "__main__":
    sys.exit(main())
