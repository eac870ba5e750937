"""An idle RQ worker starts a job that is added after `suspend`.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import subprocess
import sys
import time

from redis import Redis
from rq import Queue
from rq.suspension import resume, suspend

redis = Redis.from_url(sys.argv[1])
queue = Queue(connection=redis)
with subprocess.Popen([sys.executable, "-m", "rq.cli", "worker", "--quiet", "--url", sys.argv[1]]) as worker:
    try:
        queue.enqueue("os.getpid").latest_result(timeout=60)
        time.sleep(1)
        suspend(redis)
        time.sleep(1)
        ran = queue.enqueue("os.getpid").latest_result(timeout=3)
    finally:
        resume(redis)
        worker.terminate()
if ran:
    sys.exit("BUG: a job that was added a second after the suspension ran")
