"""On how many of 20 seeds each race planted in the reference is caught.

Only the races phase of a default check is run, so the whole check catches at least as many. The plain Hypothesis
machine makes one call at a time, and so is no peer.
"""

from collections.abc import Iterator

from tests.faults import RACES
from tests.faults.planting import first_failure

from .figures import Figure, show

SEEDS = 20


def measure() -> Iterator[Figure]:
    for race in RACES:
        caught = sum(bool(first_failure(race, seed=seed, phases=["races"])) for seed in range(SEEDS))
        yield Figure(f"{race.__name__}, caught on {SEEDS} seeds", caught, "seeds")


if __name__ == "__main__":
    show(measure())
