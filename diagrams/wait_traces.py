"""Running a case's calls through the model, on a clock of its own."""

from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from ..model import BLOCKING_OPS, OPS, Call, Hello, initial, profile, react
from .wait_cases import Script

JOBS = ("job 1", "job 2", "job 3")
JOB_SECONDS = 2.4


@dataclass(frozen=True)
class TraceStep:
    """A call or the end of a job, and the worker once it has done all that follows."""

    at: float
    call: Call
    started: tuple[str, ...]
    returned: tuple[tuple[Call, str | None], ...]
    status: str
    running: str
    pending: int
    blocked: int


def trace(script: Script) -> list[TraceStep]:
    """What a worker with one slot and three jobs does under these calls, until nothing more can happen."""
    state = initial(Hello("timeline", tuple(OPS)), Call("reset", concurrency=1), profile("reference"))
    ids = count()
    agenda: list[tuple[float, bool, int, Call]] = []

    def plan(at: float, op: str, job: str = "") -> None:
        call = Call(op, next(ids), round(at, 1), job, outcome="ok" if op == "finish" else None)
        heappush(agenda, (call.t, op != "finish", call.id, call))  # A job that ends with a call ends first.

    for job in JOBS:
        plan(0, "add", job)
    for at, op in script.items():
        plan(at, op)
    moments: list[TraceStep] = []
    while agenda:
        call = heappop(agenda)[-1]
        state, _, started, returned = react(state, call)
        for job in started:
            plan(call.t + JOB_SECONDS, "finish", job)
        running = "".join(slot.name for slot in state.worker.slots)
        waits = tuple(each for each in returned if each[0].op in BLOCKING_OPS)
        moments.append(
            TraceStep(
                call.t, call, started, waits, state.worker.status, running, len(state.store.pending), len(state.calls)
            )
        )
    return moments
