"""Programs: what the tours, the machine and the races all make, and what the driver runs and the reducer shrinks.

A program names jobs by labels, which the driver turns into fresh names. Every program can be run on every target:
a call that cannot be made when its turn comes is skipped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from urllib.parse import quote

from msgspec.structs import replace

from ...model import ADAPTER_OPS, BLOCKING_OPS, OPERATIONS, OPS, PASSIVE_OPS, Call, Choices, Hello, blocking_ops
from ...model.core.messages import LONGEST_REAL_WAIT
from ...model.features.topics import payload_of, renamed
from ..report import Line
from ..wording import suggestion
from .history import History, bad_line, read_history, read_opening
from .wire import ProtocolError, as_call

Step = tuple[Call, ...]
"""Calls sent together, after which the queue comes to rest. Unless all are passive, several calls are a race.

A race is a chain of two if its first call is `chained`, and otherwise a burst.
"""
Program = Sequence[Step]
"""The first step is a `reset`."""

LARGEST_BURST = 6
EVERY = "*"
"""In `finish`: one job after another, until no handler is held. The rest of its step says which the model expects."""
DRAIN: Step = (Call("finish", job=EVERY, outcome="ok"),)
QUIET: Step = (Call("quiet"),)
"""Wait out the long deadline, which stands in for a `settle`."""

ADD_FIELDS = OPERATIONS["add"].options
RESET_FIELDS = OPERATIONS["reset"].options
DEFAULTS = Call("")


def nth(index: int) -> str:
    """A label for the held handler (in `finish`) or the job (elsewhere) at this index, counting round if need be."""
    return f"#{index}"


def validated_call(line: Line, *other_ops: str) -> Call:
    """A call that a user wrote. A mistyped op would otherwise be skipped, as one that the target lacks."""
    call, ops = as_call(line), sorted({*OPS, *other_ops} - {"observe"})
    if call.op not in ops:
        raise ProtocolError(f"{call.op[:80]!r} is no op that can be made here. {suggestion(call.op, ops)}")
    return call


def is_drain(step: Step) -> bool:
    return bool(step) and step[0].job == EVERY


def is_race(step: Step) -> bool:
    return len(step) > 1 and any(call.op not in PASSIVE_OPS for call in step)


def is_chain(step: Step) -> bool:
    """A chain is two calls to the queue itself, of which the first cannot block."""
    ours = any(call.op in ADAPTER_OPS or call.op == "quiet" for call in step)
    return len(step) == 2 and step[0].chained and step[0].op not in BLOCKING_OPS and not ours


def calls_in(program: Program) -> Iterator[Call]:
    return (call for step in program for call in (step[:1] if is_drain(step) else step))


def sets_real_timer(program: Program, hello: Hello) -> bool:
    return any(map(hello.sets_real_timer, calls_in(program)))


def without(call: Call, *fields: str) -> Call:
    return replace(call, **{field: getattr(DEFAULTS, field) for field in fields})


def fit(call: Call, hello: Hello) -> Call | None:
    """The call less the fields that the target lacks, or None if it lacks the op. `advance` can always be slept."""
    if call.op == "reset":
        lacking = [field for field in RESET_FIELDS if field not in hello.reset_fields]
        lacking += ["queues", "strategy"] * ("queue" not in hello.add_fields)
        lacking += ["auto_run"] * ("start" not in hello.ops) + ["priority"] * ("priority" not in hello.add_fields)
        return without(call, *lacking)
    if call.op == "add":
        lacking = [field for field in ADD_FIELDS if field not in hello.add_fields]
        call = without(call, *lacking, *["absolute"] * (not call.delay or "delay" in lacking))
        if call.max_retry and "advance" not in hello.ops:  # A late `finish` could end the retry of a real timeout.
            call = without(call, "timeout")
        retries = min(call.max_retry, len(hello.backoffs) or call.max_retry)
        return replace(call, max_retry=retries, priority=min(call.priority, hello.priorities))
    if call.op == "finish":
        return call if call.outcome in ("ok", "error") or getattr(hello, str(call.outcome)) else None
    return call if call.op in hello.ops or call.op in ("advance", "quiet") else None


@dataclass(frozen=True)
class Times:
    """The durations that programs use: hours if the clock can be advanced, or else the shortest that show."""

    delay: float
    """Unlike any usual back-off or lease, so that a queue which takes one for the other shows it."""
    back_off: float
    slack: float
    """How far past a due time the clock must be for the timer to have surely fired."""
    margin: float | None
    """How far short of a due time it can be with the timer surely not fired. None for a real clock."""

    @staticmethod
    def of(hello: Hello) -> Times:
        resolution = hello.timer_resolution
        if "advance" in hello.ops:  # Whole numbers, so that no rounding can part the target's clock from the model's.
            return Times(
                5000 + 10 * ceil(resolution), ceil(hello.longest_back_off), ceil(resolution), ceil(resolution) + 5
            )
        delay = ceil(resolution) + 1 if resolution >= 1 else resolution + 0.15
        back_offs = (high for _, high in hello.backoffs or [hello.back_off(0)] if high <= LONGEST_REAL_WAIT)
        return Times(delay, max(back_offs, default=0), resolution, None)

    @property
    def tick(self) -> float:
        """A moment, just long enough to tell two timers apart."""
        return 2 * (self.margin or 0)

    @property
    def even(self) -> float:
        """For timers that are to last equally long: the back-off, unless that is over in a few ticks."""
        return self.back_off if self.back_off > 32 * self.tick else self.delay

    def past(self, seconds: float) -> Call:
        return Call("advance", seconds=(seconds if self.margin is None else ceil(seconds)) + self.slack)


def programs_in(history: History) -> tuple[Hello, Choices, list[list[Step]]]:
    """Whose history it is, its recorded choices, and for each `reset` the program that would make its calls again."""
    lines = read_history(history)
    _, hello, choices = read_opening(history, lines)
    programs: list[list[Step]] = []
    blocking = blocking_ops(choices)
    racing, unanswered, published = 0, False, dict[str, str]()
    for number, line in lines:
        try:
            call = _labelled(_call_to_repeat(line), published)
        except ProtocolError as error:
            raise bad_line(history, number, error) from None
        if call and call.op == "reset":
            programs.append([(call,)])
        elif call and not programs:
            raise bad_line(history, number, "the first call after hello must be reset")
        elif call:
            burst = 2 if call.chained else line.get("burst")
            overlaps = racing > 0 or (unanswered and burst is None and len(programs[-1][-1]) < LARGEST_BURST)
            programs[-1].append((*programs[-1].pop(), call) if overlaps else (call,))
            racing = racing - 1 if racing else burst - 1 if isinstance(burst, int) and burst > 0 else 0
        unanswered = call is not None and "op" in line and call.op not in ("reset", *blocking)
    return hello, choices, programs


def _call_to_repeat(line: Line) -> Call | None:
    """The driver makes its own `settle` and `observe` calls."""
    if line.get("event") == "slept":
        return as_call({**line, "id": 0, "op": "advance"})
    if "op" not in line or "event" in line or line["op"] in ("settle", "observe"):
        return None
    return without(as_call(line), "id", "t", "value")


def _labelled(call: Call | None, published: dict[str, str]) -> Call | None:
    """A history may call a job anything, but some characters mean something in a label."""
    if not call or not call.job:
        return call
    label = quote(call.job, safe="")
    if call.op == "publish":
        published[call.job] = label
    elif call.op == "finish" and payload_of(call.job) in published:
        label = renamed(call.job, published)
    return replace(call, job=label)
