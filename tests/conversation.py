"""Speaking to an adapter line by line, with no checker in between."""

import itertools
import json
import os
import queue
import subprocess
from contextlib import contextmanager

from queuespec.conformance.kit import Session


class Conversation:
    def __init__(self, write, read):
        self.write, self.read = write, read
        self.ids = itertools.count()

    def send(self, op, **fields):
        call = next(self.ids)
        self.write({"id": call, "op": op, **fields})
        return call

    def lines_before(self, call):
        lines = []
        while (line := self.read()).get("id") != call:
            lines.append(line)
        return lines, line

    def call(self, op, **fields):
        return self.lines_before(self.send(op, **fields))[1]

    def settle(self):
        lines, settled = self.lines_before(self.send("settle"))
        assert "error" not in settled, settled
        return lines

    def starts(self, op, **fields):
        """The jobs that start between this call and the return of the `settle` that follows it."""
        self.send(op, **fields)
        lines = self.settle()
        assert not [line for line in lines if "error" in line], lines
        return [line["job"] for line in lines if line.get("event") == "started"]


@contextmanager
def conversation(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command.argv, env={**os.environ, **command.env}, **pipes) as process:
        try:
            yield Conversation(
                lambda call: print(json.dumps(call), file=process.stdin, flush=True),
                lambda: json.loads(process.stdout.readline()),
            )
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()


@contextmanager
def conversation_in_process(adapter_class):
    lines = queue.SimpleQueue()
    session = Session(adapter_class, lines.put)
    try:
        yield Conversation(lambda call: session.submit([call]), lambda: lines.get(timeout=60))
    finally:
        session.close()
