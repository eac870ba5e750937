"""Huey 3.6.0 runs a task before its eta.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import sys
import time
from datetime import datetime

from huey import RedisHuey

huey = RedisHuey(url=sys.argv[1])


@huey.task()
def work():
    return datetime.now()


consumer = huey.create_consumer()
consumer.start()
time.sleep(1 - time.time() % 1)
eta = datetime.now().replace(microsecond=900_000)
ran = work.schedule(eta=eta).get(blocking=True, timeout=30)
consumer.stop(graceful=True)
if ran < eta:
    sys.exit(f"BUG: the task ran {eta - ran} before its eta")
