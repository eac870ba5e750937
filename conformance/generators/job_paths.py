"""Every three moves in a row that one job can make.

Its timers all last equally long, and a little time passes between moves. So a timer that outlives its state falls due
just before the one that replaced it. Another job is ahead of it whenever it is pending, and one more joins behind it.
"""

from collections.abc import Hashable, Iterator

from msgspec.structs import replace

from ...model import OPS_ON_A_JOB, PASSIVE_OPS, STAGES, Call, Choices, Job
from ...model.core.state import find, running
from ..protocol.programs import Step
from .alphabet import Alphabet
from .program_builder import ProgramBuilder
from .switch_coverage import ROOT, Node, covering_walks

MOVES_IN_A_PROGRAM = 50
_ADD, _ADVANCE = Call("add"), Call("advance")
_START = Call("start", job="the job")
"""No call: the job that is ahead of it ends."""


class JobPaths:
    def __init__(self, alphabet: Alphabet, choices: Choices) -> None:
        self._start = ProgramBuilder(alphabet, choices, Call("reset", concurrency=1, capacity=3))
        self._start.append(_ADD)
        self._on_a_job = [call for call in alphabet.calls if call.op in OPS_ON_A_JOB]
        calls = (call for call in alphabet.calls if call.op not in (*PASSIVE_OPS, *STAGES, "add"))
        self._moves = [replace(alphabet.full_job, delay=0), alphabet.full_job, _START, *calls]
        self._probed: set[Hashable] = set()

    def programs(self) -> Iterator[list[Step]]:
        for walk in covering_walks(self._start, self._moves, _next_node, MOVES_IN_A_PROGRAM):
            builder = self._start.fork()
            for at, move in enumerate(walk):
                coming = [each for each in walk[at + 1 :] if each != _START][:2]
                self._probe(builder, walk[at - 1], move, is_last=not coming or coming[0].op == "add")
                _make(builder, move)
                if _ADVANCE in coming and _the_job(builder).state != "deleted":
                    builder.tick()
            yield builder.end(careful=True)

    def _probe(self, builder: ProgramBuilder, last: Call, move: Call, is_last: bool) -> None:
        """The calls that must leave the job as it is: a late finish, those that are refused, and a twin."""
        job = _the_job(builder)
        late = [Call("finish", outcome="ok")] * (job.name in builder.held and job.state != "active")
        for call in (*late, *self._on_a_job):
            place = call, job.state, move, last if call.op in PASSIVE_OPS or job.state == "deleted" else None
            made = replace(call, job=job.name)
            if place not in self._probed and (onward := builder.fork()).append(made) and _the_job(onward) == job:
                self._probed.add(place)
                builder.append(made)
        if is_last:
            builder.probe_key(job)


def _the_job(builder: ProgramBuilder) -> Job:
    return find(builder.state, next((name for name in reversed(builder.added) if name.endswith("j")), ""))


def _next_node(builder: ProgramBuilder, node: Node, move: Call) -> Node | None:
    """The last two moves, each with the state that it left, and then what decides the next."""
    before = _the_job(builder)
    if (move.op == "add") != (node == ROOT):
        return None
    _make(builder, move)
    job = _the_job(builder)
    if job.state == before.state or builder.state.worker.status != "running":
        return None
    moves = node[:-1] if move == _START else (*node[:-1], (before.state, move.op))[-2:]
    return ROOT if job.state == "deleted" else (*moves, (job.state, job.retried < job.max_retry))


def _make(builder: ProgramBuilder, move: Call) -> None:
    job = _the_job(builder)
    if move == _START:
        for ahead in running(builder.state) if job.state == "pending" else ():
            builder.append(_ADD)
            builder.append(Call("finish", job=ahead.name, outcome="ok"))
    elif move == _ADVANCE:
        builder.cross_next_timer()
    elif move.op == "add":
        builder.append(replace(move, job=f"{builder.length:03}j"))
    else:
        builder.append(replace(move, job=job.name) if move.op in (*OPS_ON_A_JOB, "finish") else move)
    if not running(builder.state):
        builder.append(_ADD)
