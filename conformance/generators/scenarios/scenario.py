"""What a scenario is, and the words in which one is written.

A scenario's calls name jobs by role, and `advance` by how far to go. The planner fills these in from the model's state.
"""

from dataclasses import dataclass, field
from typing import Any

from ....model import Call, Choices, Hello, QueueSpec
from ....model.core.messages import Outcome

NEW, NEWEST = "new", "newest"
FIRST_RUNNING, LAST_RUNNING = "first running", "last running"
FIRST_PENDING, LAST_PENDING = "first pending", "last pending"
FIRST_RESTING, LAST_RESTING = "first resting", "last resting"
TIMED_OUT = "timed out"
NEXT_DUE, ALMOST_DUE = "next due", "almost due"

ADVANCE, ALMOST = Call("advance", job=NEXT_DUE), Call("advance", job=ALMOST_DUE)
WORK_WAITS = ("wait", "wait_until_idle")
TWO_QUEUES = (QueueSpec("q1"), QueueSpec("q2"))


@dataclass(frozen=True)
class Scenario:
    name: str
    openings: list[list[Call]]
    """Each begins with a `reset`."""
    calls: list[Call] = field(default_factory=list[Call])
    needs: tuple[str, ...] = ()
    """The scenario is walked if the target has any of these."""
    jobs: int = 0
    """No job is added while so many are alive."""
    waits: tuple[str, ...] = ()
    """Kept blocked throughout, so that every call is made with each of them blocked."""
    steps: int | None = None
    """For a scenario too large to exhaust, how many steps of it to sample."""
    unbatched: bool = False
    """Left out under `prefetch`, where the oracle must follow every size of batch."""
    random_walks: int = 0
    """For a scenario too large even for a graph, how many random walks to take through it."""

    def suits(self, hello: Hello, choices: Choices) -> bool:
        has_needs = not self.needs or not hello.features().isdisjoint(self.needs)
        return has_needs and not (self.unbatched and choices["prefetch"] == "on")


def reset(concurrency: int = 1, **fields: Any) -> Call:
    return Call("reset", concurrency=concurrency, **fields)


def add(**fields: Any) -> Call:
    return Call("add", job=NEW, **fields)


def finish(outcome: Outcome = "ok", job: str = FIRST_RUNNING) -> Call:
    return Call("finish", job=job, outcome=outcome)


def tune(*limits: int) -> list[Call]:
    return [Call("tune", concurrency=limit) for limit in limits]


def each(*ops: str, **fields: Any) -> list[Call]:
    return [Call(op, **fields) for op in ops]
