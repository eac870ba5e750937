"""A worker and a producer on queuespec's own queue. REPLACE that queue with yours, and keep the handler."""

import os
import signal
import sys
from urllib.request import urlopen

from queuespec.impl import Queue, RedisStore, Worker


def handle(job):
    """The gate blocks for as long as the test needs, and then says whether this attempt succeeds."""
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")


# Shorten your own leases and back-offs like these: the test waits for them many times.
store = RedisStore(os.environ["QUEUESPEC_STORE_URL"], lease=1.5)

if sys.argv[1] == "add":
    Queue(store).add(sys.argv[2], max_retry=2, retry_delay=0.1)
else:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    worker = Worker(handle, store=store)
    worker.bind_queue()
    signal.sigwait([signal.SIGTERM])
    worker.stop_and_wait()
