"""A worker's queues and subscriptions, and the strategy that picks one of them for each job."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from .job import Job, Outcome
from .store import Store, Watcher

Strategy = Literal["rank", "round_robin", "longest", "shortest"]

SortKey = tuple[float, bool, int]
"""Breaks ties between sources: by rank, then queues before subscriptions, then by binding."""

# Of the sources that have a job, the one with the lowest score goes next.
SCORES: dict[Strategy, Callable[[int, bool], int]] = {
    "rank": lambda length, was_served: 0,
    "round_robin": lambda length, was_served: was_served,
    "longest": lambda length, was_served: -length,
    "shortest": lambda length, was_served: length,
}


class Sources:
    """`wake` is called whenever it may be worth asking for jobs again."""

    def __init__(self, store: Store[Any], strategy: Strategy, wake: Watcher) -> None:
        if strategy not in SCORES:
            raise ValueError(f"strategy must be one of {', '.join(SCORES)}, not {strategy!r}")
        self._store = store
        self._score = SCORES[strategy]
        self._wake = wake
        self._bindings: dict[str, int] = {}
        """A source that is removed and added again keeps its number, and so its position in a round robin."""
        self._last: SortKey = (-math.inf, False, 0)
        self.sort_keys: dict[str, SortKey] = {}

    def add(self, queue: str, rank: float | None, topic: str | None = None) -> None:
        if queue in self.sort_keys:
            raise ValueError(f"the worker is bound to {queue!r} already")
        binding = self._bindings.setdefault(topic or queue, len(self._bindings))
        self.sort_keys[queue] = (math.inf if rank is None else float(rank), topic is not None, binding)
        self._store.watch(queue, self._wake)
        self._wake(0)

    def remove(self, queue: str) -> None:
        del self.sort_keys[queue]
        self._store.unwatch(queue, self._wake)
        self._wake(0)

    def pending(self) -> int:
        return sum(self._store.lengths([*self.sort_keys]))

    def exchange(self, ended: Sequence[tuple[Job, Outcome]], room: int) -> list[Job]:
        """Record the ended attempts, and take up to `room` jobs."""
        if room > 0 and len(self.sort_keys) == 1:
            [only] = self.sort_keys
            jobs = self._store.exchange(ended, [(only, room)])
        else:
            plan = self._plan(room) if room > 0 else []
            jobs = self._store.exchange(ended, plan)
            if len(jobs) < len(plan):  # Another process took one first, and a different source may still have jobs.
                self._wake(0)
        if jobs:
            self._last = self.sort_keys[jobs[-1].queue]
        return jobs

    def _plan(self, room: int) -> list[tuple[str, int]]:
        lengths = dict(zip(self.sort_keys, self._store.lengths([*self.sort_keys]), strict=True))
        last = self._last
        plan: list[tuple[str, int]] = []
        while len(plan) < room and any(lengths.values()):
            _, last, queue = min(
                (self._score(lengths[queue], sort_key <= last), sort_key, queue)
                for queue, sort_key in self.sort_keys.items()
                if lengths[queue]
            )
            lengths[queue] -= 1
            plan.append((queue, 1))
        return plan
