"""An idle RQ worker starts a job that is added after `suspend`.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import subprocess
import sys
import time

from redis import Redis
from rq import Queue
from rq.suspension import resume, suspend

redis = Redis.from_url(sys.argv[1])
queue = Queue(connection=redis)


def runs_within(seconds):
    job, deadline = queue.enqueue("os.getpid"), time.monotonic() + seconds
    while not job.is_finished and time.monotonic() < deadline:
        time.sleep(0.05)
    return job.is_finished


with subprocess.Popen([sys.executable, "-m", "rq.cli", "worker", "--quiet", "--url", sys.argv[1]]) as worker:
    try:
        assert runs_within(60), "the worker did not start"
        time.sleep(1)
        suspend(redis)
        time.sleep(1)
        ran = runs_within(3)
    finally:
        resume(redis)
        worker.kill()
if ran:
    sys.exit("BUG: a job that was added a second after the suspension ran")
