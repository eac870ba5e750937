"""From a violation to a reported failure: is it the queue's, is it new, how small can it be, how often does it recur?"""

import shlex
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import ceil

from ..model import Answer, Rule, readings, waits
from .driver import Driver, Manner, run
from .explain import explain
from .instance import SETTLE_ADVICE
from .learning import Learning
from .link import Link
from .oracle import Violation
from .programs import Program, calls_in, is_race
from .reducer import shrink
from .report import Failure, Line
from .verifying import first_violation
from .wire import PASSIVE_OPS, as_answer
from .witnesses import Witnesses, standalone, without_looks

REPLAYS = 5
REPLAYS_IF_RARE = 40
MOST_RETRIES = 60
TIME_TO_SHRINK = 12.0
"""Seconds for one failure. Only a slow target or a rare race takes so long."""
FAULTS_FOR_A_RULE = 4
"""So many violations of one rule, each set off by another call, are shrunk to see if they are different faults."""
LATE_LINE_WAIT = 0.1

_EXCUSABLE = {
    *(reading.rule for reading in readings.READINGS.values()),
    *(row.rule for row in waits.WAITS if row.when),
    *waits.NOT_EARLY.values(),
}


class Findings:
    def __init__(self, learning: Learning, witnesses: Witnesses | None, target: str, tell: Callable[[Failure], None]):
        self.failures: list[Failure] = []
        self.doubts: list[str] = []
        self.excused: frozenset[Rule] = frozenset()
        """Broken rules about waits and readings, which the oracle can overlook and go on."""
        self._learning, self._witnesses, self._target, self._tell = learning, witnesses, target, tell
        self._triggers: dict[Rule, set[str]] = {}
        self._faults: list[tuple[Failure, Counter[str]]] = []
        self._settle_is_trusted = False

    @property
    def broken(self) -> frozenset[str]:
        return frozenset(failure.rule for failure in self.failures)

    def is_accepted(self, rule: Rule) -> bool:
        """Whether the rule is broken, but only by known failures."""
        return {bool(failure.known) for failure in self.failures if failure.rule == rule.id} == {True}

    def add(self, failure: Failure) -> None:
        self._tell(failure)
        self.failures.append(failure)

    def consider(self, link: Link, found: Driver) -> None:
        """Report the violation that ended a run, unless it is one that is already known."""
        violation = found.violation
        assert violation
        rule, triggers = violation.rule, self._triggers.setdefault(violation.rule, set())
        trigger = next((c.op for c in reversed(list(calls_in(found.program))) if c.op not in PASSIVE_OPS), "")
        if trigger in triggers or (len(triggers) >= FAULTS_FOR_A_RULE and not self.is_accepted(rule)):
            if rule in _EXCUSABLE and rule.id in self.broken:
                self.excused |= {rule}
            return
        triggers.add(trigger)
        self._blame_the_adapter_if_settle_was_early(found)
        manner = Manner(self._learning.possible, self.excused - {rule}, hurried_by={rule.id})
        hunt = _Hunt(link, manner, rule)
        shrunk = hunt.shrink(found)
        ops = Counter(call.op for call in calls_in(shrunk.program))
        if any(_covers(fault, its_ops, ops) for fault, its_ops in self._faults if fault.rule == rule.id):
            return
        if witness := self._confirmed(link, manner, shrunk, found):
            self._report(link, witness, *hunt.rate(witness.program))
            self._faults.append((self.failures[-1], ops))
        elif rule.id not in self.broken:
            self.doubts.append(
                f"{rule.id} seemed broken by a silence of {link.pace.deadline:g} s, but not when replayed"
            )
            triggers.discard(trigger)

    def _blame_the_adapter_if_settle_was_early(self, found: Driver) -> None:
        """If the queue goes on after `settle`, then what was missing was only late."""
        violation, hello = found.violation, found.link.hello
        assert violation
        timed = "advance" not in hello.ops and any(
            c.delay or c.max_retry or c.retention for c in calls_in(found.program)
        )
        if not violation.is_omission or "settle" not in hello.ops or timed:
            return
        late, seen = found.afterwards(LATE_LINE_WAIT / (10 if self._settle_is_trusted else 1))
        if late or (violation.objection.read and seen and seen != as_answer("observe", violation.line)):
            what = f"{late} came" if late else "observe gave another answer"
            raise found.link.broken(f"settle returned early: {what} after it, with no call in between. {SETTLE_ADVICE}")
        self._settle_is_trusted = True

    def _confirmed(self, link: Link, manner: Manner, shrunk: Driver, found: Driver) -> Driver | None:
        """What is forbidden needs to be seen only once. What is missing needs a `settle`, or a patient replay."""
        assert found.violation
        for candidate in dict.fromkeys((shrunk, found)):
            if not any("quiet" in line for line in candidate.instance.lines):
                return candidate
            for _ in range(2):
                again = run(link, candidate.program, replace(manner, hurried_by=()))
                if again.violation and again.violation.rule is found.violation.rule:
                    return again
        return None

    def _report(self, link: Link, witness: Driver, reproduced: int, replays: int) -> None:
        failure = failure_of(witness, self._state_after(link, witness))
        failure.reproduced, failure.replays = reproduced, replays
        unlearnt = first_violation(failure.history[2:], link.hello, self._learning.declared, witness.manner.excused)
        if not isinstance(unlearnt, Violation) and (found := self._learning.contradiction(unlearnt)):
            failure.observed += f"; that would be the choice {found[0]}, which another history rules out"
            failure.contradicts = standalone(link.opening, found[1], self._learning.declared)
        if self._witnesses:
            failure.file = str(self._witnesses.save(failure.rule, failure.history))
            failure.replay = f"queuespec replay {shlex.quote(failure.file)} {self._target}"
            if failure.contradicts:
                self._witnesses.save(f"{failure.rule}.contradicted", failure.contradicts)
        self.add(failure)

    def _state_after(self, link: Link, witness: Driver) -> Answer | None:
        if "settle" in link.hello.ops and "observe" in link.hello.ops:
            again = run(link, witness.program, witness.manner)
            return again.afterwards(0)[1] if again.violation else None
        return None


