"""A conversation with a Go adapter, whose goroutines write their lines in any order."""

import shutil
import time
from contextlib import contextmanager

import pytest
from conversation import conversation

needs_go = pytest.mark.skipif(not shutil.which("go"), reason="install Go 1.27 or later")

PATIENCE = 60


class Driver:
    def __init__(self, talk):
        self.send, self.read = talk.send, talk.read
        self.seen = []
        """Lines that were read and that nobody has asked for yet."""

    def take(self, **wanted):
        """Wait for a line with these fields, and give its other fields."""
        while not (line := next((line for line in self.seen if wanted.items() <= line.items()), None)):
            self.seen.append(self.read())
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
    with conversation(command) as talk:
        yield Driver(talk)
