"""Declaring a fault with its witness, and replaying witnesses.

A witness is calls joined by `;`, such as `add a max_retry=1; error a; advance 0.5`. An outcome stands for `finish`,
times are in hours, and a witness that does not begin with `reset` has one slot.
"""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from queuespec.conformance import Report, replay

from .adapter import Sound
from .job_queue import HOUR, JobQueue

OUTCOMES = ("ok", "error", "panic", "skip_retry", "revoke")
TIMES = ("delay", "retention", "timeout", "seconds")
FIRST_FIELD = {"advance": "seconds", "tune": "concurrency", "reset": "concurrency"}


class Fault(Sound):
    witness: ClassVar[str]


def fault(witness: str) -> Callable[[type[JobQueue]], type[Fault]]:
    """Turn a faulty queue into an adapter class of the same name."""

    def adapt(queue: type[JobQueue]) -> type[Fault]:
        return type(
            queue.__name__, (Fault,), {"queue_class": queue, "witness": witness, "__module__": queue.__module__}
        )

    return adapt


def faults_in(module: str) -> list[type[Fault]]:
    return [each for each in Fault.__subclasses__() if each.__module__ == module]


def calls_of(witness: str) -> list[dict[str, Any]]:
    calls = [_call(*text.split()) for text in witness.split(";")]
    if calls[0]["op"] != "reset":
        calls.insert(0, _call("reset", "1"))
    if any("priority" in call for call in calls):
        calls[0]["priority"] = True
    return calls


def _call(op: str, *words: str) -> dict[str, Any]:
    call: dict[str, Any] = {"op": op}
    for word in words:
        name, _, value = word.rpartition("=")
        name = name or FIRST_FIELD.get(op, "job")
        call[name] = float(value) * HOUR if name in TIMES else int(value) if value.isdigit() else value
    if "auto_run" in call:
        call["auto_run"] = bool(call["auto_run"])
    if op in OUTCOMES:
        call |= {"op": "finish", "outcome": op}
    return call


def replayed(witnesses: Iterable[str], adapter: type[Sound]) -> Report:
    """Make the calls of each witness on an instance of its own."""
    calls = [call for witness in witnesses for call in calls_of(witness)]
    hello = {"name": "witness", "ops": sorted({"add", "finish", *(call["op"] for call in calls)})}
    history = [{"id": 0, "op": "hello", "protocol": 1}, {"id": 0, **hello}]
    for number, call in enumerate(calls, 1):
        history += [{"id": number, **call}, {"id": number}]
    return replay(history, adapter)
