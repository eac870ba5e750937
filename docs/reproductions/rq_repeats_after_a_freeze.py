"""An RQ worker that wakes after its lease has ended retries a job that another worker has finished, at times twice.

pip install rq==3.1.0 && python rq_repeats_after_a_freeze.py     # It waits out the lease, which is over a minute.
"""

import os
import signal
import time

from processes import URL, python, redis_server, store, within
from rq import Queue, Retry

TIMEOUTS = ("--job-monitoring-interval", "1", "--maintenance-interval", "1", "--worker-ttl", "16")
WORKER = ("rq.cli", "worker", "--url", URL, *TIMEOUTS)


def work():
    if store.incr("attempts") == 1:
        within(600, lambda: store.get("awake"))
        raise RuntimeError("the old attempt fails late")
    time.sleep(0.1)


if __name__ == "__main__":
    with redis_server():
        job = Queue(connection=store).enqueue("rq_repeats_after_a_freeze.work", retry=Retry(2))
        with python(*WORKER) as frozen:
            assert within(60, lambda: store.get("attempts"))
            os.killpg(frozen.pid, signal.SIGSTOP)
            with python(*WORKER):
                assert within(120, lambda: job.is_finished)
                store.set("awake", 1)
                os.killpg(frozen.pid, signal.SIGCONT)
                time.sleep(4)
                print("runs after it had finished:", int(store.get("attempts")) - 2)
