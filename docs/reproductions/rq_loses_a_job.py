"""An RQ worker on two queues takes a job with BLPOP. If it dies then, the job reads `queued` and is in no queue.

pip install rq==3.1.0 && python rq_loses_a_job.py
"""

from processes import URL, freeze_while_it_waits, python, ran, redis_server, store, within
from rq import Queue

WORKER = ("rq.cli", "worker", "urgent", "default", "--url", URL)


def work(job):
    store.sadd("ran", job)


if __name__ == "__main__":
    with redis_server():
        queue = Queue(connection=store)
        with python(*WORKER) as worker:
            freeze_while_it_waits(worker, "blpop")
            job = queue.enqueue("rq_loses_a_job.work", "killed after BLPOP")
        with python(*WORKER):
            queue.enqueue("rq_loses_a_job.work", "later")
            assert within(60, lambda: ran("later"))
            print("killed after BLPOP: runs", within(2, lambda: ran("killed after BLPOP")))
        print("status:", job.get_status().value)
        members = [store.lrange(key, 0, -1) for key in store.scan_iter(_type="list")]
        members += [store.zrange(key, 0, -1) for key in store.scan_iter(_type="zset")]
        print("queues and registries that hold it:", sum(job.id in str(each) for each in members))
