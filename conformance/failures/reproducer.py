"""Replaying one failure, which may not show every time: to shrink it, to confirm it, and to say how often it recurs."""

import time
from dataclasses import replace
from math import ceil

from ...model import ADAPTER_OPS, Rule
from ..protocol.programs import Program, is_race
from ..runner.driver import Driver, RunOptions, run
from ..runner.link import Link
from .shrinking import shrink, without_each_call

REPLAYS = 5
REPLAYS_IF_RARE = 40
MOST_RETRIES = 200
LAG_STRETCH = 4


class Reproducer:
    def __init__(self, link: Link, options: RunOptions, rule: Rule, seconds: float) -> None:
        """Only a slow target or a rare race needs all of `seconds`."""
        self._link, self._options, self._rule, self._seconds = link, options, rule, seconds

    def earlier_symptom(self, found: Driver) -> Driver | None:
        """A replay looks at the queue after every step, and so may see it go wrong sooner, by another rule."""
        if any(map(is_race, found.program)):
            return None
        again = run(self._link, found.program, self._options)
        is_other = again.violation and again.violation.rule is not self._rule
        return again if is_other and len(again.program) < len(found.program) else None

    def shrink(self, found: Driver, trigger: str | None = None) -> Driver:
        """The smallest run that breaks the same rule, and, given a `trigger`, does so at the same call."""
        best, tries, deadline = found, 0, time.monotonic() + self._seconds

        def attempt(program: Program) -> Program | None:
            nonlocal best
            for _ in range(tries):
                if time.monotonic() > deadline:
                    break
                again = self._replay(program, self._options)
                if again and again.violation and trigger in (None, again.violation.trigger):
                    best = again
                    return again.program
            return None

        # A shorter program gives a rare fault fewer chances, so it may need another round with more tries.
        while time.monotonic() < deadline and (needed := self._tries_for(best.program)) >= max(1, 2 * tries):
            tries = needed
            shrink(best.program, attempt)
        return best

    def _tries_for(self, program: Program) -> int:
        reproduced, replays = self.rate(program, enough=3)
        if reproduced == replays and not any(map(is_race, program)):
            return 1
        return min(ceil(4 * replays / (reproduced or 0.5)), MOST_RETRIES)

    def can_lose_a_call(self, program: Program) -> bool:
        return any(self._replay(smaller, self._options) for smaller in without_each_call(program))

    def confirmed(self, *candidates: Driver) -> Driver | None:
        """What is forbidden needs to be seen only once. What is missing needs a `settle`, or a patient replay.

        So does whatever follows a call that lags, since a busy machine may have stretched the lag.
        """
        lags = self._link.hello.lag.keys() - ADAPTER_OPS
        patient = replace(self._options, hurried_by=(), slowness=LAG_STRETCH if lags else 1)
        for candidate in dict.fromkeys(candidates):
            if not any("quiet" in line or line.get("op") in lags for line in candidate.instance.lines):
                return candidate
            deadline = time.monotonic() + self._seconds / 4
            for tries in range(REPLAYS_IF_RARE):
                if tries > 1 and time.monotonic() > deadline:
                    break
                if again := self._replay(candidate.program, patient):
                    return again
        return None

    def rate(self, program: Program, enough: int = REPLAYS) -> tuple[int, int]:
        """How many replays broke the rule again, and of how many. A rare fault is given more."""
        reproduced, replays, deadline = 0, 0, time.monotonic() + self._seconds / 4
        while replays < (enough if reproduced == replays else REPLAYS_IF_RARE):
            if replays and time.monotonic() > deadline:
                break
            replays += 1
            reproduced += self._replay(program, self._options) is not None
        return reproduced, replays

    def _replay(self, program: Program, options: RunOptions) -> Driver | None:
        again = run(self._link, program, options)
        return again if again.violation and again.violation.rule is self._rule else None
