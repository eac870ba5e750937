"""Faults of RQ 1.5.2 and 1.10.0.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import sys
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry

queue = Queue(connection=Redis.from_url(sys.argv[1]))
job = queue.enqueue_in(timedelta(hours=1), "os.getpid", retry=Retry(max=1))
if not queue.fetch_job(job.id).retries_left:
    print("BUG: a delayed job lost its retries", file=sys.stderr)
job.cancel()
if job.id in queue.scheduled_job_registry.get_job_ids():
    sys.exit("BUG: a cancelled job is still scheduled")
