"""Dramatiq 1.17.0 retries a message that asks for no retries.  Usage: python THIS_FILE SPARE_REDIS_URL"""

import logging
import sys
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker

logging.disable()
broker = RedisBroker(url=sys.argv[1])
attempts = []


@dramatiq.actor(broker=broker, min_backoff=100)
def fail():
    attempts.append(time.time())
    raise ValueError


worker = dramatiq.Worker(broker)
worker.start()
fail.send_with_options(max_retries=0)
time.sleep(4)
worker.stop()
if len(attempts) > 1:
    sys.exit(f"BUG: it ran {len(attempts)} times")
