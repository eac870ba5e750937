import os
import signal
import sys
from urllib.request import urlopen

from queuespec.impl import Queue, RedisStore, Worker

store = RedisStore(os.environ["QUEUESPEC_STORE_URL"], lease=1.5)
queue = Queue(store)


def work(job):
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")


def find(job, *states):
    listed = ((state, each) for state in states for each in queue.jobs(state) if each.payload == job)
    return next(listed, (None, None))


match sys.argv[1:]:
    case ["work"]:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        worker = Worker(work, store=store)
        worker.bind_queue()
        signal.sigwait([signal.SIGTERM])
        worker.stop_and_wait()
    case ["add", job, *delay]:
        options = {"delay": float(delay[0])} if delay else {}
        queue.add(job, max_retry=2, retry_delay=0.1, retention=3600, **options)
    case ["state", job]:
        print(find(job, "completed", "archived", "retry", "scheduled", "pending")[0] or "active")
    case ["cancel", job]:
        _, waiting = find(job, "scheduled", "retry", "pending")
        sys.exit(waiting.cancel() if waiting else f"{job} is not waiting")
