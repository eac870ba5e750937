"""How soon does `crashtest` find a lost job beside random kills, and what does a whole run cost?

    python -m benchmarks.crash_findings [first-loss | findings | DEPLOYMENT]...

`first-loss` times `queuespec crashtest celery`, from the start of the process to its first confirmed lost job: the
median of three runs. The peer is `random_kills.py` on the same deployment, and we give its time for each lost job.
`findings` runs only the fault and scenario of each known finding, and replays what it finds. The table below is for
this scoring alone. A deployment's name is a whole default run; its memory is the sum of the proportional set sizes of
all its processes, sampled every two seconds.
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import psutil

from queuespec.adapters.deployments import DEPLOYMENTS, bundled_deployment

from .figures import Figure, show
from .random_kills import kill_at_random

QUEUESPEC = (sys.executable, "-m", "queuespec")
PEER_SECONDS = 100
REPLAYS = 3
FINDINGS = (
    ("celery", "kill", "succeeds", "delivery.not-lost", "BRPOP"),
    ("rq-two-queues", "kill", "succeeds", "delivery.not-lost", "BLPOP"),
    ("dramatiq", "disconnect", "succeeds", "delivery.not-stranded", "fetch"),
    ("bullmq@5.1.0", "outage", "idle", "worker.stops", "start"),
    ("bullmq@5.1.1", "outage", "idle", "worker.stops", "start"),  # Fixed here, so no replay may show it.
)


def seconds_to_first_loss() -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        argv = [*QUEUESPEC, "crashtest", "celery"]
        with subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
            next(line for line in run.stdout if line.startswith("FAIL delivery.not-lost"))
            seconds = time.perf_counter() - began
            run.terminate()
            run.communicate()
    return seconds


def first_loss() -> Iterator[Figure]:
    bundled_deployment("celery")
    ours = statistics.median(seconds_to_first_loss() for _ in range(3))
    runs = [kill_at_random(PEER_SECONDS, seed) for seed in (1, 2, 3)]
    kills, losses = sum(run.kills for run in runs), sum(len(run.losses) for run in runs)
    peer = f"{kills} random kills, {losses} lost:"
    yield Figure("The first lost Celery job", ours, "s", peer, len(runs) * PEER_SECONDS / max(losses, 1))


def findings() -> Iterator[Figure]:
    for deployment, fault, scenario, rule, point in FINDINGS:
        with tempfile.TemporaryDirectory() as folder:
            found = _failures(folder, "crashtest", deployment, "--fault", fault, "--scenario", scenario)
            failure = next((each for each in found if each["rule"] == rule and point in each["row"]), None)
            replays = [_failures(folder, *shlex.split(failure["replay"])[1:]) for _ in range(REPLAYS) if failure]
        shown = sum(any(each["rule"] == rule for each in replay) for replay in replays)
        yield Figure(f"{deployment}: {failure['row'] if failure else 'not found'}", shown, f"of {REPLAYS} replays")


def _failures(folder: str, *arguments: str) -> list[dict[str, str]]:
    run = subprocess.run([*QUEUESPEC, *arguments, "--json", "-"], cwd=folder, capture_output=True)
    return json.loads(run.stdout)["failures"]


def whole_run(deployment: str) -> Iterator[Figure]:
    bundled_deployment(deployment)
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.perf_counter(), 0
        run = psutil.Popen([*QUEUESPEC, "crashtest", deployment], cwd=folder, stdout=sys.stderr)
        while run.poll() is None:
            with suppress(psutil.TimeoutExpired, psutil.NoSuchProcess):
                peak = max(peak, sum(map(_memory, [run, *run.children(recursive=True)])))
                run.wait(2)
    yield Figure(f"crashtest {deployment}", time.perf_counter() - began, "s")
    yield Figure(f"crashtest {deployment}, at its peak", peak / 2**20, "MiB")


def _memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_full_info().pss
    return 0


def measure(parts: Sequence[str] = ("first-loss",)) -> Iterator[Figure]:
    for part in parts:
        yield from first_loss() if part == "first-loss" else findings() if part == "findings" else whole_run(part)


if __name__ == "__main__":
    show(measure(sys.argv[1:] or ["first-loss", "findings", *DEPLOYMENTS]))
