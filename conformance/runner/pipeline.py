"""Sending the calls of a planned program before their turn, since waking an adapter costs more than most calls do.

The history is logged and judged as if each step had been sent once the queue had come to rest after the last.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from math import inf
from typing import NamedTuple

from ...model import Hello
from ..protocol.programs import Program, Step, calls_in, is_drain, sets_real_timer
from ..report import Line
from .driver import Driver, RunOptions, run
from .link import Link

LINES_IN_A_BATCH = 128
"""Few enough for any pipe to hold, and for a slow queue to serve in a moment."""


class _Sent(NamedTuple):
    step: Step
    """Empty, for an `observe` alone."""
    lines: list[Line]
    """The step's calls, and a `settle`."""
    observe: Line | None
    ends_a_drain: bool


def can_pipeline(program: Program, hello: Hello) -> bool:
    """A call whose time matters, or that may be undefined when its turn comes, must wait for that turn."""
    if not hello.pipelining or "settle" not in hello.ops or hello.undefined or hello.lag:
        return False
    return not sets_real_timer(program, hello) and all(call.op in hello.ops for call in calls_in(program))


class Pipeline(Driver):
    """If the queue leaves the plan, as a sound one may, the run is `off_plan`, and proves nothing."""

    is_pipelined = True

    def __init__(self, link: Link, program: Program, options: RunOptions) -> None:
        super().__init__(link, program[0][0], options)
        self.off_plan = False
        self._last_id = 0
        self._judged(lambda: self._run(program))
        if self.over or self.cut_short or self.off_plan:
            self.instance.skip_past(self._last_id)
        else:
            self.end()

    def _run(self, program: Program) -> None:
        """A drain that does not say which jobs it expects is made in turn."""
        for is_unplanned, steps in groupby(program[1:], lambda step: is_drain(step) and not step[1:]):
            if is_unplanned:
                for step in steps:
                    self.do(step)
            else:
                self._send_ahead(steps)
            if self.over or self.cut_short or self.off_plan:
                return

    def _send_ahead(self, steps: Iterable[Step]) -> None:
        for batch in self._batches(steps):
            lines = [line for each in batch for line in (*each.lines, each.observe) if line]
            self.link.connection.send(lines)
            self._last_id = lines[-1]["id"]
            for each in batch:
                self.off_plan = not self._follow(each)
                if self.cut_short or self.off_plan:
                    return

    def _batches(self, steps: Iterable[Step]) -> Iterator[list[_Sent]]:
        """The queue is observed at the start and at the end too, unless it has not changed since it last was."""
        batch = [self._observation()] if self._steps_to_observe_in <= 0 else []
        size = 0
        for step in steps:
            parts = [(call,) for call in step[1:]] if is_drain(step) else [step]
            for at, each in enumerate(parts, 1):
                if (size := size + len(each) + 2) > LINES_IN_A_BATCH and batch:
                    yield batch
                    batch, size = [], len(each) + 2
                batch.append(self._written(each, at > 1, ends_a_drain=is_drain(step) and at == len(parts)))
        yield [*batch, self._observation()] if self._steps_to_observe_in < inf else batch

    def _written(self, step: Step, seldom_observed: bool, ends_a_drain: bool) -> _Sent:
        instance = self.instance
        step = instance.resolver.joined(step)
        self._count(step, seldom_observed)
        lines = [*instance.resolver.lines_for(step), instance.ask("settle")]
        return _Sent(step, lines, self._observation().observe if self._steps_to_observe_in <= 0 else None, ends_a_drain)

    def _observation(self) -> _Sent:
        self._steps_to_observe_in = inf
        return _Sent((), [], self.instance.ask("observe"), False)

    def _follow(self, sent: _Sent) -> bool:
        """Whether the queue has kept to the plan."""
        instance, lines = self.instance, sent.lines
        if sent.step:
            if not instance.resolver.could_make(sent.step, instance.oracle):
                return False
            self.program.append(sent.step)
            if sent.step[0].chained and not instance.follow_until_return(lines.pop(0)):
                return False
            instance.follow(lines)
        if sent.observe:
            instance.follow([sent.observe])
        return not (sent.ends_a_drain and instance.oracle.held)


def run_planned(link: Link, program: Program, options: RunOptions, unobserved_steps: int = 0) -> Driver:
    """Run a program that was written on the model, pipelined if it can be and the queue keeps to the plan.

    So many steps in a row may then go unobserved. If that run fails, the fault is looked for at the step that made it.
    """
    if not can_pipeline(program, link.hello):
        return run(link, program, options)
    pipeline = Pipeline(link, program, replace(options, unobserved_steps=unobserved_steps))
    if pipeline.off_plan:
        return run(link, program, options)
    if pipeline.violation and unobserved_steps and (again := run(link, program, options)).violation:
        return again
    return pipeline
