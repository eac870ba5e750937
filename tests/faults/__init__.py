"""Copies of the reference queue with one fault each. Check one with `queuespec check tests.faults.MODULE:CLASS`."""

from . import batches, designs, dispatch, intake, moves, outcomes, races, readings, statuses, timers, topics, waits
from .planting import Fault


def _planted_in(*modules) -> list[type[Fault]]:
    return [each for module in modules for each in vars(module).values() if getattr(each, "breaks", None)]


FAULTS = _planted_in(statuses, waits, intake, dispatch, outcomes, timers, moves, readings, batches, topics, designs)
"""Each shows every time that its calls are made."""
RACES = _planted_in(races)
"""Each needs two threads to meet in a window of a few instructions."""
