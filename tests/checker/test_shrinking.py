from hypothesis import given, seed, settings
from hypothesis import strategies as st

from queuespec.conformance.failures.shrinking import shrink
from queuespec.conformance.protocol.programs import calls_in
from queuespec.model import Call

RESET = (Call("reset", concurrency=3, capacity=2),)
OPS = ("pause", "resume", "stop", "start", "wait", "purge")


def holds_in_order(program, ops):
    made = (call.op for call in calls_in(program))
    return all(op in made for op in ops)


@seed(1)
@settings(max_examples=50, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(OPS), st.booleans()), max_size=30))
def test_only_the_calls_that_matter_are_left(marked):
    culprits = [op for op, matters in marked if matters][:5]
    program = [RESET, *((Call(op),) for op, _ in marked)]
    shrunk = shrink(program, lambda candidate: candidate if holds_in_order(candidate, culprits) else None)
    assert list(calls_in(shrunk)) == [Call("reset", concurrency=1), *map(Call, culprits)]


def test_a_race_is_kept_only_where_it_is_needed():
    burst = (Call("pause"), Call("add", job="a", max_retry=2), Call("purge"))
    program = [RESET, (Call("stop"), Call("start")), burst]

    def attempt(candidate):
        raced = any({"pause", "add"} <= {call.op for call in step} for step in candidate)
        return candidate if raced and holds_in_order(candidate, ("stop", "start")) else None

    assert list(shrink(program, attempt))[1:] == [
        (Call("stop"),),
        (Call("start"),),
        (Call("pause"), Call("add", job="a")),
    ]


def test_moves_of_the_clock_become_one():
    def attempt(candidate):
        return candidate if sum(call.seconds for call in calls_in(candidate)) >= 60 else None

    program = [RESET, (Call("advance", seconds=55),), (Call("pause"),), (Call("advance", seconds=5),)]
    assert list(shrink(program, attempt))[1:] == [(Call("advance", seconds=60),)]
