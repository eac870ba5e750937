"""Roaming a scene that is too large for a graph: random calls, of which the model makes sure that most do something."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import cycle
from random import Random

from ...model import Call, Choices, Hello
from ...model.recovery import orphans
from ..driving.programs import Step
from .rehearsal import Rehearsal, fitted
from .scenes.scene import ADVANCE, ALMOST, Scene

CALLS_IN_A_WALK = 50
IDLE_CALLS_KEPT = 0.4
"""The share that is made of the calls which are refused, or are waits that return at once."""
_WEIGHTS = Counter(add=12, finish=8, advance=8, start=4, resume=4, tune=3, publish=3, pause=2, crash=2)
"""How often an op is drawn, if more than once. Those that keep work going give the others something to disturb."""


def roam(scene: Scene, hello: Hello, choices: Choices, random: Random) -> Iterator[list[Step]]:
    """Endless walks, from each opening in turn."""
    calls = defaultdict[str, list[Call]](list)
    for call in filter(None, (fitted(call, hello) for call in scene.calls)):
        calls[call.op].append(call)
    ops = [op for op in calls for _ in range(_WEIGHTS.get(op, 1))]
    for (reset,) in cycle(scene.openings):
        rehearsal = Rehearsal(hello, choices, fitted(reset, hello) or reset)
        for _ in range(10 * CALLS_IN_A_WALK):
            drawn = random.choice(calls[random.choice(ops)])
            # A timer that is set in the course of one long advance may or may not fire in it, which shows nothing.
            if drawn == ADVANCE and (almost := rehearsal.cast(ALMOST)):
                rehearsal.play(almost)
            call = rehearsal.cast(drawn, scene.jobs)
            if call and _is_worth_making(call, rehearsal, random):
                rehearsal.play(call)
            if len(rehearsal.program) > CALLS_IN_A_WALK:
                break
        yield rehearsal.wind_up()


def _is_worth_making(call: Call, rehearsal: Rehearsal, random: Random) -> bool:
    if call.op == "crash":  # A crashed job may come back at any moment, so those of one crash are seen back first.
        return not orphans(rehearsal.state)
    if call.op == "add" or random.random() < IDLE_CALLS_KEPT:
        return True
    _, taken, _, returned = rehearsal.foresee(call)
    return not returned or any(row.effect for row, _ in taken)
