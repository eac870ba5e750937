"""With acks_late, Celery on Redis loses a job if the worker dies between BRPOP and its note of the job as unacked.

pip install 'celery[redis]==5.7.0' && python celery_loses_a_job.py
"""

import time

from celery import Celery
from processes import URL, freeze_while_it_waits, python, ran, redis_server, store, within

app = Celery(broker=URL)
app.conf.task_acks_late = app.conf.task_reject_on_worker_lost = True
app.conf.broker_transport_options = {"visibility_timeout": 1, "unacked_restore_interval": 0.2}
WORKER = ("celery", "--app", "celery_loses_a_job", "worker", "--concurrency", "1")


@app.task(name="work")
def work(job):
    if job == "killed while it runs" and store.incr("attempts") == 1:
        time.sleep(600)
    store.sadd("ran", job)


if __name__ == "__main__":
    with redis_server():
        work.delay("killed while it runs")
        with python(*WORKER):
            assert within(60, lambda: store.get("attempts"))
        with python(*WORKER) as worker:
            print("killed while it runs: runs again", within(60, lambda: ran("killed while it runs")))
            assert within(10, lambda: not store.hlen("unacked"))
            freeze_while_it_waits(worker, "brpop")
            work.delay("killed after BRPOP")
        with python(*WORKER):
            work.delay("later")
            assert within(60, lambda: ran("later"))
            print("killed after BRPOP: runs", within(5, lambda: ran("killed after BRPOP")))
            print("copies left in Redis:", store.llen("celery") + store.hlen("unacked"))
