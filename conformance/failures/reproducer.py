"""Replaying one failure, which may not show every time: to shrink it, to confirm it, and to say how often it recurs."""

import time
from dataclasses import replace
from math import ceil

from ...model import ADAPTER_OPS, PASSIVE_OPS, Rule
from ..protocol.programs import DRAIN, Program, is_race
from ..runner.driver import Driver, RunOptions, run
from ..runner.link import Link
from .shrinking import shrink, without_each_call

REPLAYS = 5
REPLAYS_IF_RARE = 40
MOST_RETRIES = 200
TIME_TO_FINISH = 10
"""A round with one try of each program may take so many times as long as the rounds for a rare fault."""
LAG_STRETCH = 4


class Reproducer:
    def __init__(self, link: Link, options: RunOptions, rule: Rule, seconds: float) -> None:
        """Only a slow target or a rare race needs all of `seconds`."""
        self._link, self._options, self._rule, self._seconds = link, options, rule, seconds

    def shrink(self, found: Driver, trigger: str | None = None) -> Driver:
        """The smallest run that breaks the same rule, and, given a `trigger`, does so at the same call.

        A replay observes the queue after every step. If that shows another rule broken sooner, it is given instead.
        """
        first = run(self._link, found.program, self._options)
        is_sooner = first.violation and len(first.program) < len(found.program) and not any(map(is_race, found.program))
        if first.violation and is_sooner and first.violation.rule is not self._rule and not trigger:
            return first
        best, tries, deadline = found, 1, time.monotonic() + TIME_TO_FINISH * self._seconds

        def attempt(program: Program) -> Program | None:
            nonlocal best
            for _ in range(tries):
                if time.monotonic() > deadline:
                    break
                again = self.replay(program)
                if again and again.violation and trigger in (None, again.violation.trigger):
                    best = again
                    return again.program
            return None

        shrink(best.program, attempt)
        # A shorter program gives a rare fault fewer chances, so it may need another round with more tries.
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline and (needed := self._tries_for(best.program)) >= 2 * tries:
            tries = needed
            shrink(best.program, attempt)
        return best

    def _tries_for(self, program: Program) -> int:
        reproduced, replays = self.rate(program, enough=3)
        if reproduced == replays and not any(map(is_race, program)):
            return 1
        return min(ceil(4 * replays / (reproduced or 0.5)), MOST_RETRIES)

    def without_waits(self, program: Program) -> Driver | None:
        """The run of a program less its waits, and with a drain, if that breaks another rule."""
        steps = filter(None, (tuple(call for call in step if call.op not in PASSIVE_OPS) for step in program))
        again = run(self._link, [*steps, DRAIN], self._options)
        return again if again.violation and again.violation.rule is not self._rule else None

    def any_failure(self, program: Program) -> Driver | None:
        runs = (run(self._link, program, self._options) for _ in range(REPLAYS_IF_RARE))
        return next((again for again in runs if again.violation), None)

    def can_lose_a_call(self, program: Program) -> bool:
        return any(self.replay(smaller) for smaller in without_each_call(program))

    def confirmed(self, *candidates: Driver) -> Driver | None:
        """What is forbidden needs to be seen only once. What is missing needs a `settle`, or a patient replay.

        So does whatever follows a call that lags, since a busy machine may have stretched the lag.
        """
        lags = self._link.hello.lag.keys() - ADAPTER_OPS
        patient = replace(self._options, suspected=(), slowness=LAG_STRETCH if lags else 1)
        for candidate in dict.fromkeys(candidates):
            if not any("quiet" in line or line.get("op") in lags for line in candidate.instance.lines):
                return candidate
            deadline = time.monotonic() + self._seconds / 4
            for tries in range(REPLAYS_IF_RARE):
                if tries > 1 and time.monotonic() > deadline:
                    break
                if again := self.replay(candidate.program, patient):
                    return again
        return None

    def rate(self, program: Program, enough: int = REPLAYS) -> tuple[int, int]:
        """How many replays broke the rule again, and of how many. A rare fault is given more."""
        reproduced, replays, deadline = 0, 0, time.monotonic() + self._seconds / 4
        while replays < (enough if reproduced == replays else REPLAYS_IF_RARE):
            if replays and time.monotonic() > deadline:
                break
            replays += 1
            reproduced += self.replay(program) is not None
        return reproduced, replays

    def replay(self, program: Program, options: RunOptions | None = None) -> Driver | None:
        again = run(self._link, program, options or self._options)
        return again if again.violation and again.violation.rule is self._rule else None
