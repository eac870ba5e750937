"""Every three changes in a row to a worker that has a backlog, with each kind of work after every two of them."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...model import OPERATIONS, STAGES, Call, Choices, ops_that
from ...model.core.operations import by_status
from ...model.features.recovery import orphans
from ..protocol.programs import Step
from .alphabet import Alphabet
from .program_builder import OLDEST, ProgramBuilder
from .switch_coverage import Node, covering_walks

MOVES_IN_A_PROGRAM = 36
SLOTS = 2
_ADD, _FINISH = Call("add"), Call("finish", job=OLDEST, outcome="ok")


def worker_paths(alphabet: Alphabet, choices: Choices) -> Iterator[list[Step]]:
    start = ProgramBuilder(alphabet, choices, Call("reset", concurrency=SLOTS))
    _top_up(start)
    changes = [call for call in alphabet.calls if _changes_the_worker(call)]
    work = [_FINISH, Call("purge"), replace(_ADD, delay=alphabet.times.delay), *alphabet.waits[:1]]
    for walk in covering_walks(start, [*changes, *work], _next_node, MOVES_IN_A_PROGRAM):
        builder = start.fork()
        for move in walk:
            _make(builder, move)
        yield builder.end()


def _changes_the_worker(call: Call) -> bool:
    acts_on_it = OPERATIONS[call.op].targets is by_status or call.op in ops_that("kills_handlers")
    return acts_on_it and call.op not in (*STAGES, *ops_that("passive"))


def _next_node(builder: ProgramBuilder, node: Node, move: Call) -> Node | None:
    """The last two changes, and then the status and how the running jobs compare with the limit."""
    before = builder.state.worker
    if not _make(builder, move):
        return None
    worker, changes = builder.state.worker, node[:-1]
    if _changes_the_worker(move):
        if worker == before:
            return None
        changes = (*changes, (move.op, worker.limit > before.limit))[-2:]
    return *changes, (worker.status, worker.limit > SLOTS, len(worker.slots) > worker.limit)


def _make(builder: ProgramBuilder, move: Call) -> bool:
    """A wait stands for all of them. A timer is followed to its end, and so is a crash."""
    if move in builder.alphabet.waits:
        for call in builder.waits_to_block():
            builder.append(call)
        return True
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
