"""What the phases of one check share: running a program, taking in what it showed, and knowing when to stop."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from ...model import Rule
from ..failures.findings import Findings
from ..oracle.choice_learning import ChoiceLearning
from ..oracle.coverage import CoverageTracker
from ..protocol.programs import Program
from ..runner.adapter_pool import AdapterPool
from ..runner.driver import MOST_STATES_AT_REST, Driver, RunOptions, run
from ..runner.link import Link
from ..runner.pipeline import can_pipeline, run_planned

STEPS_AFTER_A_FAILURE = 2_000
"""Unless it is thorough, a check ends so many steps after its last new failure, at the latest."""
PLANS_ON_TRUST = 20


@dataclass(frozen=True)
class Progress:
    phase: str
    steps: int
    failures: int


class Campaign:
    def __init__(
        self,
        pool: AdapterPool,
        learning: ChoiceLearning,
        findings: Findings,
        budget_ends: float,
        is_thorough: bool,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.pool, self.learning, self.findings = pool, learning, findings
        self.hello = pool.first.hello
        self.tracker = CoverageTracker(self.hello, learning.declared)
        self.steps = self.overflowed = self.cut_short = 0
        self.unexcused: set[Rule] = set()
        """Rules that are judged for now, even if they are excused."""
        self._budget_ends, self._on_progress = budget_ends, on_progress
        self._is_thorough, self._last_step_of_all = is_thorough, inf
        self._plans_left = self._plans_kept = 0
        self.begin("witnesses", inf)
        self._lock = threading.Lock()

    def begin(self, phase: str, seconds: float, steps: float = inf) -> None:
        """Begin a phase, which goes on for so many seconds or steps. Time spent on failures is not counted."""
        self._phase, self._phase_began = phase, time.monotonic()
        self._seconds, self._last_step = seconds, self.steps + steps

    @property
    def seconds_in_phase(self) -> float:
        return time.monotonic() - self._phase_began

    @property
    def is_decided(self) -> bool:
        """Whether the check has failed, and need begin nothing more."""
        return self.findings.has_new and not self._is_thorough

    def goes_on(self) -> bool:
        has_steps = self.steps < min(self._last_step, self._last_step_of_all)
        return has_steps and self.seconds_in_phase < self._seconds and self.in_budget()

    def run_each[T](self, items: Iterable[T], work: Callable[[Link, T], object]) -> None:
        """On all the adapters, for as long as the phase goes on. No item is taken that is not run."""
        source = iter(items)

        def while_there_is_time() -> T | None:
            with self._lock:  # Another adapter may be shrinking a failure, which stops the clock.
                goes_on = self.goes_on()
            return next(source, None) if goes_on else None

        self.pool.each(iter(while_there_is_time, None), work)

    def in_budget(self) -> bool:
        return time.monotonic() < self._budget_ends

    def options(self, slowness: float = 1) -> RunOptions:
        excused = {fault for fault in self.findings.excused if fault[0] not in self.unexcused}
        return RunOptions(
            self.learning.possible, excused, self.findings.broken, slowness, self.tracker, MOST_STATES_AT_REST
        )

    def attempt(self, link: Link, program: Program, slowness: float = 1) -> Driver:
        return self.take_in(run(link, program, self.options(slowness)))

    def attempt_planned(self, link: Link, program: Program, unobserved_steps: int) -> Driver:
        """For a program that was written on the model. It is pipelined, unless the queue has often left such plans.

        Once there is a failure every step is observed, since a fault is known by the call at which it shows.
        """
        if not can_pipeline(program, self.hello) or 2 * self._plans_left >= self._plans_kept + PLANS_ON_TRUST:
            return self.attempt(link, program)
        driver = run_planned(link, program, self.options(), 0 if self.findings.failures else unobserved_steps)
        self._plans_kept += driver.is_pipelined
        self._plans_left += not driver.is_pipelined
        return self.take_in(driver)

    def take_in(self, driver: Driver) -> Driver:
        """Learn from a run. If another adapter has meanwhile learnt the opposite, give a second run instead."""
        with self._lock:
            self.steps += sum(map(len, driver.program))
            ended_at_a_call = driver.overflowed and not driver.instance.has_unjudged_answer
            self.overflowed += driver.overflowed and not ended_at_a_call
            self.cut_short += driver.cut_short or ended_at_a_call
            self._on_progress(Progress(self._phase, self.steps, len(self.findings.failures)))
            if driver.violation:
                began, failures = time.monotonic(), len(self.findings.failures)
                self.findings.consider(driver)
                self._phase_began += time.monotonic() - began
                if self.is_decided and len(self.findings.failures) > failures:
                    self._last_step_of_all = self.steps + STEPS_AFTER_A_FAILURE
        instance = driver.instance
        if (
            driver.over
            or driver.is_unreliable
            or self.learning.learn(instance.oracle.state_set.choices(), instance.lines)
        ):
            return driver
        return self.attempt(driver.link, driver.program, driver.options.slowness)
