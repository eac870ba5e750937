"""The model as a queue: one that does at once all that it must, and nothing that it merely may."""

from typing import NamedTuple

from msgspec.structs import replace

from .core.engine import MODEL, Model, Taken
from .core.messages import Call
from .core.state import Open, State, with_worker, workers


class Reaction(NamedTuple):
    state: State
    """At rest, with nothing left to say."""
    taken: Taken
    started: tuple[str, ...]
    returned: tuple[tuple[Call, str | None], ...]
    """Each call that returned, with its error."""


def react(state: State, call: Call, model: Model = MODEL) -> Reaction:
    """Make a call, and run until nothing more is owed. Every choice must be fixed."""
    state, taken, _ = model.begin(state, call)
    while move := next((move for move in model.moves(state) if move.owed), None):
        state, taken = move.state, taken + move.taken
    started: list[str] = []
    returned: list[Open] = []
    for index, worker in enumerate(workers(state)):
        started += worker.unseen
        returned += (each for each in worker.calls if model.can_return(each))
        blocked = tuple(each for each in worker.calls if not model.can_return(each) and not each.abandoned)
        state = with_worker(state, index, replace(worker, unseen=(), calls=blocked))
    answers = tuple(
        (each.call, each.transition.errors[0] if each.transition and each.transition.errors else None)
        for each in returned
    )
    return Reaction(state, taken, tuple(started), answers)
