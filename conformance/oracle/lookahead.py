"""An `observe` is judged with its answer in hand, so the lines after one queue up until that answer has come."""

from collections import deque
from collections.abc import Iterator

from ..report import Line
from .violation import id_of

LONGEST_OBSERVE = 10_000
"""So many lines after an `observe`, it is taken not to have returned."""

Queued = tuple[Line, int]


class Lookahead:
    def __init__(self) -> None:
        self._queued: deque[Queued] = deque()
        self._answers: dict[int, Queued | None] = {}

    def copy(self) -> Lookahead:
        twin = Lookahead()
        twin._queued, twin._answers = deque(self._queued), dict(self._answers)
        return twin

    def holds_up(self, line: Line, number: int) -> bool:
        """Queue a line up, unless it can be judged at once."""
        if line.get("op") == "observe":
            self._answers[id_of(line, number)] = None
        elif not self._queued:
            return False
        elif "op" not in line and "event" not in line and "id" in line and id_of(line, number) in self._answers:
            self._answers[line["id"]] = line, number
        self._queued.append((line, number))
        return True

    def lone_observe(self) -> Line | None:
        """An `observe` that no line has followed yet."""
        return self._queued[0][0] if len(self._queued) == 1 else None

    def clear(self) -> None:
        self._queued.clear()
        self._answers.clear()

    def released(self, more_will_come: bool) -> Iterator[Queued]:
        patient = more_will_come and len(self._queued) < LONGEST_OBSERVE
        while self._queued:
            line, _ = self._queued[0]
            if patient and line.get("op") == "observe" and self._answers.get(line["id"], line) is None:
                return
            yield self._queued.popleft()

    def answer_to(self, observe: int) -> Queued | None:
        return self._answers.pop(observe, None)
