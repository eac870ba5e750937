"""Random walks through a scenario that is too large for a graph. The model makes sure that most calls do something."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from random import Random

from ...model import Call, Choices, Hello
from ...model.features.recovery import orphans
from ..protocol.programs import Step
from .program_builder import ProgramBuilder, fitted
from .scenarios.scenario import ADVANCE, ALMOST, Scenario

CALLS_IN_A_WALK = 50
IDLE_CALLS_KEPT = 0.4
"""The share that is made of the calls which are refused, or are waits that return at once."""
_WEIGHTS = Counter(add=12, finish=8, advance=8, start=4, resume=4, tune=3, publish=3, pause=2, crash=2)
"""How often an op is drawn, if more than once. Those that keep work going give the others something to disturb."""


def random_walks(scenario: Scenario, hello: Hello, choices: Choices, random: Random) -> Iterator[list[Step]]:
    """Endless walks, from each opening in turn."""
    calls = defaultdict[str, list[Call]](list)
    for call in filter(None, (fitted(call, hello) for call in scenario.calls)):
        calls[call.op].append(call)
    ops = [op for op in calls for _ in range(_WEIGHTS.get(op, 1))]
    for (reset,) in cycle(scenario.openings):
        builder = ProgramBuilder(hello, choices, fitted(reset, hello) or reset)
        for _ in range(10 * CALLS_IN_A_WALK):
            drawn = random.choice(calls[random.choice(ops)])
            # A timer that is set in the course of one long advance may or may not fire in it, which shows nothing.
            if drawn == ADVANCE and (almost := builder.cast(ALMOST)):
                builder.play(almost)
            call = builder.cast(drawn, scenario.jobs)
            if call and _is_worth_making(call, builder, random):
                builder.play(call)
            if len(builder.program) > CALLS_IN_A_WALK:
                break
        yield builder.wind_up()


def _is_worth_making(call: Call, builder: ProgramBuilder, random: Random) -> bool:
    if call.op == "crash":  # A crashed job may come back at any moment, so those of one crash are seen back first.
        return not orphans(builder.state)
    if call.op == "add" or random.random() < IDLE_CALLS_KEPT:
        return True
    _, taken, _, returned = builder.foresee(call)
    return not returned or any(transition.effect for transition, _ in taken)
