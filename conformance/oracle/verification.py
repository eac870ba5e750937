"""Judging a recorded history offline, as a stream."""

import time
from collections import deque
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from ...model import OPS_MAKING_A_JOB, Choices, Hello, either_of, simplified
from ...model.features.topics import payload_of
from ..garbage import seldom_collecting
from ..protocol.history import History, bad_line, read_history, read_opening
from ..protocol.wire import ProtocolError, as_call
from ..report import Failure, Line, Report
from .adapter_warnings import noting_observed_keys
from .coverage import CoverageTracker
from .explain import explain
from .oracle import Oracle
from .report_details import add_details
from .state_set import Overflow
from .unseen_choices import unseen_choices
from .violation import Fault, Unjudgeable, Unreadable, Violation

LINES_KEPT = 2_000
"""A failure carries at most so many of the lines that led to it."""
NAMES_KEPT = 50_000
"""So many of the newest job names and stale call ids are remembered, which keeps memory flat."""
MOST_STATES = 200_000
COMPACT_EVERY = 41
_MOST_NOTES = 10


@seldom_collecting()
def verify(history: History) -> Report:
    """Judge a history, as a file or as lines. It passes if one setting of its unrecorded choices explains it all."""
    began = time.monotonic()
    skipped: list[str] = []
    lines = read_history(history, skipped.append)
    opening, hello, choices = read_opening(history, lines)
    unseen = unseen_choices(history, choices)
    reader = _Reader(opening, hello, choices.narrowed(unseen))
    number, observed_keys = 2, dict[str, None]()
    try:
        for number, line in noting_observed_keys(lines, observed_keys):
            reader.read(line, number)
        reader.end_instance(number)
    except ProtocolError as error:
        raise bad_line(history, error.number if isinstance(error, Unreadable) else number, error) from None
    if not (reader.returns or reader.failures or reader.notes):
        reader.notes.append("no call to the queue returns in this history, so there is nothing to judge")
    likeliest = either_of(reader.choices).likeliest
    failures = list(reader.failures.values())
    report = Report(
        target=hello.name,
        verdict="fail" if failures else "inconclusive" if reader.notes else "pass",
        steps=reader.steps,
        seconds=time.monotonic() - began,
        coverage=reader.tracker.coverage(likeliest),
        rules=reader.tracker.verdicts(likeliest, reader.failures),
        choices={name: value for name, value in either_of(reader.choices).items() if name not in unseen},
        failures=failures,
        notes=reader.notes[:_MOST_NOTES] + skipped,
    )
    return add_details(report, opening[1], hello, likeliest, observed_keys)


def first_violation(
    history: Iterable[Line], hello: Hello, choices: Choices, excused: Collection[Fault] = ()
) -> Violation | set[Choices] | None:
    """Judge one instance, from its `reset`: the violation, or else the settings of the choices that explain it.

    None if too many states could.
    """
    lines = iter(history)
    oracle = Oracle(hello, as_call(next(lines)), [choices], excused)
    try:
        for number, line in enumerate(lines, 1):
            oracle.feed(line, number)
        oracle.flush()
    except Violation as violation:
        return violation
    except Overflow, Unjudgeable:
        return None
    return oracle.state_set.choices()


