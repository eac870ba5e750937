"""Three faults of Celery's threads pool on Redis.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from celery import Celery

URL = os.environ.setdefault("SPARE_REDIS_URL", sys.argv[-1])
app = Celery(broker=URL, backend=URL)


@app.task(name="work")
def work(seconds):
    time.sleep(seconds)
    return time.time()


@app.task(name="fail", bind=True)
def fail(task):
    app.control.revoke(task.request.id, reply=True, limit=1, timeout=2)
    raise task.retry(countdown=0.1)


@contextmanager
def worker():
    command = [sys.executable, "-m", "celery", "-A", Path(__file__).stem, "worker", "--pool=threads", "--concurrency=1"]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL) as process:
        try:
            work.delay(0).get(timeout=60)
            yield
        finally:
            process.terminate()


def stored(task):
    return app.backend.get_task_meta(task.id, cache=False)


def revoked_task_runs():
    _, second = work.delay(2), work.delay(0)
    time.sleep(0.5)
    app.control.revoke(second.id, reply=True, limit=1, timeout=2)
    work.delay(0).get(timeout=60)
    return stored(second)["status"] == "SUCCESS" and "the revoked task ran"


def revoked_retry_never_ends():
    for tries in range(1, 301):
        task = fail.delay()
        work.delay(0).get(timeout=60)
        if stored(task)["status"] == "RETRY" and not time.sleep(1) and stored(task)["status"] == "RETRY":
            return f"a revoked task reads RETRY for ever, so its get() never returns (try {tries})"
    return None


if __name__ == "__main__":
    with worker():
        bugs = [revoked_task_runs(), revoked_retry_never_ends()]
        _, *reserved = work.delay(2), *(work.delay(0) for _ in range(3))
        time.sleep(0.5)
    with worker():
        starts = [task.get(timeout=60) for task in reserved]
    bugs.append(starts != sorted(starts) and "a warm shutdown changed the order of the reserved tasks")
    sys.exit("\n".join(f"BUG: {bug}" for bug in bugs if bug) or 0)
