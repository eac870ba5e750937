"""Every three changes in a row to a busy worker, and each kind of work after every two, with the waits blocked."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...model import CALLS, STATUSES, Call, Choices, ops_that
from ...model.features.recovery import orphans
from ..protocol.programs import Step
from .alphabet import Alphabet
from .program_builder import OLDEST, ProgramBuilder
from .switch_coverage import Node, covering_walks

MOVES_IN_A_PROGRAM = 36
SLOTS = 2
_ADD, _FINISH = Call("add"), Call("finish", job=OLDEST, outcome="ok")
_CHANGES = {each.trigger for each in CALLS if each.source in STATUSES} | ops_that("kills_handlers")


def worker_paths(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    start = ProgramBuilder(alphabet, choices, Call("reset", concurrency=SLOTS))
    _top_up(start)
    changes = [call for call in alphabet.calls if call.op in _CHANGES and (call.concurrency or 0) <= SLOTS]
    work = [_FINISH, Call("purge"), replace(_ADD, delay=alphabet.times.delay)]
    for walk in covering_walks(start, [*changes, *work], _next_node, MOVES_IN_A_PROGRAM):
        builder = start.fork()
        for move in walk:
            for call in builder.waits_to_block():
                if not call.job:
                    builder.append(call)
            _make(builder, move)
        yield builder.end()


def _next_node(builder: ProgramBuilder, node: Node, move: Call) -> Node | None:
    """The last two changes, and then the status, the limit and how many jobs are running."""
    before = builder.state.worker
    if not _make(builder, move):
        return None
    worker, changes = builder.state.worker, node[:-1]
    if move.op in _CHANGES:
        if worker == before:
            return None
        changes = (*changes, move)[-2:]
    return *changes, (worker.status, worker.limit, len(worker.slots))


def _make(builder: ProgramBuilder, move: Call) -> bool:
    """A timer is followed to its end, and so is a crash."""
    if move.delay:
        builder.tick()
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
