"""The model as a queue: one that does at once all that it must, and nothing that it merely may."""

from typing import NamedTuple

from msgspec.structs import replace

from .core.messages import Call
from .core.state import OpenCall, State, nodes, with_node
from .engine import MODEL, Model, Taken


class Reaction(NamedTuple):
    state: State
    """At rest, with no call left that could return."""
    taken: Taken
    started: tuple[str, ...]
    returned: tuple[tuple[Call, str | None], ...]
    """Each call that returned, with its error."""


def react(state: State, call: Call, model: Model = MODEL) -> Reaction:
    """Make a call, and run until nothing more is required. Every choice must be fixed."""
    first = model.begin(state, call)
    state, taken = first.state, first.taken
    while move := next((move for move in model.moves(state) if move.required), None):
        state, taken = move.state, taken + move.taken
    returned: list[OpenCall] = []
    for index, node in enumerate(nodes(state)):
        returned += (each for each in node.calls if model.can_return(each))
        blocked = tuple(each for each in node.calls if not model.can_return(each) and not each.abandoned)
        state = with_node(state, index, replace(node, calls=blocked))
    started = sorted(job for transition, job in taken if transition.event == "started")
    return Reaction(
        state, taken, tuple(started), tuple((each.call, next(iter(each.errors), None)) for each in returned)
    )
