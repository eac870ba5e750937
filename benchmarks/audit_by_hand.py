"""The peer of the audit benchmark: the script that a user would write for one clean log, with no library."""

import csv
import json
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from operator import itemgetter

LEGAL = {
    "scheduled": {"pending"},
    "pending": {"active"},
    "active": {"retry", "completed", "archived", "deleted"},
    "retry": {"pending"},
}


def read(path: str) -> Iterator[tuple[str, str, str]]:
    with open(path, newline="") as file:
        if path.endswith(".csv"):
            rows = csv.reader(file)
            yield from map(itemgetter(*map(next(rows).index, ("time", "job", "state"))), rows)
        else:
            yield from map(itemgetter("time", "job", "state"), map(json.loads, file))


def main(path: str) -> None:
    jobs: dict[str, list[tuple[float, int, str]]] = defaultdict(list)
    for row, (time, job, state) in enumerate(read(path)):
        jobs[job].append((datetime.fromisoformat(time).timestamp(), row, state))
    moves: Counter[tuple[str, str]] = Counter()
    stays: dict[str, list[float]] = defaultdict(list)
    for job, life in jobs.items():
        life.sort()
        for (began, _, source), (ended, row, target) in pairwise(life):
            moves[source, target] += 1
            stays[source].append(ended - began)
            if target not in LEGAL.get(source, ()):
                print("illegal", job, row, source, target)
        if life[-1][2] in LEGAL:
            print("unfinished", job)
    print(moves, {state: (sum(times), statistics.median(times), max(times)) for state, times in stays.items()})


if __name__ == "__main__":
    main(sys.argv[1])
