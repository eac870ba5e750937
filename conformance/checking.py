"""A whole check: saved witnesses, tours, the state machine and races, and the verdict on all that they showed."""

import random
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import takewhile, zip_longest
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..model import Row
from .allowance import Allowance
from .connection import Target, spelling
from .driver import Driver, Manner, run
from .errors import AdapterError
from .evidence import Evidence
from .findings import Findings
from .lanes import Lanes
from .learning import Learning
from .link import Link
from .own_rules import OwnRules
from .preflight import preflight
from .programs import QUIET, Program, Step, Times, calls_in
from .races import races
from .report import INTERRUPTED, Failure, Report
from .scenes import Scene, scenes
from .stage import Stage
from .tours import plan
from .wire import PASSIVE_OPS
from .witnesses import Witnesses

if TYPE_CHECKING:
    from .state_machine import QueueMachine

Phase = Literal["tours", "machine", "races"]
PHASES: tuple[Phase, ...] = ("tours", "machine", "races")

MACHINE_EXAMPLES = 12
MOST_MIXES_FOR_OWN_RULES = 8
RACE_STEPS = 900
SECONDS_WITH_SETTLE = {"tours": 15.0, "machine": 3.0, "races": 3.0}
SECONDS_WITHOUT = {"tours": 5.0, "machine": 1.0, "races": 1.0}
"""When a phase is cut short on a slow target. The tours that coverage needs are run even so."""
MOST_PATIENT_TOURS = 4
DETOURS = 2
"""How often a tour that failed is run again without the step to blame, to see what that step hid."""


@dataclass(frozen=True)
class Progress:
    phase: str
    steps: int
    failures: int


