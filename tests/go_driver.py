"""Drives a Go adapter line by line, for tests of what a check alone would not show."""

import itertools
import json
import os
import queue
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="install Go 1.25 or later")

PATIENCE = 60


class Driver:
    def __init__(self, process):
        self.process = process
        self.seen = []
        """Lines that were read and that nobody has asked for yet."""
        self._ids = itertools.count()
        self._lines = queue.SimpleQueue()
        threading.Thread(target=lambda: [self._lines.put(line) for line in process.stdout], daemon=True).start()

    def send(self, op, **fields):
        call = next(self._ids)
        print(json.dumps({"id": call, "op": op, **fields}), file=self.process.stdin, flush=True)
        return call

    def take(self, **wanted):
        """Wait for a line with these fields, and give its other fields."""
        while not (line := next((line for line in self.seen if wanted.items() <= line.items()), None)):
            self.seen.append(json.loads(self._lines.get(timeout=PATIENCE)))
        self.seen.remove(line)
        return {name: value for name, value in line.items() if name not in wanted}

    def call(self, op, **fields):
        return self.take(id=self.send(op, **fields))

    def do(self, op, **fields):
        assert self.call(op, **fields) == {}

    def next_started(self):
        return self.take(event="started")["job"]

    def finish(self, job, outcome="ok"):
        self.take(event="started", job=job)
        self.do("finish", job=job, outcome=outcome, value="v")

    def state(self, job):
        return self.call("observe")["jobs"][job]

    def await_state(self, job, state):
        deadline = time.monotonic() + PATIENCE
        while (now := self.state(job)) != state:
            assert time.monotonic() < deadline, f"{job} stays {now}"
            time.sleep(0.002)


@contextmanager
def driving(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command.argv, env={**os.environ, **command.env}, **pipes) as process:
        try:
            yield Driver(process)
            process.stdin.close()
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()
