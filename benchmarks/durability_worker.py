"""A worker process for `durability`: `python -m benchmarks.durability_worker URL RUNS_FILE`."""

import logging
import os
import random
import sys
import time
from collections.abc import Callable

from queuespec.impl import RedisStore, StoreError, Worker

SLOTS = 16
LEASE = 3
FAILURE_RATE = 0.01
PATIENCE = 120


def open_store(url: str) -> RedisStore:
    return despite_outage(lambda: RedisStore(url, lease=LEASE, journal=True))


def despite_outage[T](step: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return step()
        except StoreError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def main(url: str, runs_file: str) -> None:
    runs = os.open(runs_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)  # Unbuffered, so a kill loses no line.

    def handler(payload: int) -> None:
        os.write(runs, b"began %d\n" % payload)
        time.sleep(0.001)
        if random.random() < FAILURE_RATE:
            os.write(runs, b"failed %d\n" % payload)
            raise RuntimeError("failing on purpose")
        os.write(runs, b"succeeded %d\n" % payload)

    logging.disable(logging.WARNING)
    Worker(handler, SLOTS, store=open_store(url)).bind_queue()
    print("ready", flush=True)
    sys.stdin.read()  # Until the benchmark ends, however it does.


if __name__ == "__main__":
    main(*sys.argv[1:])