def _covers(fault: Failure, its_ops: Counter[str], ops: Counter[str]) -> bool:
    """Whether a program is taken for a fault again. A known one fails no check, so all its calls must be there."""
    return ops >= its_ops if fault.known else ops.keys() >= its_ops.keys()


def failure_of(driver: Driver, afterwards: Answer | None = None) -> Failure:
    """A run's violation, told in terms of the shortest history that shows it."""
    violation, link, manner = driver.violation, driver.link, driver.manner
    assert violation
    lines: list[Line] = driver.instance.lines[: violation.number + 1]
    for candidate in (without_looks(lines), lines):
        history = standalone(link.opening, candidate, manner.choices)
        retold = first_violation(history[2:], link.hello, manner.choices, manner.excused)
        if isinstance(retold, Violation) and retold.rule is violation.rule:
            return explain(retold, history[: retold.number + 3], afterwards)
    return explain(violation, [*link.opening, *lines], afterwards)


class _Hunt:
    """Replaying one failure, which may not show every time."""

    def __init__(self, link: Link, manner: Manner, rule: Rule) -> None:
        self._link, self._manner, self._rule = link, manner, rule

    def shrink(self, found: Driver) -> Driver:
        best, deadline = found, time.monotonic() + TIME_TO_SHRINK
        reproduced, replays = self.rate(found.program, enough=2)
        if not reproduced:
            return found
        certain = reproduced == replays and not any(map(is_race, found.program))
        tries = 1 if certain else min(ceil(4 * replays / reproduced), MOST_RETRIES)

        def attempt(program: Program) -> Program | None:
            nonlocal best
            for _ in range(tries):
                if time.monotonic() > deadline:
                    break
                if again := self._replay(program):
                    best = again
                    return again.program
            return None

        shrink(found.program, attempt)
        return best

    def rate(self, program: Program, enough: int = REPLAYS) -> tuple[int, int]:
        """How many replays broke the rule again, and of how many. A rare fault is given more."""
        reproduced, replays, deadline = 0, 0, time.monotonic() + TIME_TO_SHRINK / 4
        while replays < (enough if reproduced == replays else REPLAYS_IF_RARE) and (
            not replays or time.monotonic() < deadline
        ):
            replays += 1
            reproduced += self._replay(program) is not None
        return reproduced, replays

    def _replay(self, program: Program) -> Driver | None:
        again = run(self._link, program, self._manner)
        return again if again.violation and again.violation.rule is self._rule else None
