"""Shrinking a failing program, whichever phase it came from, until no call can be taken out of it."""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from msgspec.structs import replace

from ...model import OPS_MAKING_A_JOB, STAGES, Call
from ...model.features.topics import payload_of
from ..protocol.programs import ADD_FIELDS, DEFAULTS, RESET_FIELDS, Program, Step, calls_in, is_race, without

Attempt = Callable[[Program], Program | None]
"""Runs a program, with whatever retries it takes. If it fails in the same way, gives what ran until then."""


def shrink(program: Program, attempt: Attempt) -> Program:
    tried: set[tuple[Step, ...]] = set()

    def sweep(program: Program, candidates: Callable[[Program], Iterator[Program]]) -> Program:
        """After a success, go on from the same place. What is passed over so gets its turn in the next round."""
        place = 0
        while True:
            tried.add(tuple(program))
            for candidate in map(tuple, islice(candidates(program), place, None)):
                if candidate not in tried:
                    tried.add(candidate)
                    if smaller := attempt(candidate):
                        break
                place += 1
            else:
                return program
            program = smaller

    while True:
        start = program
        for candidates in (_without_ops, _without_stretches, _without_jobs, without_each_call, _joined, _simpler):
            program = sweep(program, candidates)
        if program is start and (program := sweep(sweep(program, _without_pairs), _merged_jobs)) is start:
            return program


def _keeping(program: Program, keep: Callable[[Call], object]) -> Program:
    return [program[0], *filter(None, (tuple(filter(keep, step)) for step in program[1:]))]


def _without_ops(program: Program) -> Iterator[Program]:
    yield _keeping(program, lambda call: not call.op.startswith("wait"))
    for op in sorted({call.op for call in calls_in(program[1:])} - {"add", "finish"}):
        yield _keeping(program, lambda call, op=op: call.op != op)


def _without_stretches(program: Program) -> Iterator[Program]:
    """The last few steps alone, which most often hold the cause, and then ever shorter stretches cut out."""
    for tail in range(2, min(len(program) - 2, 8)):
        yield [program[0], *program[-tail:]]
    size = len(program) // 2
    while size > 1:
        yield from ([*program[:at], *program[at + size :]] for at in range(1, len(program) - size, size))
        size //= 2


def _without_jobs(program: Program) -> Iterator[Program]:
    for job in dict.fromkeys(call.job for call in calls_in(program) if call.op in OPS_MAKING_A_JOB):
        yield _keeping(program, lambda call, job=job: payload_of(call.job) != job)


def without_each_call(program: Program) -> Iterator[Program]:
    for at, step in list(enumerate(program))[1:]:
        for index in range(len(step)):
            rest = step[:index] + step[index + 1 :]
            yield [*program[:at], *([rest] if rest else []), *program[at + 1 :]]


def _without_pairs(program: Program) -> Iterator[Program]:
    """Two calls that undo each other, such as a pause and its resume, can only go together."""
    if len(program) <= 12:
        for first in range(1, len(program)):
            for second in range(first + 1, len(program) - 1):
                yield [*program[:first], *program[first + 1 : second], *program[second + 1 :]]


def _merged_jobs(program: Program) -> Iterator[Program]:
    """A job that only fills a slot goes with that slot. Any other may leave its calls to another job."""
    (reset,), *steps = program
    jobs = [call.job for call in calls_in(program) if call.op == "add"]
    for job in jobs if len(program) <= 12 else ():
        if reset.concurrency and reset.concurrency > 1:
            fewer_slots = [(replace(reset, concurrency=reset.concurrency - 1),), *steps]
            yield _keeping(fewer_slots, lambda call, job=job: call.job != job)
        rest = _keeping(program, lambda call, job=job: (call.op, call.job) != ("add", job))
        for other in jobs if any(call.job == job for call in calls_in(rest)) else ():
            yield [tuple(replace(call, job=other) if call.job == job else call for call in step) for step in rest]


def _joined(program: Program) -> Iterator[Program]:
    """Two moves of the clock as one, where the later was."""
    advances = [at for at, step in enumerate(program) if [call.op for call in step] == ["advance"]]
    for first, second in pairwise(advances):
        both = Call("advance", seconds=program[first][0].seconds + program[second][0].seconds)
        yield [*program[:first], *program[first + 1 : second], (both,), *program[second + 1 :]]


def _simpler(program: Program) -> Iterator[Program]:
    for at, step in enumerate(program):
        if is_race(step):
            yield [*program[:at], *((call,) for call in step), *program[at + 1 :]]
        for index, call in enumerate(step):
            for simpler in _simpler_calls(call):
                yield [*program[:at], (*step[:index], simpler, *step[index + 1 :]), *program[at + 1 :]]


def _simpler_calls(call: Call) -> Iterator[Call]:
    for field in (*ADD_FIELDS, *RESET_FIELDS, "auto_run"):
        if getattr(call, field) != getattr(DEFAULTS, field) and (field != "priority" or call.op == "reset"):
            yield without(call, field)
    if call.concurrency and call.concurrency > 1:
        yield replace(call, concurrency=call.concurrency - 1)
    if call.max_retry > 1:
        yield replace(call, max_retry=call.max_retry - 1)
    if call.outcome not in (None, "ok"):
        yield replace(call, outcome="ok")
    if call.outcome not in (None, "ok", "error"):
        yield replace(call, outcome="error")
    for stage in STAGES.get(call.op, ()):
        yield replace(call, op=stage)
