"""On how many of 20 seeds each race planted in the reference is caught.

Each seed runs the bursts of a default check and nothing else, so the whole check catches at least as many. Failures are
not shrunk. The plain Hypothesis machine makes one call at a time, and so is no peer.
"""

from collections.abc import Iterator
from contextlib import closing

from queuespec.conformance.generators.races import races
from queuespec.conformance.phases.check import RACE_STEPS
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link
from tests.faults import RACES

from .figures import Figure, show

SEEDS = 20


def measure() -> Iterator[Figure]:
    for race in RACES:
        with closing(Link(race)) as link:
            caught = sum(_is_caught(link, seed) for seed in range(SEEDS))
        yield Figure(f"{race.__name__}, caught on {SEEDS} seeds", caught, "seeds")


def _is_caught(link: Link, seed: int) -> bool:
    steps, programs = 0, races(link.hello, seed)
    while steps < RACE_STEPS:
        driver = run(link, next(programs), RunOptions(link.choices))
        if driver.violation:
            return True
        steps += sum(map(len, driver.program))
    return False


if __name__ == "__main__":
    show(measure())
