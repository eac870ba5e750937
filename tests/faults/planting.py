"""What every planted fault is made from, and how one is checked."""

from contextlib import closing
from dataclasses import replace
from itertools import chain, zip_longest

from queuespec import impl
from queuespec.adapters.reference import Reference
from queuespec.conformance import Failure, check
from queuespec.conformance.driving.driver import Manner, run
from queuespec.conformance.driving.link import Link
from queuespec.conformance.driving.programs import Times, programs_in
from queuespec.conformance.planning.scenes import scenes
from queuespec.conformance.planning.tours import plan

Worker, Store = impl.Worker, impl.MemoryStore


class Fault(Reference):
    breaks = ""
    """The id of a rule that a check must report. Some faults drop an op by which another would show first."""

    @property
    def worker(self):
        return self.workers[0]


def lose(job, **defaults):
    """Put some of a job's options back to their defaults."""
    job.options = replace(job.options, **defaults)


def forgetting(on_entering, **defaults):
    """A class of store in which a job loses some options as it enters a state."""

    class Forgetting(Store):
        def _enter(self, job, state, delay):
            if state == on_entering:
                lose(job, **defaults)
            super()._enter(job, state, delay)

    return Forgetting


def rules_broken_on_tour(adapter):
    """The rule at which each failing tour ends. Nothing is shrunk, and no tour is left out for lack of time."""
    with closing(Link(adapter)) as link:
        plans = [plan(scene, link.hello, link.choices).walks for scene in scenes(Times.of(link.hello))]
        for walk in filter(None, chain(*zip_longest(*plans))):
            if violation := run(link, walk, Manner(link.choices)).violation:
                yield violation.rule.id


def first_failure(adapter, **options) -> Failure | None:
    """Check until the first failure has been shrunk."""
    found = []

    def stop(failure):
        found.append(failure)
        raise KeyboardInterrupt

    check(adapter, on_failure=stop, **options)
    return found[0] if found else None


def removable_calls(adapter, failure: Failure) -> list:
    """The calls of a witness that can each be taken out, and leave it breaking its rule."""
    _, choices, [program] = programs_in(failure.history)
    removable = []
    with closing(Link(adapter)) as link:
        for at, step in list(enumerate(program))[1:]:
            for index, call in enumerate(step):
                shorter = [*program[:at], step[:index] + step[index + 1 :], *program[at + 1 :]]
                violation = run(link, [each for each in shorter if each], Manner(choices)).violation
                if violation and violation.rule.id == failure.rule:
                    removable.append(call)
    return removable
