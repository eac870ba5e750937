"""What the phases of one check share: running a program, taking in what it showed, and knowing when to stop."""

import threading
import time
from collections.abc import Callable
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
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.pool, self.learning, self.findings = pool, learning, findings
        self.hello = pool.first.hello
        self.tracker = CoverageTracker(self.hello, learning.declared)
        self.steps = self.overflows = 0
        self.unexcused: set[Rule] = set()
        """Rules that are judged for now, even if they are excused."""
        self._budget_ends, self._on_progress = budget_ends, on_progress
        self._phase, self._phase_ends, self._last_step = "witnesses", inf, inf
        self._lock = threading.Lock()

    def begin(self, phase: str, seconds: float, steps: float = inf) -> None:
        """Begin a phase, which goes on for so many seconds or steps. Time spent on failures is not counted."""
        self._phase, self._phase_ends, self._last_step = phase, time.monotonic() + seconds, self.steps + steps

    def goes_on(self, overtime: float = 0) -> bool:
        return self.steps < self._last_step and time.monotonic() < self._phase_ends + overtime and self.in_budget()

    def in_budget(self) -> bool:
        return time.monotonic() < self._budget_ends

    def options(self, slowness: float = 1) -> RunOptions:
        excused = {fault for fault in self.findings.excused if fault[0] not in self.unexcused}
        return RunOptions(
            self.learning.possible, excused, self.findings.broken, slowness, self.tracker, MOST_STATES_AT_REST
        )

    def attempt(self, link: Link, program: Program, slowness: float = 1) -> Driver:
        return self.take_in(run(link, program, self.options(slowness)))

    def take_in(self, driver: Driver) -> Driver:
        """Learn from a run. If another adapter has meanwhile learnt the opposite, give a second run instead."""
        with self._lock:
            self.steps += sum(map(len, driver.program))
            self.overflows += driver.overflowed or driver.cut_short
            self._on_progress(Progress(self._phase, self.steps, len(self.findings.failures)))
            if driver.violation:
                began = time.monotonic()
                self.findings.consider(driver)
                self._phase_ends += time.monotonic() - began
        instance = driver.instance
        if driver.over or driver.hurried or self.learning.learn(instance.oracle.state_set.choices(), instance.lines):
            return driver
        return self.attempt(driver.link, driver.program, driver.options.slowness)
