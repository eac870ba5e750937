import os
import sys
from urllib.request import urlopen

from celery import Celery
from older_kombu import RestoreOften

STATES = {"PENDING": "pending", "STARTED": "active", "RETRY": "retry", "SUCCESS": "completed", "FAILURE": "archived"}

app = Celery("jobs")
app.config_from_object("celeryconfig")
app.conf.broker_transport_options = app.conf.broker_transport_options | {
    "visibility_timeout": 3,
    "unacked_restore_interval": 0.5,
    "unacked_restore_throttle": 1,
    "unacked_mutex_expire": 1,
}
app.steps["consumer"].add(RestoreOften)


@app.task(name="work", autoretry_for=[Exception], max_retries=2, default_retry_delay=0.2)
def work(job):
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["add", job]:
            work.apply_async([job], task_id=job)
        case ["add", job, seconds]:
            work.apply_async([job], task_id=job, countdown=float(seconds))
        case ["state", job]:
            print(STATES[work.AsyncResult(job).state])
