"""What the phases of one check share: running a program, taking in what it showed, and knowing when to stop."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from ...model import Rule
from ..driving.driver import MOST_STATES_AT_REST, Driver, Manner, run
from ..driving.lanes import Lanes
from ..driving.link import Link
from ..driving.programs import Program
from ..failures.findings import Findings
from ..judging.evidence import Evidence
from ..judging.learning import Learning


@dataclass(frozen=True)
class Progress:
    phase: str
    steps: int
    failures: int


class Campaign:
    def __init__(
        self,
        lanes: Lanes,
        learning: Learning,
        findings: Findings,
        budget_ends: float,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.lanes, self.learning, self.findings = lanes, learning, findings
        self.hello = lanes.first.hello
        self.evidence = Evidence(self.hello, learning.declared)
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

    def manner(self, slowness: float = 1) -> Manner:
        excused = {fault for fault in self.findings.excused if fault[0] not in self.unexcused}
        return Manner(
            self.learning.possible, excused, self.findings.broken, slowness, self.evidence, MOST_STATES_AT_REST
        )

    def attempt(self, link: Link, program: Program, slowness: float = 1) -> Driver:
        return self.take_in(run(link, program, self.manner(slowness)))

    def take_in(self, driver: Driver) -> Driver:
        """Learn from a run. If another lane has meanwhile learnt the opposite, give a second run instead."""
        with self._lock:
            self.steps += sum(map(len, driver.program))
            self.overflows += driver.overflowed or driver.cut_short
            self._on_progress(Progress(self._phase, self.steps, len(self.findings.failures)))
            if driver.violation:
                began = time.monotonic()
                self.findings.consider(driver)
                self._phase_ends += time.monotonic() - began
        instance = driver.instance
        if driver.over or driver.hurried or self.learning.learn(instance.oracle.worlds.choices(), instance.lines):
            return driver
        return self.attempt(driver.link, driver.program, driver.manner.slowness)
