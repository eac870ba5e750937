"""Celery's threads pool runs a task that was revoked while it waited.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import os
import subprocess
import sys
import time
from pathlib import Path

from celery import Celery

URL = os.environ.setdefault("SPARE_REDIS_URL", sys.argv[-1])
app = Celery(broker=URL, backend=URL)


@app.task(name="work")
def work(seconds):
    time.sleep(seconds)
    return "ran"


if __name__ == "__main__":
    command = [sys.executable, "-m", "celery", "-A", Path(__file__).stem, "worker", "--pool=threads", "--concurrency=1"]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL) as worker:
        try:
            work.delay(0).get(timeout=60)
            first, second = work.delay(3), work.delay(0)
            time.sleep(0.5)
            print(app.control.revoke(second.id, reply=True, limit=1, timeout=2), "while the first is", first.state)
            work.delay(0).get(timeout=60)
        finally:
            worker.terminate()
    if app.backend.get_task_meta(second.id, cache=False)["result"] == "ran":
        sys.exit("BUG: the revoked task ran")
