"""An RQ worker on two queues takes a job with BLPOP. If it is killed then, even politely, the job is in no queue.

pip install rq==3.1.0 && python rq_loses_a_job.py
"""

import os
import signal

from processes import URL, freeze_while_it_waits, python, ran, redis_server, store, within
from rq import Queue

WORKER = ("rq.cli", "worker", "urgent", "default", "--url", URL)


def work(job):
    store.sadd("ran", job)


def signal_after_blpop(sent):
    queue = Queue(connection=store)
    with python(*WORKER) as worker:
        freeze_while_it_waits(worker, "blpop")
        job = queue.enqueue("rq_loses_a_job.work", sent.name)
        worker.send_signal(sent)
        os.killpg(worker.pid, signal.SIGCONT)
        worker.wait(90)
    with python(*WORKER):
        queue.enqueue("rq_loses_a_job.work", "later")
        assert within(60, lambda: ran("later"))
        print(f"{sent.name} after BLPOP: runs", within(2, lambda: ran(sent.name)))
    members = [store.lrange(key, 0, -1) for key in store.scan_iter(_type="list")]
    members += [store.zrange(key, 0, -1) for key in store.scan_iter(_type="zset")]
    places = sum(job.id in str(each) for each in members)
    print(f"  it reads {job.get_status().value}, in {places} queues or registries")


if __name__ == "__main__":
    for each in (signal.SIGKILL, signal.SIGTERM):
        with redis_server():
            signal_after_blpop(each)
