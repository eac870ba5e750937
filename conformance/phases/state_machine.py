"""The Hypothesis state machine, for long mixes of calls.

No draw depends on what the target has said: jobs are drawn as slots, which the driver fills from those that exist.
A violation is recorded and not raised, because Hypothesis's shrinker takes a target to be deterministic.
"""

from itertools import count
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule  # pyright: ignore
from msgspec.structs import replace

from ...model import OPS_MAKING_A_JOB, OPS_ON_A_JOB, STAGES, Call, QueueSpec
from ...model.core.messages import Outcome
from ..protocol.programs import DRAIN, Times, calls_in, fit, nth
from ..report import Line
from .machine_session import MachineSession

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
_FINALES = (
    *((*before, "cancel_context") for before in ((), ("add",), ("pause",), ("add", "pause"))),
    ("add", "close_queue", "add"),
    ("add", "pause", "stop"),
    (),
)
"""Most of these cannot be undone, so they come last in an example."""

_die = st.integers(0, 2**16 - 1)
"""Each rule draws one number and reads its arguments off it, since a draw costs more than a step does."""


class _Digits:
    def __init__(self, number: int) -> None:
        self._left = (number * 0x9E3779B97F4A7C15 >> 8) % 2**48  # Hypothesis favours small numbers; this spreads them.

    def pick(self, *options: Any) -> Any:
        self._left, at = divmod(self._left, len(options))
        return options[at]

    def slot(self) -> str:
        return nth(self.pick(0, 1, -1, -1, -1, -2, -2, -3))


class QueueMachine(RuleBasedStateMachine):
    """Subclass it to add rules and invariants of your own. They act with `do`, read with `ask`, and may assert.

    What a rule draws, and its precondition, must not depend on what the queue has said.
    """

    def __init__(self, session: MachineSession) -> None:
        super().__init__()
        self.hello = session.campaign.hello
        self._session, self._times = session, Times.of(self.hello)
        self._labels = count()
        self._timers = 0
        self._has_crashed = False
        self._flavour: dict[str, Any] = {}
        self._finale: tuple[str, ...] = ()

    @property
    def calls(self) -> list[Call]:
        """The calls made to this instance of the queue so far, from its `reset`."""
        return list(calls_in(self._session.driver.program)) if self._session.driver else []

    def new_job(self) -> str:
        """A label to give as `job`: to `add`, and then to later calls and to `ask`."""
        return str(next(self._labels))

    def do(self, *calls: Call) -> None:
        """Make one step, and judge what comes of it. Several calls are a race. One that cannot be made is skipped."""
        labelled = (replace(c, job=c.job or self.new_job()) if c.op in OPS_MAKING_A_JOB else c for c in calls)
        self._session.do(tuple(labelled))

    def ask(self, op: str, **fields: object) -> Line:
        """What `observe` returns, or an op of the adapter's own, named `x_…`, which must change nothing."""
        return self._session.ask(op, fields)

    def teardown(self) -> None:
        self._clear_the_way()
        if self._finale:
            for op in self._finale:
                self.do(Call(op))
            self._clear_the_way()
        self._session.end()

    @initialize(die=_die)
    def reset(self, die: int) -> None:
        digits = _Digits(die)
        self._flavour, self._finale = digits.pick(*_FLAVOURS), digits.pick(*_FINALES)
        self._session.begin(Call("reset", concurrency=digits.pick(1, 1, 2, 3), **self._flavour))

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
    def follow_one_job(self, die: int) -> None:
        """Clear the way, and take a job some way through its life. Single calls seldom get so deep."""
        digits, times, job = _Digits(die), self._times, self.new_job()
        self._clear_the_way()
        delay, timeout = digits.pick(0, 0, 0, times.delay), digits.pick(0, times.delay)
        retention = digits.pick(0, times.delay, times.delay)
        if self._timers >= MOST_TIMERS:
            self._timers = 0
            self.do(times.past(max(2 * times.delay, times.back_off)))
        self._timers += 1
        self.do(Call("add", job=job, delay=delay, max_retry=digits.pick(0, 1, 1), retention=retention, timeout=timeout))
        endings = [Call("finish", job=job, outcome=outcome) for outcome in ("ok", *_OUTCOMES)]
        if not delay:
            self.do(digits.pick(*endings, *[times.past(times.delay)] * 2))
        moves = [Call(op, job=job) for op in ("cancel", "run_now", "archive", "delete")]
        self.do(digits.pick(*moves, Call("purge"), times.past(max(times.delay, times.back_off))))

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
            self.do(Call("add", max_retry=digits.pick(0, 1)))
            if digits.pick(True, False):
                self._crash()
        else:
            worker = digits.pick(0, 1)
            for op in ("subscribe", "publish", "publish")[digits.pick(0, 0, 1) :]:
                self._do_one(digits, op, worker=worker)
            self._do_one(digits, "publish", "unsubscribe", worker=worker)

    def _crash(self) -> None:
        """A crashed job may be recovered at any moment, so those of one crash are seen back before the next."""
        if self._has_crashed:
            if "a lease that ends" not in self.hello.features():
                return
            self.do(self._times.past(self.hello.recovery_time or 0))
        self._has_crashed = "crash" in self.hello.ops
        self.do(Call("crash"))

    def _clear_the_way(self) -> None:
        for step in (DRAIN, (Call("start"),), (Call("resume"),), DRAIN):
            self._session.do(step)

    def _do_one(self, digits: _Digits, *ops: str, worker: int = 0, concurrency: int = 1) -> None:
        served = [op for op in ops if op in self.hello.ops]
        if served:
            op, worker = digits.pick(*served), worker % self._flavour.get("workers", 1)
            job = digits.slot() if op in OPS_ON_A_JOB else ""
            self.do(
                Call(op, job=job, worker=worker * (op != "publish"), concurrency=concurrency if op == "tune" else None)
            )