def check(
    target: Target,
    *,
    seed: int | None = None,
    budget: float | None = None,
    phases: Collection[Phase] = PHASES,
    witnesses: str | PathLike[str] | None = None,
    known: str | PathLike[str] | None = None,
    accept: str | None = None,
    machine: "type[QueueMachine] | None" = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> Report:
    """Hold a queue to the model. `target` is an adapter class, or the `Command` that starts an adapter.

    `budget` is the seconds to spend: what the usual phases leave of it goes to more mixes and races. Failures are saved
    under `witnesses`, and those found there are tried first. `known` is a file of failures that are accepted, and
    `accept` a reason for adding the new ones to it. `machine` adds rules of your own. An interrupt ends the check,
    which reports what it has.
    """
    began = time.monotonic()
    seed = random.SystemRandom().randrange(10**6) if seed is None else seed
    allowance = Allowance(known, accept)
    with closing(Lanes(target)) as lanes:
        saved = Witnesses(Path(witnesses), lanes.first.hello.name) if witnesses is not None else None
        deadline = began + budget if budget else None
        checker = _Checker(lanes, saved, allowance, spelling(target), deadline, on_progress, on_failure)
        try:
            preflight(lanes.first)
            checker.run(phases, seed, machine)
            checker.close_known_failures()
        except KeyboardInterrupt:
            checker.findings.doubts.append(INTERRUPTED)
        except AdapterError as error:
            if not checker.new_failures:
                raise
            checker.findings.doubts.append(f"the check ended early: {error}")
        report = checker.report(seed, time.monotonic() - began)
        report.notes += allowance.save()
        return report


class _Checker:
    def __init__(
        self,
        lanes: Lanes,
        saved: Witnesses | None,
        allowance: Allowance,
        target: str,
        deadline: float | None,
        on_progress: Callable[[Progress], None],
        on_failure: Callable[[Failure], None],
    ) -> None:
        self.hello = lanes.first.hello
        self.learning = Learning(lanes.first.choices)
        self.findings = Findings(self.learning, saved, target, self._tell)
        self.evidence = Evidence(self.hello, lanes.first.choices)
        self._lanes, self._saved, self._deadline, self._on_progress = lanes, saved, deadline, on_progress
        self._seconds = SECONDS_WITH_SETTLE if {"settle", "advance"} <= {*self.hello.ops} else SECONDS_WITHOUT
        self._allowance, self._on_failure = allowance, on_failure
        self._own_rules = OwnRules({})
        self._outdated: dict[str, str] = {}
        self._blocked: set[Row] = set()
        """Rows whose tour ended in a failure."""
        self._phase = "witnesses"
        self._steps = self._overflows = 0
        self._shrinking = 0.0
        self._goes_on: Callable[[], bool] = lambda: True
        self._lock = threading.Lock()

    @property
    def new_failures(self) -> list[Failure]:
        return [failure for failure in self.findings.failures if not failure.known]

    def run(self, phases: Collection[Phase], seed: int, machine: "type[QueueMachine] | None") -> None:
        if machine:
            from .state_machine import own_sentences

            self._own_rules = OwnRules(own_sentences(machine))
        self._allowance.replay(self._lanes.first, self.learning.possible, self._take_in)
        if self._saved:
            self._lanes.each(list(self._saved.programs()), self._try)
        if "tours" in phases:
            self._tour()
        contests = races(self.hello, seed)
        for lap in range(10**9):
            if "races" in phases:
                self._start("races", RACE_STEPS * (4 if lap else 1))
                self._lanes.each(takewhile(lambda _: self._goes_on(), contests), self._try)
            if "machine" in phases:
                self._start("machine")
                self._mix(machine, seed + lap, MACHINE_EXAMPLES * (4 if lap else 1))
            if self._deadline is None or time.monotonic() > self._deadline or {*phases} <= {"tours"}:
                return

    def close_known_failures(self) -> None:
        """One that has not failed yet may do so under the choices that have since been learnt."""
        self._allowance.replay(self._lanes.first, self.learning.possible, self._take_in)
        self._outdated = self._allowance.outdated()

    def report(self, seed: int, seconds: float) -> Report:
        choices, findings = self.learning.possible.likeliest, self.findings
        coverage = self.evidence.coverage(choices)
        doubts = list(dict.fromkeys(findings.doubts))
        behind = sum(row in self._blocked or row.rule.id in findings.broken for row in self.evidence.missing(choices))
        if not self.new_failures:
            if unshown := len(coverage.missed) - behind:
                doubts.append(f"{unshown} transitions were not shown to have been taken")
            doubts += [f"the rule {rule} never ran to its end" for rule in self._own_rules.unexercised()]
        skipped = [f"{self._overflows} programs had too many explanations to be judged"] * bool(self._overflows)
        skipped += [f"{behind} transitions lie behind known failures"] * bool(behind and not self.new_failures)
        return Report(
            target=self.hello.name,
            verdict="fail" if self.new_failures or self._outdated else "inconclusive" if doubts else "pass",
            steps=self._steps,
            seconds=seconds,
            seed=seed,
            coverage=coverage,
            rules=self.evidence.verdicts(choices, findings.broken) | self._own_rules.verdicts(),
            choices=self.learning.learnt(),
            failures=findings.failures,
            notes=[*self._outdated.values(), *doubts, *skipped],
            outdated=self._outdated,
        )

    def _tell(self, failure: Failure) -> None:
        self._on_failure(self._allowance.mark(failure))

    def _start(self, phase: Phase, steps: int = 10**9, share: float = 1) -> None:
        """Begin a phase, which goes on for so many steps or its share of the time. Shrinking is not counted."""
        self._phase = phase
        last_step, end = self._steps + steps, time.monotonic() - self._shrinking + self._seconds[phase] * share
        self._goes_on = lambda: (
            self._steps < last_step and time.monotonic() - self._shrinking < end and self._in_budget()
        )

    def _in_budget(self) -> bool:
        return self._deadline is None or time.monotonic() < self._deadline

    def _tour(self) -> None:
        all_scenes = list(scenes(Times.of(self.hello)))
        self._start("tours")
        self._lanes.each(takewhile(lambda _: self._goes_on(), self._walks(all_scenes)), self._walk)
        for care in range(3):
            self._lanes.each(
                self._tours_to_what_is_missing(all_scenes, care), partial(self._reach, slowness=8 ** min(care, 1))
            )
            if self.new_failures:
                return

    def _walks(self, all_scenes: list[Scene]) -> Iterator[Program]:
        """The scenes' walks in turn, so that each has its share if time runs out. A new choice means new plans."""
        done: set[tuple[Step, ...]] = set()
        while True:
            guess = self.learning.possible.likeliest
            plans = (plan(scene, self.hello, guess).walks for scene in all_scenes)
            for walk in _in_turn(plans):
                if self.learning.possible.likeliest is not guess:
                    break
                if tuple(walk) not in done:
                    done.add(tuple(walk))
                    yield walk
            else:
                return

    def _tours_to_what_is_missing(self, all_scenes: list[Scene], care: int) -> Iterator[tuple[Row, Program]]:
        guess = self.learning.possible.likeliest
        missing = [row for row in self.evidence.missing(guess) if row not in self._blocked]
        plans = [plan(scene, self.hello, guess) for scene in all_scenes] if missing else []
        for row in missing[: MOST_PATIENT_TOURS if care == 2 else None]:
            tours = sorted((each.shortest[row.id] for each in plans if row.id in each.shortest), key=len)
            for tour in tours[: 1 if care == 2 else 3]:
                if row not in self.evidence.rows and self._in_budget():
                    patient = care == 2 and "settle" not in self.hello.ops
                    yield row, [*tour[:-1], QUIET, tour[-1], QUIET] if patient else tour

    def _reach(self, link: Link, aim: tuple[Row, Program], slowness: float) -> None:
        row, tour = aim
        if self._try(link, tour, slowness).violation:
            self._blocked.add(row)

    def _walk(self, link: Link, program: Program) -> None:
        for _ in range(1 + DETOURS):
            driver = self._try(link, program)
            if not driver.violation or not self._goes_on():
                return
            program = _detour(program, driver.program)

    def _mix(self, machine: "type[QueueMachine] | None", seed: int, examples: int) -> None:
        from .state_machine import QueueMachine, run_machine  # Hypothesis is slow to import.

        stage = Stage(self._lanes.first, self._manner, self._goes_on, self._take_in_or_repeat, self._own_rules)
        try:
            run_machine(machine or QueueMachine, stage, seed, examples)
            for lap in range(1, MOST_MIXES_FOR_OWN_RULES):  # Hypothesis leaves some rules out of each example.
                if self._own_rules.unexercised() and not stage.error:
                    self._start("machine")
                    stage.goes_on = self._goes_on
                    run_machine(machine or QueueMachine, stage, seed - lap, examples)
        finally:
            for failure in self._own_rules.new_failures():
                self.findings.failures.append(failure)
                self._tell(failure)
        if stage.error:
            raise stage.error

    def _take_in_or_repeat(self, driver: Driver) -> None:
        if not self._take_in(driver):
            self._try(driver.link, driver.program)

    def _manner(self, slowness: float = 1) -> Manner:
        return Manner(self.learning.possible, self.findings.excused, self.findings.broken, slowness, self.evidence)

    def _try(self, link: Link, program: Program, slowness: float = 1) -> Driver:
        while not self._take_in(driver := run(link, program, self._manner(slowness))):
            pass
        return driver

    def _take_in(self, driver: Driver) -> bool:
        """Learn from a run. False if another lane has meanwhile learnt the opposite, so that it must be run again."""
        with self._lock:
            self._steps += sum(map(len, driver.program))
            self._overflows += driver.overflowed
            self._on_progress(Progress(self._phase, self._steps, len(self.findings.failures)))
            if driver.violation:
                began = time.monotonic()
                self.findings.consider(driver.link, driver)
                self._shrinking += time.monotonic() - began
        if driver.over or driver.hurried:
            return True
        return self.learning.learn(driver.instance.oracle.worlds.choices(), driver.instance.lines)


def _in_turn(plans: Iterable[list[list[Step]]]) -> Iterator[Program]:
    rests: list[list[list[Step]]] = []
    for walks in plans:
        yield from walks[:2]
        rests.append(walks[2:])
    yield from (walk for walks in zip_longest(*rests) for walk in walks if walk)


def _detour(program: Program, failed: Program) -> Program:
    """The program less the last call before its failure that was anything but plain work."""
    made = [call for call in calls_in(failed[1:]) if call.op not in PASSIVE_OPS]
    blamed = next((call for call in reversed(made) if call.op not in ("add", "finish")), made[-1] if made else None)
    return [step for step in program if step != (blamed,)]
