"""The Hypothesis state machine: a model-based test of a queue, which users can extend.

Preconditions and strategies read the model, and never the queue, so no draw depends on what the target has said.
A violation is recorded and not raised, because Hypothesis's shrinker takes a target to be deterministic.
"""

from collections.abc import Callable, Collection
from itertools import count
from typing import Any, Protocol

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, multiple, precondition, rule  # pyright: ignore
from msgspec.structs import replace

from ...model import OPS, OPS_MAKING_A_JOB, OPS_ON_A_JOB, PASSIVE_OPS, Call, Choices
from ..protocol.programs import DRAIN, Step
from ..report import Line
from .alphabet import Alphabet, Options, action
from .program_builder import ProgramBuilder
from .random_walks import BASIC_WORK, has_effect

_QUEUE_OPS = OPS - OPS_ON_A_JOB - PASSIVE_OPS - {"add", "finish", "advance"}


class Session(Protocol):
    """Where the machine's calls are made and judged."""

    alphabet: Alphabet
    choices: Choices

    @property
    def calls(self) -> list[Call]: ...

    def begin(self, reset: Call) -> None: ...

    def do(self, step: Step) -> None: ...

    def ask(self, op: str, fields: Line) -> Line: ...

    def end(self) -> None: ...


def _some_of(options: Options) -> st.SearchStrategy[dict[str, Any]]:
    """Each option, with one of its values, or not at all."""
    each = {field: st.none() | st.sampled_from(values) for field, values in options.items()}
    return st.fixed_dictionaries(each).map(lambda drawn: {f: value for f, value in drawn.items() if value is not None})


def _can_call(ops: Collection[str]) -> Callable[[QueueMachine], bool]:
    return lambda machine: bool(machine.possible_calls(ops))


class QueueMachine(RuleBasedStateMachine):
    """Subclass it to add rules and invariants of your own. They act with `do`, read with `ask`, and may assert.

    What a rule draws, and its precondition, must not depend on what the queue has said.
    """

    jobs: Bundle[str] = Bundle("jobs")
    """The labels of the jobs that the model has accepted."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.hello = session.alphabet.hello
        self._session, self._alphabet, self._labels = session, session.alphabet, count()
        self._model = ProgramBuilder(session.alphabet, session.choices, Call("reset", concurrency=1))
        self._enabled_calls: list[Call] = []
        self._enabled_options: Options = {}

    @property
    def calls(self) -> list[Call]:
        """The calls made to this instance of the queue so far, from its `reset`."""
        return self._session.calls

    def new_job(self) -> str:
        """A label to give as `job`: to `add`, and then to later calls and to `ask`."""
        return f"m{next(self._labels)}"

    def do(self, *calls: Call) -> None:
        """Make one step, and judge what comes of it. Several calls are a race. One that cannot be made is skipped."""
        step = tuple(replace(c, job=c.job or self.new_job()) if c.op in OPS_MAKING_A_JOB else c for c in calls)
        self._session.do(step)
        for call in step:
            self._model.append(call)

    def ask(self, op: str, **fields: object) -> Line:
        """What `observe` returns, or an op of the adapter's own, named `x_…`, which must change nothing."""
        return self._session.ask(op, fields)

    def possible_calls(self, ops: Collection[str]) -> list[Call]:
        """The calls of these ops that this example has enabled, and that the model can make now."""
        return list(self._model.candidates([call for call in self._enabled_calls if call.op in ops]))

    @initialize(data=st.data(), concurrency=st.sampled_from((1, 2, 3)))
    def reset(self, data: st.DataObject, concurrency: int) -> None:
        """Swarm testing: each example enables a random subset of the actions and options, beside the basic work."""
        alphabet = self._alphabet
        features = [*alphabet.actions, *alphabet.job_options]
        enabled = {each for each in features if each in BASIC_WORK or data.draw(st.booleans(), label=each)}
        self._enabled_calls = [call for call in alphabet.calls if action(call) in enabled]
        self._enabled_options = {field: values for field, values in alphabet.job_options.items() if field in enabled}
        settings = data.draw(_some_of({}) | _some_of(alphabet.settings), label="settings")
        self._model = ProgramBuilder(
            alphabet, self._session.choices, Call("reset", concurrency=concurrency, **settings)
        )
        self._session.begin(self._model.reset)

    @rule(target=jobs, data=st.data(), how_many=st.integers(1, 3))
    def add(self, data: st.DataObject, how_many: int) -> Any:
        labels = [self.new_job() for _ in range(how_many if self._model.has_room_for_timers else 1)]
        for label in labels:
            options = self._enabled_options if self._model.has_room_for_timers else {}
            self.do(Call("add", job=label, **data.draw(_some_of(options), label="options")))
        return multiple(*(label for label in labels if label in self._model.added))

    @precondition(_can_call({"finish"}))
    @rule(data=st.data())
    def finish(self, data: st.DataObject) -> None:
        self._do_one_of(self.possible_calls({"finish"}), data)

    @precondition(lambda machine: machine._model.has_room_for_timers)
    @rule(data=st.data())
    def end_an_attempt_and_follow_it_up(self, data: st.DataObject) -> None:
        """Single calls seldom find a job while it is retrying or completed."""
        self.do(*DRAIN)
        self.do(Call("add", **data.draw(_some_of(self._enabled_options), label="options")))
        self._do_one_of(self.possible_calls({"finish"}), data)
        self._do_one_of(self.possible_calls(OPS_ON_A_JOB | {"purge"}), data)

    @precondition(_can_call(OPS_ON_A_JOB))
    @rule(job=jobs, data=st.data())
    def call_on_a_job(self, job: str, data: st.DataObject) -> None:
        """On this job, or on one of the newest, which have most of their life ahead."""
        calls = (replace(call, job=job) for call in self._enabled_calls if call.op in OPS_ON_A_JOB)
        on_this = filter(None, map(self._model.resolve, calls))
        self._do_one_of([*self.possible_calls(OPS_ON_A_JOB), *on_this], data)

    @precondition(_can_call(_QUEUE_OPS))
    @rule(data=st.data(), how_many=st.integers(1, 4))
    def call_on_the_queue(self, data: st.DataObject, how_many: int) -> None:
        for _ in range(how_many):
            self._do_one_of(self.possible_calls(_QUEUE_OPS), data)

    @precondition(_can_call(PASSIVE_OPS))
    @rule(data=st.data())
    def wait(self, data: st.DataObject) -> None:
        self._do_one_of(self.possible_calls(PASSIVE_OPS), data)

    @precondition(_can_call({"advance"}))
    @rule(distance=st.sampled_from(("past", "past", "almost", "halfway")))
    def advance(self, distance: Any) -> None:
        self.do(self._model.advance(distance) or self.possible_calls({"advance"})[0])

    def teardown(self) -> None:
        made = len(self._model.program)
        for step in self._model.end()[made:]:
            self._session.do(step)
        self._session.end()

    def _do_one_of(self, calls: list[Call], data: st.DataObject) -> None:
        """Mostly one that changes something."""
        if calls:
            effective = [call for call in calls if has_effect(self._model.simulate(call))]
            self.do(data.draw(st.sampled_from(effective * 4 + calls), label="call"))
