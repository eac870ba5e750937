"""No accepted job is lost: `python -m benchmarks.durability [JOBS [KILLS]]`.

100,000 jobs run on three worker processes, and 1% of attempts fail. At even steps, each with jobs in flight, a worker
gets `kill -9` and is replaced, 20 times in all. Halfway, so does Redis (append-only file, fsync always). Handlers write
down every run that they begin and end, and the store journals every move. The run fails unless each accepted job
succeeded and was deleted, none ran again without a retry before it, no more retries are unexplained by a handler's
failure than the kills account for, and `queuespec audit` passes the journal.
"""

import csv
import itertools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from queuespec.impl import Queue, RedisStore

from .durability_worker import PATIENCE, SLOTS, despite_outage, open_store
from .durable_redis import DurableRedis
from .figures import Figure, show

WORKERS = 3

Row = tuple[float, str, str]


def measure(jobs: int = 100_000, kills: int = 20) -> Iterator[Figure]:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        accepted, journal = _run(folder, jobs, kills)
        seconds = time.monotonic() - began
        runs = Counter(line for file in folder.glob("*.runs") for line in file.read_text().splitlines())
        _audit(journal, folder / "log.csv")

    last_state = {job: state for _, job, state in journal}
    retries = Counter(job for _, job, state in journal if state == "retry")
    lost = [job for job, n in accepted.items() if not runs[f"succeeded {n}"] or last_state.get(job) != "deleted"]
    needless = [job for job, n in accepted.items() if runs[f"began {n}"] > 1 + retries[job]]
    lost_leases = sum(max(retries[job] - runs[f"failed {n}"], 0) for job, n in accepted.items())
    assert not lost, f"lost: {lost[:5]}"
    assert not needless, f"ran again without a failure or a lost lease: {needless[:5]}"
    assert 0 < lost_leases <= (kills + WORKERS) * SLOTS, f"{lost_leases} leases were lost in {kills} kills"

    yield Figure(f"accepted and finished, through {kills} kills and a restart of Redis", len(accepted), "jobs")
    yield Figure("lost", len(lost), "jobs")
    yield Figure("run again with no failure or lost lease", len(needless), "jobs")
    yield Figure("recovered after a lost lease", lost_leases, "attempts")
    yield Figure("journal that `queuespec audit` passes", len(journal), "rows")
    yield Figure("whole run", seconds, "s")


def _run(folder: Path, jobs: int, kills: int) -> tuple[dict[str, int], list[Row]]:
    """Return each accepted job's payload, by ID, and the journal."""
    with ExitStack() as cleanup:
        redis = DurableRedis(folder)
        cleanup.callback(redis.kill)
        store = cleanup.enter_context(open_store(redis.url))
        queue, payloads = Queue(store), itertools.count()
        workers = [_WorkerProcess(redis.url, folder / f"{n}.runs", cleanup) for n in range(WORKERS)]
        accepted: dict[str, int] = {}

        def add(count: int) -> None:
            # An add that met the outage may have got in all the same, so each try has payloads of its own.
            added = queue.add_all(itertools.islice(payloads, count), max_retry=25, retry_delay=0.05)
            accepted.update((str(job.id), job.payload) for job in added)

        for kill in range(kills):
            victim = workers[kill % WORKERS]
            victim.wait_until_ready()
            _until(lambda: despite_outage(lambda: queue.length) == 0, "the backlog to clear")
            despite_outage(partial(add, jobs * (kill + 1) // kills - len(accepted)))
            victim.kill_at_work()
            if kill == kills // 2:
                redis.kill_and_restart()
        return accepted, _read_to_the_end(store)


class _WorkerProcess:
    def __init__(self, url: str, runs: Path, cleanup: ExitStack) -> None:
        self._argv = [sys.executable, "-m", "benchmarks.durability_worker", url, runs]
        self._runs = runs
        self._start()
        cleanup.callback(self._kill)

    def wait_until_ready(self) -> None:
        assert self._process.stdout and self._process.stdout.readline() == b"ready\n", "a worker did not start"

    def kill_at_work(self) -> None:
        size = self._runs.stat().st_size
        _until(lambda: self._runs.stat().st_size > size, "a worker to take a job")
        self._kill()
        self._start()

    def _start(self) -> None:
        self._process = subprocess.Popen(self._argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def _kill(self) -> None:
        self._process.kill()
        self._process.communicate()


def _until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited {PATIENCE} s for {what}"
        time.sleep(0.002)


def _read_to_the_end(store: RedisStore) -> list[Row]:
    """Follow the journal until no job is open."""
    rows: list[Row] = []
    open_jobs: set[str] = set()
    cursor = "0"

    def is_over() -> bool:
        nonlocal cursor
        while entries := despite_outage(partial(store.journal, cursor)):
            cursor = entries[-1][0]
            for _, when, job, state in entries:
                rows.append((when, job, state))
                (open_jobs.discard if state in ("deleted", "archived") else open_jobs.add)(job)
        return not open_jobs

    _until(is_over, "the last jobs")
    return rows


def _audit(journal: list[Row], log: Path) -> None:
    with log.open("w", newline="") as file:
        rows = (
            (datetime.fromtimestamp(when, UTC).isoformat(timespec="microseconds"), *rest) for when, *rest in journal
        )
        csv.writer(file).writerows([("time", "job", "state"), *rows])
    audit = subprocess.run([sys.executable, "-m", "queuespec", "audit", log], capture_output=True, text=True)
    assert audit.returncode == 0, audit.stdout + audit.stderr


if __name__ == "__main__":
    show(measure(*map(int, sys.argv[1:])))