class _Reader:
    """Gives each instance in a history to an oracle of its own, and drops what is left over from earlier ones."""

    def __init__(self, opening: list[Line], hello: Hello, choices: Choices) -> None:
        self.choices = {choices}
        self.tracker = CoverageTracker(hello, choices)
        self.failures: dict[str, Failure] = {}
        self.notes: list[str] = []
        self.steps = self.returns = 0
        self._opening, self._hello = opening, hello
        self._oracle: Oracle | None = None
        """None before the first reset, and from a line that cannot be judged until the next."""
        self._instance = self._judged = 0
        self._reset: Line = {}
        self._recent: deque[tuple[int, Line]] = deque(maxlen=LINES_KEPT)
        self._born_in: dict[str, int] = {}
        self._open: dict[int, int] = {}
        """The instance of each call that has not returned."""

    def read(self, line: Line, number: int) -> None:
        op = None if "event" in line else line.get("op")
        if op is not None:
            if op == "reset":
                return self._begin_instance(line, number)
            self._note_call(line)
        elif self._is_stale(line):
            return None
        if oracle := self._oracle:
            self._recent.append((number, line))
            self._judged += 1
            try:
                oracle.feed(line, number)
            except (Violation, Overflow, Unjudgeable) as problem:
                return self._give_up(problem, number)
            if self._judged % COMPACT_EVERY == 0:
                oracle.compact()
        elif not self._instance and "event" not in line:
            raise ProtocolError("the first call after hello must be reset")
        return None

    def end_instance(self, number: int) -> None:
        if oracle := self._oracle:
            try:
                oracle.flush()
            except (Violation, Overflow, Unjudgeable) as problem:
                return self._give_up(problem, number)
            if oracle.guessed_at_a_timer and len(self.notes) < _MOST_NOTES:
                self.notes.append(
                    f"a timer fired before line {number}, and with no `t` and no advance it cannot be judged"
                )
            self.returns += oracle.returns
            if not oracle.gave_up:
                self.choices = simplified(oracle.state_set.choices())
                self.tracker.note_end(oracle.likeliest())
        return None

    def _begin_instance(self, line: Line, number: int) -> None:
        self.end_instance(number)
        reset = as_call(line)
        self._instance += 1
        self._open[reset.id] = self._instance
        self._oracle = Oracle(self._hello, reset, self.choices, most_states=MOST_STATES, exercise=self.tracker.exercise)
        self._reset = line
        self._recent.clear()

    def _note_call(self, line: Line) -> None:
        op, job = line["op"], line.get("job")
        self.steps += op != "settle"
        if type(line.get("id")) is int:
            self._open[line["id"]] = self._instance
        if isinstance(job, str) and str(op) in OPS_MAKING_A_JOB:
            if self._born_in.pop(job, None) == self._instance:
                raise ProtocolError(f"the job name {job[:80]!r} is used twice")
            self._born_in[job] = self._instance
        if len(self._born_in) + len(self._open) > 3 * NAMES_KEPT or self.steps % NAMES_KEPT == 0:
            for memory in (self._born_in, self._open, self._oracle.state_set.placed_by if self._oracle else {}):
                _forget_oldest(memory)

    def _is_stale(self, line: Line) -> bool:
        if "event" in line:
            job = line.get("job")
            name = job if isinstance(job, str) else ""
            born = self._born_in.get(name) or self._born_in.get(payload_of(name))
            return born is not None and born < self._instance
        return type(line.get("id")) is int and self._open.pop(line["id"], self._instance) < self._instance

    def _may_be_stale(self, line: Line) -> bool:
        """Whether an event could be from an earlier instance, whose names have been forgotten."""
        is_unknown = "event" in line and self._born_in.keys().isdisjoint((line["job"], payload_of(line["job"])))
        return is_unknown and self._instance > 1 and len(self._born_in) >= NAMES_KEPT

    def _give_up(self, problem: Exception, number: int) -> None:
        oracle, self._oracle = self._oracle, None
        if isinstance(problem, Violation) and self._may_be_stale(problem.line):
            problem = Overflow(f"it names a job that is not among the newest {NAMES_KEPT:,}, and may be left over")
        if oracle and isinstance(problem, Violation):
            self.tracker.note_end(oracle.likeliest())
            if problem.rule.id not in self.failures:
                led_to_it = [line for at, line in self._recent if at <= problem.number]
                failure = explain(problem, [*self._opening, self._reset, *led_to_it])
                failure.line = problem.number
                self.failures[problem.rule.id] = failure
        elif len(self.notes) < _MOST_NOTES:
            self.notes.append(f"not judged from line {number} to the next reset: {problem}")


def _forget_oldest(memory: dict[Any, Any]) -> None:
    for key in list(islice(memory, max(0, len(memory) - NAMES_KEPT))):
        del memory[key]
