import os
import sys
from datetime import timedelta
from urllib.request import urlopen

from redis import Redis
from rq import Queue, Retry

STATES = {
    "scheduled": "scheduled",
    "queued": "pending",
    "started": "active",
    "finished": "completed",
    "failed": "archived",
}


def work(job):
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")


if __name__ == "__main__":
    queue = Queue(connection=Redis.from_url(os.environ["QUEUESPEC_STORE_URL"]))
    match sys.argv[1:]:
        case ["add", job]:
            queue.enqueue("jobs.work", job, job_id=job, retry=Retry(max=2))
        case ["add", job, seconds]:
            queue.enqueue_in(timedelta(seconds=float(seconds)), "jobs.work", job, job_id=job, retry=Retry(max=2))
        case ["state", job]:
            found = queue.fetch_job(job)
            print(STATES[found.get_status()] if found else "deleted")
