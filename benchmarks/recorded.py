"""Histories of any length, recorded from the model playing the part of a sound queue."""

from collections.abc import Iterator
from itertools import count
from random import Random

import msgspec

from queuespec.model import Call, Hello, initial, profile, react

_OPS = ("reset", "add", "finish", "pause", "resume", "wait", "cancel", "settle", "observe")


def history(lines: int, *, settled: bool, backlog: int = 4, timeout: float = 0) -> Iterator[dict]:
    """One instance with two slots. Jobs are added until `backlog` are pending, and then all are run, over and over."""
    hello = Hello("recorded", (*_OPS, "advance") if timeout else _OPS)
    yield {"id": 0, "op": "hello", "protocol": 1}
    yield {"id": 0, "name": hello.name, "ops": hello.ops}
    yield {"id": 1, "op": "reset", "concurrency": 2}
    yield {"id": 1}
    state = initial(hello, Call("reset", concurrency=2), profile("common").likeliest)
    random, ids, written, filling = Random(0), count(2), 4, True
    while written < lines:
        filling = len(state.store.pending) < backlog if filling else not state.worker.slots
        call = _next_call(state, random, filling, next(ids))
        call = msgspec.structs.replace(call, timeout=timeout) if call.op == "add" else call
        state, _, started, returned = react(state, call)
        said = [
            msgspec.to_builtins(call),
            *({"event": "started", "job": job} for job in started),
            *({"id": each.id, **({"error": error} if error else {})} for each, error in returned),
        ]
        if settled:
            said += [{"id": (settle := next(ids)), "op": "settle"}, {"id": settle}]
        if settled and random.random() < 0.2:
            seen = {
                "status": state.worker.status,
                "pending": len(state.store.pending),
                "processing": len(state.worker.slots),
            }
            said += [{"id": (observe := next(ids)), "op": "observe"}, {"id": observe, **seen}]
        written += len(said)
        yield from said


def _next_call(state, random: Random, filling: bool, id: int) -> Call:
    if state.worker.status == "paused":
        return Call("resume", id)
    if (roll := random.random()) < 0.03:
        return Call("pause", id)
    if roll < 0.08 and not state.calls:
        return Call("wait", id)
    if roll < 0.10 and state.store.pending:
        return Call("cancel", id, job=random.choice(state.store.pending).name)
    if state.worker.slots and (not filling or state.worker.status == "pausing"):
        return Call(
            "finish", id, job=random.choice(state.worker.slots).name, outcome=random.choice(("ok",) * 9 + ("error",))
        )
    return Call("add", id, job=f"j{id}")
