import os
import sys
from urllib.request import urlopen

import dramatiq
from dramatiq.brokers.redis import RedisBroker

broker = RedisBroker(url=os.environ["QUEUESPEC_STORE_URL"], heartbeat_timeout=3000, maintenance_chance=1_000_000)
dramatiq.set_broker(broker)


@dramatiq.actor(max_retries=2, min_backoff=200, max_backoff=200)
def work(job):
    if urlopen(f"{os.environ['QUEUESPEC_GATE_URL']}/{job}", data=b"").read() != b"ok":
        raise RuntimeError(f"{job} failed")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["add", job]:
            work.send(job)
        case ["add", job, seconds]:
            work.send_with_options(args=(job,), delay=round(float(seconds) * 1000))
