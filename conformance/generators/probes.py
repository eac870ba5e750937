"""An ending for a program that shows all that its jobs should still have, so that no damage to them stays hidden."""

from msgspec.structs import replace

from ...model import CLOSED, Call
from ...model.core.state import find, jobs, running
from ...model.features.recovery import orphans
from ..protocol.programs import Step
from .program_builder import ProgramBuilder

MOST_RESULTS = 8


def probed(builder: ProgramBuilder) -> list[Step]:
    """The results, the keys, the room in the queue, each timer from both sides, and then the order and the retries."""
    ended = [name for name in builder.added if find(builder.state, name).state in CLOSED]
    for name in ended[-MOST_RESULTS:]:
        builder.append(Call("wait_job", job=name))
    for job in jobs(builder.state):
        builder.probe_key(job)
    _fill(builder)
    builder.append(replace(builder.alphabet.full_job, key=None))  # Even if it is refused, it may leave something.
    timers = sum(bool(job.timer) for job in jobs(builder.state))
    for _ in range(0 if orphans(builder.state) else timers):  # A lease may end amid them, in too many ways.
        builder.cross_next_timer()
    builder.restart()
    for number in range(len(jobs(builder.state))):
        for job in running(builder.state)[:1]:
            builder.append(Call("finish", job=job.name, outcome="error"))
            if find(builder.state, job.name).timer:
                builder.tick()
        if number < builder.state.worker.limit:
            _fill(builder)
    builder.append(Call("purge"))  # What is left has shown all that it can.
    return builder.end()


def _fill(builder: ProgramBuilder) -> None:
    """Until an add is refused, or blocks. The first job overtakes the others, and the rest do not."""
    for number in range(builder.reset.capacity or 0):
        accepted = len(builder.added)
        if not builder.append(Call("add", priority=9 if number else 1)) or len(builder.added) == accepted:
            break
