"""Reading a history for what can be drawn. Nothing is judged or inferred here: it shows only what was said."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

from ..conformance.oracle.explain import tell
from ..conformance.report import Failure, Line
from ..model import BLOCKING_OPS, CLOSED, OPS_MAKING_A_JOB, edges
from ..model.features.topics import payload_of
from .lanes import Look

_ENVELOPE = ("id", "t")
_USUAL_READINGS = ("status", "pending", "processing")
_REMOVING_OPS = frozenset(row.trigger for row in edges("job") if row.source == "pending" and row.target in CLOSED)


@dataclass(eq=False, slots=True)
class Step:
    """A call, a sleep or a silence, with the returns and events that came before the next."""

    line_number: int
    words: str
    number: int = 0
    """Its number among a failure's steps. At most 0 if it is not one of them."""
    error: str = ""
    events: int = 0


class Place(NamedTuple):
    """The call of a step, at 0, or one of the events after it."""

    step: Step
    events: int


class LaneKey(NamedTuple):
    group: Literal["reading", "job", "call"]
    name: str
    call_id: str = ""


@dataclass(eq=False, slots=True)
class Interval:
    lane: LaneKey
    look: Look
    label: str
    start: Place
    end: Place | None = None
    cap: str = ""


@dataclass
class Instance:
    """All from one `reset` to the next."""

    steps: list[Step] = field(default_factory=list[Step])
    intervals: list[Interval] = field(default_factory=list[Interval])
    readings: dict[tuple[LaneKey, Step], tuple[Place, str]] = field(default_factory=dict[Any, Any])
    """The last of each lane in each step."""
    fault: Place | None = None
    broken_rule: str = ""


def instances(lines: Iterable[tuple[int, Line]], failures: Mapping[int, Failure]) -> Iterator[Instance]:
    """`failures` are by the numbers of their offending lines."""
    reader, discarded = _Reader(), set[str]()
    for number, line in lines:
        if line.get("op") == "reset":
            yield from reader.finished()
            discarded |= reader.added
            reader = _Reader()
        job = payload_of(str(line.get("job")))
        if "event" not in line or job in reader.added or job not in discarded:
            reader.read(number, line, failures.get(number))
    yield from reader.finished()


class _Reader:
    def __init__(self) -> None:
        self.added = set[str]()
        self._instance = Instance()
        self._counted = 0
        self._open: dict[str, tuple[Line, Interval | None]] = {}
        self._jobs: dict[str, Interval] = {}
        """The bar that each job is in now."""
        self._waiting: dict[str, dict[str, None]] = {}
        """By queue, the jobs that were added to it since it was last purged."""
        self._job_states: dict[str, str] = {}

    def read(self, number: int, line: Line, failure: Failure | None) -> None:
        steps, before = self._instance.steps, self._place
        if described := tell([line])[0]:
            self._counted += 1
            steps.append(Step(number, described[0].call, self._counted))
            if "op" in line:
                self._called(line, Place(steps[-1], 0))
        elif "op" in line:
            self._open[str(line.get("id"))] = line, None
        elif not steps:
            return
        elif "quiet" in line:
            steps.append(Step(number, f"silence {line['quiet']} s"))
        elif line.get("event") == "started":
            self._move(str(line.get("job")), self._next_place(), "running")
        elif "event" not in line and (opened := self._open.pop(str(line.get("id")), None)):
            self._returned(*opened, line, offending=failure is not None)
        if failure and steps:
            is_drawn = self._place != before and "quiet" not in line
            self._broke(failure, self._place if is_drawn else self._next_place())

    def finished(self) -> Iterator[Instance]:
        if self._instance.steps:
            self._instance.intervals = [each for each in self._instance.intervals if each.start != each.end]
            yield self._instance

    @property
    def _place(self) -> Place | None:
        steps = self._instance.steps
        return Place(steps[-1], steps[-1].events) if steps else None

    def _next_place(self) -> Place:
        step = self._instance.steps[-1]
        step.events += 1
        return Place(step, step.events)

    def _broke(self, failure: Failure, place: Place | None) -> None:
        """A failure lists only its last steps, from 1, so the numbering starts at the first of those."""
        self._instance.fault, self._instance.broken_rule = place, failure.rule
        for step in self._instance.steps:
            step.number -= max(0, self._counted - len(failure.steps))
        self._counted = min(self._counted, len(failure.steps))

    def _called(self, call: Line, place: Place) -> None:
        op, job = str(call["op"]), str(call.get("job", ""))
        if op in OPS_MAKING_A_JOB:
            self.added.add(payload_of(job))
        lane = LaneKey("call", f"{op} {job}".rstrip(), str(call.get("id")))
        interval = Interval(lane, "blocked", "blocked" if op in BLOCKING_OPS else "open", place)
        self._instance.intervals.append(interval)
        self._open[lane.call_id] = call, interval
        if op == "add":
            self._move(job, place, "waiting")
            self._waiting.setdefault(str(call.get("queue", "")), {})[job] = None
        elif op == "finish":
            self._move(job, place, None)
        elif op == "crash":
            for job in [job for job, bar in self._jobs.items() if bar.look == "running"]:
                self._move(job, place, None)

    def _returned(self, call: Line, interval: Interval | None, answer: Line, offending: bool) -> None:
        if interval is None:
            if call["op"] == "observe":
                self._observed(call, answer, offending)
            return
        step, error = interval.start.step, str(answer.get("error") or "")
        at_once = step is self._instance.steps[-1]
        interval.end = place = interval.start if at_once and call["op"] not in BLOCKING_OPS else self._next_place()
        if at_once:
            interval.label = ""
        interval.cap, step.error = error or "returned", error
        takes_jobs_away = call["op"] == "add" if error else str(call["op"]) in _REMOVING_OPS
        if takes_jobs_away:
            for job in self._subjects(call):
                if job in self._jobs and self._jobs[job].look == "waiting":
                    self._move(job, place, None)

    def _subjects(self, call: Line) -> list[str]:
        if call["op"] != "purge":
            return [str(call.get("job"))]
        queues = [str(call["queue"])] if "queue" in call else list(self._waiting)
        return [job for queue in queues for job in self._waiting.pop(queue, ())]

    def _move(self, job: str, place: Place, look: Literal["waiting", "running"] | None) -> None:
        if job in self._jobs:
            self._jobs.pop(job).end = place
        if look:
            self._jobs[job] = Interval(LaneKey("job", f"job {job}"), look, look, place)
            self._instance.intervals.append(self._jobs[job])

    def _observed(self, call: Line, answer: Line, offending: bool) -> None:
        place, readings = self._next_place(), self._instance.readings
        worker = f" of worker {call['worker']}" if call.get("worker") else ""
        for name, value in answer.items():
            if name == "jobs" and isinstance(value, dict):
                for job, state in cast(dict[str, object], value).items():
                    if self._is_new(job, str(state)):
                        readings[LaneKey("job", f"job {job}"), place.step] = place, str(state)
            elif value is not None and (name in _USUAL_READINGS or (offending and name not in _ENVELOPE)):
                readings[LaneKey("reading", name + worker), place.step] = place, str(value)

    def _is_new(self, job: str, state: str) -> bool:
        """Whether a job's state is neither what was last read nor what its bar shows."""
        last, self._job_states[job] = self._job_states.get(job), state
        look = self._jobs[job].look if job in self._jobs else None
        return state != last and (state, look) not in (("pending", "waiting"), ("active", "running"))
