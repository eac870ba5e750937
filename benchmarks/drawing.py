"""How long each picture takes, as the wall time of the whole command, start-up included: the best of three runs.

The histories are written by running the model on random calls. One has many short instances, as a check makes; the
other is one instance with a backlog, where every waiting job could claim a lane in every strip. Both are verified as
they are drawn. There is no peer: no other tool draws this model or reads these histories.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import msgspec

from queuespec.conformance.history import dump_history
from queuespec.conformance.report import Line
from queuespec.model import Call, Hello, initial, profile, react

from .figures import Figure, show

_OPS = ("reset", "add", "finish", "pause", "resume", "wait", "settle")


def simulated_history(calls_in_an_instance: int) -> Iterator[Line]:
    """Without end. Each instance mostly adds in its first half, and mostly finishes in its second."""
    dice, ids = random.Random(1), count(1)
    yield {"id": 0, "op": "hello", "protocol": 1}
    yield {"id": 0, "name": "simulated", "ops": list(_OPS), "profile": "reference"}
    while True:
        reset = Call("reset", next(ids), concurrency=2)
        state = initial(Hello("simulated", _OPS), reset, profile("reference"))
        yield from (msgspec.to_builtins(reset), {"id": reset.id})
        for index in range(calls_in_an_instance):
            number, draw = next(ids), dice.random()
            if draw < 0.1:
                call = Call(dice.choice(("pause", "resume", "resume", "wait")), number)
            elif state.slots and draw < (0.2 if index < calls_in_an_instance / 2 else 0.9):
                call = Call("finish", number, job=state.slots[0].name, outcome="ok")
            else:
                call = Call("add", number, job=f"j{number}")
            state, _, started, returned = react(state, call)
            yield msgspec.to_builtins(call)
            yield from ({"event": "started", "job": job} for job in started)
            yield from ({"id": each.id, "error": error} if error else {"id": each.id} for each, error in returned)


def _seconds(*arguments: str | Path) -> float:
    def once() -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "queuespec", *arguments], check=True)
        return time.perf_counter() - began

    return min(once() for _ in range(3))


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for which, file in (("worker", "a.svg"), ("job", "a.svg"), ("job --all", "a.svg"), ("job --all", "a.png")):
            yield Figure(f"diagram {which} -o {file}", _seconds("diagram", *which.split(), "-o", folder / file), "s")
        yield Figure("timeline of the waits", _seconds("timeline", "-o", folder / "a.html"), "s")
        history = folder / "history.jsonl"
        for lines, calls in ((10_000, 40), (10_000, 4_000), (100_000, 40)):
            history.write_bytes(dump_history(islice(simulated_history(calls), lines)))
            what = f"timeline of {lines:,} lines, {calls:,} calls to an instance"
            yield Figure(what, _seconds("timeline", history, "-o", folder / "a.html"), "s")


if __name__ == "__main__":
    show(measure())
