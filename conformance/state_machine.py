"""The Hypothesis state machine, for long mixes of calls.

No draw depends on what the target has said: jobs are drawn as slots, which the driver fills from those that exist.
A violation is recorded and not raised, because Hypothesis's shrinker takes a target to be deterministic.
"""

from collections.abc import Callable
from itertools import count
from typing import Any, Protocol

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import FlakyStrategyDefinition
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test  # pyright: ignore
from msgspec.structs import replace

from ..model import STAGES, Call, Hello, QueueSpec
from ..model.messages import Outcome
from .programs import DRAIN, Step, Times, fit, nth

STEPS_IN_AN_EXAMPLE = 40
MOST_TIMERS = 4
"""Timers that fall due together may fire in any order, and the oracle must follow each."""

_OUTCOMES: tuple[Outcome, ...] = ("ok", "ok", "error", "error", "error", "panic", "skip_retry", "revoke")
_QUEUES = (QueueSpec("q1"), QueueSpec("q2", rank=1), QueueSpec("q3"))
_FLAVOURS: tuple[dict[str, Any], ...] = (
    *({},) * 4,
    {"auto_run": False},
    {"auto_run": False},
    {"priority": True},
    {"capacity": 2},
    {"workers": 2},
    *({"queues": _QUEUES, "strategy": strategy} for strategy in ("round_robin", "longest", "shortest")),
)

_die = st.integers(0, 2**16 - 1)
"""Each rule draws one number and reads its arguments off it, since a draw costs more than a step does."""


class Stage(Protocol):
    """What the machine needs of the check that runs it."""

    hello: Hello

    def begin(self, reset: Call) -> None:
        """Make a new instance. If time is up, or the adapter has broken, this and the others do nothing."""

    def do(self, step: Step) -> None: ...

    def end(self) -> None: ...


class _Digits:
    def __init__(self, number: int) -> None:
        self._left = (number * 0x9E3779B97F4A7C15 >> 8) % 2**48  # Hypothesis favours small numbers; this spreads them.

    def pick(self, *options: Any) -> Any:
        self._left, at = divmod(self._left, len(options))
        return options[at]

    def slot(self) -> str:
        return nth(self.pick(0, 1, -1, -1, -1, -2, -2, -3))


class QueueMachine(RuleBasedStateMachine):
    """Subclass it to add rules of your own, which make their calls with `do`."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.hello = stage.hello
        self._stage, self._times = stage, Times.of(stage.hello)
        self._labels = count()
        self._timers = 0
        self._flavour: dict[str, Any] = {}

    def do(self, *calls: Call) -> None:
        """Make one step, and judge what comes of it. Several calls are a race."""
        labelled = (replace(c, job=str(next(self._labels))) if c.op in ("add", "publish") else c for c in calls)
        self._stage.do(tuple(labelled))

    def teardown(self) -> None:
        for step in (DRAIN, (Call("start"),), (Call("resume"),), DRAIN):
            self._stage.do(step)
        self._stage.end()

    @initialize(die=_die)
    def reset(self, die: int) -> None:
        digits = _Digits(die)
        self._flavour = digits.pick(*_FLAVOURS)
        self._stage.begin(Call("reset", concurrency=digits.pick(1, 1, 2, 3), **self._flavour))

    @rule(die=_die)
    def add(self, die: int) -> None:
        digits = _Digits(die)
        for _ in range(digits.pick(1, 1, 2, 3)):
            queue, priority = digits.pick(*_QUEUES).name, digits.pick(1, 2, 3)
            self.do(Call("add", queue=queue, priority=priority, key=digits.pick(None, None, None, "k")))

    @rule(die=_die)
    def add_with_options(self, die: int) -> None:
        digits, delay = _Digits(die), self._times.delay
        call = Call("add", max_retry=digits.pick(0, 1, 1, 2), retention=digits.pick(0, delay, 2 * delay))
        if self._timers < MOST_TIMERS:
            self._timers += 1
            self.do(replace(call, delay=digits.pick(0, delay), timeout=digits.pick(0, 0, 0, 2 * delay)))

    @rule(die=_die)
    def finish(self, die: int) -> None:
        digits = _Digits(die)
        for _ in range(digits.pick(1, 1, 2)):
            call = Call("finish", job=digits.slot(), outcome=digits.pick(*_OUTCOMES))
            self.do(fit(call, self.hello) or replace(call, outcome="error"))

    @rule(die=_die)
    def change_status(self, die: int) -> None:
        digits = _Digits(die)
        self._do_one(digits, "pause", "resume", "stop", "start", worker=digits.pick(0, 0, 0, 1))

    @rule(die=_die)
    def carry_on(self, die: int) -> None:
        digits = _Digits(die)
        self._do_one(digits, "resume", "start", "tune", concurrency=digits.pick(1, 2, 3))

    @rule(die=_die)
    def wait(self, die: int) -> None:
        digits = _Digits(die)
        self._do_one(digits, "wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped", "wait_job", *STAGES)

    @rule(die=_die)
    def move_job(self, die: int) -> None:
        self._do_one(_Digits(die), "cancel", "cancel", "run_now", "run_now", "archive", "delete", "purge")

    @rule(die=_die)
    def advance(self, die: int) -> None:
        times = self._times
        lengths = (
            (times.delay, times.back_off) if times.margin is None else (times.delay, times.back_off, times.delay // 2)
        )
        if self._timers:
            self._timers -= 1
            self.do(times.past(_Digits(die).pick(*lengths)))

    @rule(die=_die)
    def disturb(self, die: int) -> None:
        """What a crash does to queues, topics and a worker that was never started is nowhere promised."""
        digits = _Digits(die)
        if not self._flavour:
            self._timers += 1
            self._do_one(digits, *["crash"] * 3, "cancel_context", "close_queue", rarely=True)
        else:
            self._do_one(digits, *["publish"] * 3, "subscribe", "subscribe", "unsubscribe", worker=digits.pick(0, 1))

    def _do_one(self, digits: _Digits, *ops: str, rarely: bool = False, worker: int = 0, concurrency: int = 1) -> None:
        served = [op for op in ops if op in self.hello.ops]
        if served and (not rarely or digits.pick(True, False, False)):
            op, worker = digits.pick(*served), worker % self._flavour.get("workers", 1)
            job = digits.slot() if op in ("cancel", "run_now", "archive", "delete", "wait_job") else ""
            self.do(
                Call(op, job=job, worker=worker * (op != "publish"), concurrency=concurrency if op == "tune" else None)
            )


def run_machine(machine: Callable[[Stage], QueueMachine], stage: Stage, random_seed: int, examples: int) -> None:
    @seed(random_seed)
    def factory() -> QueueMachine:
        return machine(stage)

    generate_only = settings(
        max_examples=examples,
        stateful_step_count=STEPS_IN_AN_EXAMPLE,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    try:
        run_state_machine_as_test(factory, settings=generate_only)
    except FlakyStrategyDefinition as flaky:  # This is how Hypothesis reports an example that was cut short.
        raise flaky.__context__ or flaky from None
