"""The scenarios that tours walk. Each is a kind of situation, and none is written for one queue or one bug."""

from collections.abc import Iterator

from ...protocol.programs import Times
from .all_features import all_features
from .back_to_back import back_to_back
from .large_backlogs import large_backlogs
from .scenario import ALMOST_DUE, NEW, NEWEST, TIMED_OUT, Scenario
from .sequences import sequences
from .transition_tours import transition_tours

__all__ = ["ALMOST_DUE", "NEW", "NEWEST", "TIMED_OUT", "Scenario", "scenarios"]


def scenarios(times: Times) -> Iterator[Scenario]:
    yield from transition_tours(times.delay)
    yield from sequences(times)
    yield from back_to_back(times.delay)
    yield from large_backlogs(times)
    yield from all_features(times)
