"""Every three changes in a row to a busy worker, with the waits blocked.

Some kinds of work follow every two changes, and every kind follows each one.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from msgspec.structs import replace

from ...model import CALLS, OPS_ON_A_JOB, PASSIVE_OPS, STATUSES, Call, Choices, ops_that
from ...model.core.state import WORKING
from ...model.features.recovery import orphans
from ..protocol.programs import Step
from .alphabet import Alphabet
from .program_builder import NEWEST, OLDEST, ProgramBuilder
from .switch_coverage import Node, covering_walks

MOVES_IN_A_PROGRAM = 36
SLOTS = 2
_ADD, _FINISH = Call("add"), Call("finish", job=OLDEST, outcome="ok")
_CHANGES = {each.trigger for each in CALLS if each.source in STATUSES} | ops_that("kills_handlers")


def worker_paths(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    start = ProgramBuilder(alphabet, choices, Call("reset", concurrency=SLOTS, priority=True))
    _top_up(start)
    changes = [call for call in alphabet.calls if call.op in _CHANGES and (call.concurrency or 0) <= SLOTS]
    work = [_FINISH, Call("purge"), replace(_ADD, delay=alphabet.times.delay)]
    other_work = [
        replace(call, job=OLDEST if call.op == "finish" else NEWEST)
        for call in alphabet.calls
        if call.op in {"finish", *OPS_ON_A_JOB} - PASSIVE_OPS
    ]
    for walk in chain(
        covering_walks(start, [*changes, *work], partial(_next_node, 2), MOVES_IN_A_PROGRAM),
        covering_walks(start, [*changes, *other_work], partial(_next_node, 1), MOVES_IN_A_PROGRAM),
    ):
        builder = start.fork()
        for move in walk:
            for call in builder.waits_to_block():
                if not call.job:
                    builder.append(call)
            _make(builder, move)
        yield builder.end()


def _next_node(memory: int, builder: ProgramBuilder, node: Node, move: Call) -> Node | None:
    """The last few changes, and then the status, the limit and how many jobs are running."""
    before = builder.state.worker
    if not _make(builder, move):
        return None
    worker, changes = builder.state.worker, node[:-1]
    if move.op in _CHANGES:
        if worker == before:
            return None
        changes = (*changes, move)[-memory:]
    return *changes, (worker.status, worker.limit, len(worker.slots))


def _make(builder: ProgramBuilder, move: Call) -> bool:
    """A timer is followed to its end, and so is a crash."""
    if move.delay:
        builder.tick()
    if move.op in _CHANGES and builder.state.worker.status not in WORKING and len(builder.state.store.pending) == 1:
        builder.append(replace(_ADD, priority=1))  # It must be the first to start.
    if not builder.append(move):
        return False
    if move.delay or orphans(builder.state):
        builder.cross_next_timer()
    _top_up(builder)
    return True


def _top_up(builder: ProgramBuilder) -> None:
    for _ in range(builder.state.worker.limit + 1):
        if not builder.state.store.pending:
            builder.append(_ADD)
