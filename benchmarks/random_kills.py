"""The peer of `crashtest`: kill the workers of the bundled Celery deployment at random times, under steady load.

Each of four workers is killed at a random time in the half second after its first job, and started again at once.
Jobs take 50 ms. A backlog is kept, so that a live worker is always taking or running one. At the end a healthy worker
drains the queue and Celery's list of unacknowledged jobs. A job that never began is lost. The loss is dated at the
start of the next job, so the peer pays nothing for noticing it.
"""

import itertools
import os
import random
import shlex
import signal
import subprocess
import threading
import time
import tomllib
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from redis import Redis

from queuespec.adapters.deployments import bundled_deployment
from queuespec.conformance.stores import private_redis

WORKERS = 4
JOB_SECONDS = 0.05
BACKLOG = 20
PRODUCER = "import sys, jobs\nfor job in sys.stdin: jobs.work.delay(job.strip()); print(flush=True)"


@dataclass(frozen=True)
class Outcome:
    kills: int
    losses: list[float]
    """When each job was lost, in seconds from the start."""


def kill_at_random(seconds: float, seed: int = 0) -> Outcome:
    deployment = bundled_deployment("celery", say=lambda _: None)
    worker = shlex.split(tomllib.loads(deployment.file.read_text())["worker"])
    began: dict[int, float] = {}
    working = [threading.Event() for _ in range(WORKERS)]

    class Gate(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            slot, job = map(int, self.path.split("/")[1:])
            began.setdefault(job, time.monotonic() - start)
            working[slot].set()
            time.sleep(JOB_SECONDS)
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nok")

    @contextmanager
    def running(argv: list[str], slot: int = 0) -> Generator[subprocess.Popen[bytes]]:
        addresses = {"QUEUESPEC_STORE_URL": url, "QUEUESPEC_GATE_URL": f"http://127.0.0.1:{gate.server_port}/{slot}"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        env = os.environ | deployment.env | addresses
        with subprocess.Popen(argv, cwd=deployment.file.parent, env=env, start_new_session=True, **pipes) as process:
            try:
                yield process
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def keep_killing(slot: int) -> int:
        chance = random.Random(f"{seed} {slot}")
        for kills in itertools.count():
            if time.monotonic() > start + seconds:
                return kills
            with running(worker, slot):
                time.sleep(0.1)  # The last worker's last request may still be on its way.
                working[slot].clear()
                working[slot].wait(10)
                time.sleep(chance.uniform(0, 0.5))
        raise AssertionError

    with private_redis() as url, ThreadingHTTPServer(("127.0.0.1", 0), Gate) as gate, ThreadPoolExecutor() as pool:
        threading.Thread(target=gate.serve_forever, daemon=True).start()
        store, start, jobs = Redis.from_url(url), time.monotonic(), 0
        killers = [pool.submit(keep_killing, slot) for slot in range(WORKERS)]
        with running(["python", "-c", PRODUCER]) as producer:
            while not all(killer.done() for killer in killers):
                if store.llen("celery") >= BACKLOG:
                    time.sleep(0.01)
                    continue
                os.write(producer.stdin.fileno(), b"%d\n" % jobs)
                producer.stdout.readline()
                jobs += 1
        with running(worker):
            while any(time.sleep(0.1) or store.exists("celery", "unacked") for _ in range(10)):
                pass
        gate.shutdown()
    lost = [job for job in range(jobs) if job not in began]
    losses = [min((at for later, at in began.items() if later > job), default=seconds) for job in lost]
    return Outcome(sum(killer.result() for killer in killers), losses)
