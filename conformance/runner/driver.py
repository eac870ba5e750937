"""Running a program: make each step, let the queue come to rest, and observe it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from ...model import PASSIVE_OPS, Answer, Call, Choices
from ..errors import AdapterError
from ..oracle.coverage import CoverageTracker
from ..oracle.explain import tell
from ..oracle.state_set import Overflow
from ..oracle.violation import Fault, Unjudgeable, Violation
from ..protocol.programs import Program, Step, fit, is_drain, nth, sets_real_timer
from ..protocol.wire import ProtocolError, as_answer
from ..report import Line
from .instance import Instance
from .link import Link
from .quiescence import Quiescence, waited

MANY_JOBS = 32
"""With more jobs than this, `observe` is dear, and follows only every so many steps."""
STEPS_BETWEEN_OBSERVATIONS = 15
MOST_STATES_AT_REST = 500
"""Past this, one more step of a program costs as much as a whole new one."""
MOST_FINISHES = 5_000
CALLS_IN_AN_ERROR = 12
_PERMITTING_NOTHING = PASSIVE_OPS | {"add"}


@dataclass(frozen=True)
class RunOptions:
    """How one run is judged, and how patiently."""

    choices: Choices
    excused: Collection[Fault] = ()
    suspected: Collection[str] = ()
    """Rules already in question. A short silence that would break one is believed, and the run proves nothing."""
    slowness: float = 1
    """Stretches the quiet periods."""
    tracker: CoverageTracker | None = None
    most_states: float = inf
    """No further step is made once more states than this could explain the run."""
    unobserved_steps: int = 0
    """How many steps in a row may change the queue with no `observe` after them."""


class Driver:
    """Drives one instance. After a violation or an overflow, further steps do nothing."""

    is_pipelined = False
    """Whether the queue has gone on past the last step that was judged."""

    def __init__(self, link: Link, reset: Call, options: RunOptions) -> None:
        self.link, self.options = link, options
        exercise = options.tracker and options.tracker.exercise
        self.instance = Instance(link, fit(reset, link.hello) or reset, options.choices, options.excused, exercise)
        self.program: list[Step] = [(self.instance.reset,)]
        """What was really done: the steps that could be made, with plain labels."""
        self.violation: Violation | None = None
        self.overflowed = False
        self._is_undefined = False
        """Whether a race led to a call that the library does not define, after which nothing can be judged."""
        self._settles, self._observes, self._own_clock = (
            op in link.hello.ops for op in ("settle", "observe", "advance")
        )
        self._steps_to_observe_in = 0 if self._observes else inf
        """How many more steps may change the queue before it must be observed. Infinite if it has not changed."""
        self._quiescence: Quiescence | None = None

    @property
    def over(self) -> bool:
        return self.violation is not None or self.overflowed or self._is_undefined

    @property
    def is_unreliable(self) -> bool:
        """Whether the run proves nothing, since it believed a short silence or the oracle gave up explanations."""
        return self.instance.oracle.gave_up or (self._quiescence is not None and self._quiescence.is_unreliable)

    @property
    def cut_short(self) -> bool:
        return len(self.instance.oracle.state_set.candidates) > self.options.most_states

    @property
    def is_complete(self) -> bool:
        """Whether every step was made, and judged to be right."""
        return not (self.over or self.cut_short or self.is_unreliable)

    def do(self, step: Step, seldom_observed: bool = False) -> None:
        if is_drain(step):
            self._drain(replace(step[0], job=nth(0)))
        elif not (self.over or self.cut_short) and (
            made := self.instance.resolver.makeable(step, self.instance.oracle)
        ):
            self._judged(lambda: self._make(made, seldom_observed))

    def call_unjudged(self, op: str, fields: Line) -> Line | None:
        """Ask an op that the model does not judge. None if a line that came meanwhile ended the run."""
        answer: Line = {}
        self._judged(lambda: answer.update(self.instance.call_unjudged(op, fields)))
        return None if self.over else answer

    def end(self) -> Driver:
        if not self.over:
            self._judged(self._conclude)
        return self

    def afterwards(self, patience: float) -> tuple[Line | None, Answer | None]:
        """After a violation: any line that comes late, and what the queue then says of itself. Neither is judged."""
        self.instance.skip_to_rest()
        late = self.instance.receive_unjudged(patience)
        if late or not self._observes:
            return late, None
        self.link.connection.send([call := self.instance.ask("observe")])
        line = self.instance.receive_unjudged(self.link.pace.deadline)
        with suppress(ProtocolError):
            if line and line.get("id") == call["id"]:
                return None, as_answer("observe", line)
        return None, None  # The observation itself may have woken the queue.

    def _drain(self, finish: Call) -> None:
        """The queue is seldom observed meanwhile: what goes wrong stays wrong, or stalls it."""
        for number in range(MOST_FINISHES):
            if self.over or self.cut_short or not self.instance.oracle.held:
                break
            self.do((finish,), seldom_observed=number > 0)

    def _judged(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Violation as violation:
            self.violation = violation
        except Overflow:
            self.overflowed = True
        except Unjudgeable:
            self._is_undefined = True
        except AdapterError as error:
            steps = "; ".join(step.call for step in tell(self.instance.lines)[0][-CALLS_IN_AN_ERROR:])
            cause, _, stderr = str(error).partition("\n")
            raise AdapterError(f"{cause}\nThe last calls: {steps}\n{stderr}".strip()) from None

    def _make(self, step: Step, seldom_observed: bool) -> None:
        instance, op = self.instance, step[0].op
        sleeps = op == "advance" and not self._own_clock
        if sleeps or op == "quiet" or not self._settles or sets_real_timer([step], self.link.hello):
            self._quiescence = self._quiescence or Quiescence(instance, self.options.suspected, self.options.slowness)
        self._listen(before=step)
        if self._steps_to_observe_in <= 0:
            self._observe()
        self._count(step, seldom_observed)
        quiescence, lines = self._quiescence, list[Line]()
        self.program.append(step)
        if quiescence and op == "quiet":
            quiescence.wait_out_silence()
        elif quiescence and sleeps:
            quiescence.sleep(step[0].seconds)
        elif step[0].chained:
            instance.chain(*instance.resolver.lines_for(step))
        else:
            lines += instance.resolver.lines_for(step)
        if self._settles:
            lines.append(instance.ask("settle"))
        began = waited() if quiescence else 0
        if self.link.hello.chains and not quiescence and self._steps_to_observe_in <= 0:
            instance.exchange_and_observe(lines)
            self._steps_to_observe_in = inf
        elif lines:
            instance.exchange(lines)
        if quiescence:
            quiescence.await_rest(began)
            if not self._settles:
                quiescence.wait_out_lag(step)

    def _count(self, step: Step, seldom_observed: bool) -> None:
        """Bring the next observation nearer."""
        if self._observes and any(call.op not in PASSIVE_OPS for call in step):
            is_seldom = seldom_observed or len(self.instance.resolver.accepted) > MANY_JOBS
            most = STEPS_BETWEEN_OBSERVATIONS if is_seldom else self.options.unobserved_steps
            self._steps_to_observe_in = min(self._steps_to_observe_in - 1, most)

    def _listen(self, before: Step = ()) -> None:
        """What is forbidden, and stays so through the next step, can as well be listened for after it."""
        if self._quiescence:
            permits = self._quiescence.holds_something_back and any(
                call.op not in _PERMITTING_NOTHING for call in before
            )
            can_wait = self._observes and before and not permits
            self._quiescence.listen(patiently=not (self._settles or can_wait))

    def _observe(self) -> None:
        self._steps_to_observe_in = inf
        if self._quiescence:
            self._quiescence.observe()
        else:
            self.instance.exchange([self.instance.ask("observe")])

    def _conclude(self) -> None:
        """A transition is covered if it was taken by every path that explains the history and goes on to rest."""
        self._listen()
        if self._steps_to_observe_in < inf:
            self._observe()
        if self.options.tracker and not self.is_unreliable:
            final = self.instance.oracle.likeliest()
            with suppress(Violation, Overflow, Unjudgeable):
                final.rest({})
                self.options.tracker.note_end(final)


def run(link: Link, program: Program, options: RunOptions) -> Driver:
    driver = Driver(link, program[0][0], options)
    for step in program[1:]:
        driver.do(step)
    return driver.end()
