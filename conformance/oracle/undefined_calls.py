"""Calls that a library does not define, as its adapter declares. They are not made, and are not judged."""

from collections.abc import Collection, Mapping
from functools import partial

from msgspec.structs import replace

from ...model import OPS_ON_A_JOB, STAGES, Call, Hello, State, react, under_each_choice
from ...model.core.state import OpenCall, find, nodes, with_node
from ...model.tables import ACTING_OPS
from .violation import Unjudgeable


def is_undefined(state: State, call: Call, called: Collection[str], stage: str | None = None) -> bool:
    """Whether a call, at its first stage or at `stage`, is undefined. `called` has the ops that were called before."""
    undefined, node = state.setup.hello.undefined, nodes(state)[call.worker]
    words = (*undefined.get(call.op, ()), *undefined.get(stage or STAGES.get(call.op, (call.op,))[0], ()))
    now = (node.worker.status, *[find(node, call.job).state] * (call.op in OPS_ON_A_JOB)) if words else ()
    return any(word in now or word in called for word in words)


def is_ever_undefined(hello: Hello, call: Call) -> bool:
    return not hello.undefined.keys().isdisjoint((call.op, *STAGES.get(call.op, ())))


def may_be_undefined(
    hello: Hello, states: list[State], call: Call, called: Collection[str], after: Call | None
) -> bool:
    if not is_ever_undefined(hello, call):
        return False
    if after:
        states = [end.state for state in states for _, end in under_each_choice(state, partial(react, call=after))]
        called = {*called, after.op, *STAGES.get(after.op, ())}
    return any(is_undefined(state, call, called) for state in states)


def is_abandoned(state: State, call: Call) -> bool:
    return any(each.call is call and each.abandoned for each in nodes(state)[call.worker].calls)


def without_undefined_waits(state: State, first_calls: Mapping[str, Call]) -> State:
    """A wait that has become undefined may return or not. After an undefined call that acts, nothing can be judged."""

    def judged(opened: OpenCall) -> OpenCall:
        called = [op for op, first in first_calls.items() if first is not opened.call]
        if not opened.stages or opened.abandoned or not is_undefined(state, opened.call, called, opened.stages[0]):
            return opened
        if not ACTING_OPS.isdisjoint(opened.stages):
            raise Unjudgeable(f"the adapter declares that {opened.call.op} is undefined here")
        return replace(opened, abandoned=True)

    for index, node in enumerate(nodes(state)):
        state = with_node(state, index, replace(node, calls=tuple(map(judged, node.calls))))
    return state
