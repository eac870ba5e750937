"""The situations in which every action is tried: the shortest way to each state of a job, and to each status.

They are the nodes of small graphs, which are found by running the alphabet on the model.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from dataclasses import replace as amended
from itertools import pairwise

from msgspec.structs import replace
lazy import networkx as nx

from ...model import OPERATIONS, OPS_MAKING_A_JOB, OPS_ON_A_JOB, PASSIVE_OPS, STAGES, Call, Choices
from ...model.core.operations import by_status
from ...model.core.state import find
from ..protocol.programs import fit, nth
from .alphabet import Alphabet
from .program_builder import NEWEST, OLDEST, ProgramBuilder

JOBS_SHARING_A_TIMER = 3
"""On a real clock, so many jobs are brought to a state together, and wait once."""
_PLAIN, _ADD = Call("reset", concurrency=1), Call("add")
_SOME_TIME = Call("advance", seconds=-1)
"""Halfway to the next timer, so that one which is wrongly kept or set anew falls due at the wrong time."""


@dataclass(frozen=True)
class Situation:
    reset: Call
    calls: tuple[Call, ...]
    """They lead there from a drained queue."""
    copies: int = 1

    def enter(self, builder: ProgramBuilder, append: Callable[[Call], object] | None = None) -> None:
        key = None
        for call in self.calls:
            for copy in range(1 if call.op == "advance" else self.copies):
                if call.key:  # A job of an earlier case may still hold its key. Only a twin shares one.
                    key = key if call.key == "twin" else f"k{builder.length}"
                made = replace(call, job=nth(-1 - copy) if call.job == NEWEST else call.job, key=call.key and key)
                if made := builder.advance("halfway") if call == _SOME_TIME else made:
                    (append or builder.append)(made)

    def build(self, alphabet: Alphabet, choices: Choices) -> ProgramBuilder:
        builder = ProgramBuilder(alphabet, choices, self.reset)
        self.enter(builder)
        return builder


def situations(alphabet: Alphabet, choices: Choices) -> Iterator[Situation]:
    """Those with no options first, and the shortest first among those of one kind."""
    yield from of_the_worker(alphabet, choices)
    makers = [call for call in alphabet.calls if call.op in OPS_MAKING_A_JOB and call != _ADD]
    small = replace(_PLAIN, capacity=1 if "capacity" in alphabet.settings else None)
    yield from (Situation(small, (_ADD, _ADD, call, *makers)) for call in alphabet.setting_calls)
    for reset, add in _option_sets(alphabet):
        found = of_a_job(alphabet, choices, reset, add)
        if add == _ADD:
            yield from found
        else:  # Options show in how a job and others get along: one with the same options, and a backlog.
            others = (replace(add, key=add.key and "twin"), *(replace(_ADD, priority=each) for each in (1, 1, 3)))
            copies = JOBS_SHARING_A_TIMER if alphabet.hello.sets_real_timer(add) else 1
            for each in found:
                calls = (*each.calls, *others * (copies == 1), _SOME_TIME)
                yield amended(each, reset=replace(reset, concurrency=copies), calls=calls, copies=copies)
                if copies > 1 and add.key:
                    yield amended(each, calls=(*each.calls, others[0]))


def _option_sets(alphabet: Alphabet) -> list[tuple[Call, Call]]:
    """No option, and then all of them, which has every pair. Some calls cannot be made with all, or only slowly.

    An option that the target cannot take beside the others comes last, alone.
    """
    timers = alphabet.timer_options
    every = {field: values[:2][-1] for field, values in alphabet.job_options.items()}
    every |= {field: place * alphabet.times.delay for place, field in enumerate(timers, 1)}
    quick = {field: value for field, value in every.items() if not alphabet.sets_real_timer(field)}
    sets = [(_PLAIN, _ADD)]
    for options in (quick, every):
        reset = replace(_PLAIN, priority="priority" in options, capacity=2 if "capacity" in alphabet.settings else None)
        if "queue" in options and "queues" in alphabet.settings:
            sets.append((replace(reset, queues=alphabet.settings["queues"][0]), replace(_ADD, **options)))
        sets.append((reset, replace(_ADD, **{**options, "queue": None})))
    lost = {field: value for field, value in every.items() if not getattr(fit(sets[-1][1], alphabet.hello), field)}
    lost.pop("queue", None)
    return list(dict.fromkeys([*sets, (_PLAIN, replace(_ADD, **lost))]))


def of_the_worker(alphabet: Alphabet, choices: Choices) -> list[Situation]:
    """A call of several stages, or a setting, may be the only way to a status."""

    def node(builder: ProgramBuilder) -> Hashable:
        return builder.state.worker.status, min(len(builder.state.store.pending), 2)

    movers = [call for call in alphabet.calls if OPERATIONS[call.op].targets is by_status] + alphabet.setting_calls
    calls = [_ADD, *sorted((call for call in movers if not call.concurrency), key=lambda call: call.op in STAGES)]
    resets = [_PLAIN, *[replace(_PLAIN, auto_run=False)] * ("auto_run" in alphabet.settings)]
    return _shortest_ways([Situation(reset, ()) for reset in resets], calls, node, alphabet, choices)


def of_a_job(alphabet: Alphabet, choices: Choices, reset: Call, add: Call) -> list[Situation]:
    """The job is added to an idle worker, or behind another."""

    def node(builder: ProgramBuilder) -> tuple[Hashable, ...]:
        name = next(reversed(builder.added), "")
        job = find(builder.state, name)
        return (job.state, job.cancelled, name in builder.held), job.retried, len(builder.added)

    calls = [replace(call, job=OLDEST) for call in alphabet.calls if call.op == "finish"]
    calls += [Call("advance"), *(replace(call, job=NEWEST) for call in alphabet.calls if call.op in OPS_ON_A_JOB)]
    found = _shortest_ways([Situation(reset, (add,)), Situation(reset, (_ADD, add))], calls, node, alphabet, choices)
    states: dict[Hashable, Situation] = {}
    for each in found:
        states.setdefault(node(each.build(alphabet, choices))[0], each)
    return list(states.values())


def _shortest_ways(
    roots: list[Situation],
    calls: list[Call],
    node: Callable[[ProgramBuilder], Hashable],
    alphabet: Alphabet,
    choices: Choices,
) -> list[Situation]:
    """The way to each node. It keeps to plain calls and to a job's own life where it can."""
    detours = {*OPS_ON_A_JOB, *STAGES, *(call.op for call in alphabet.setting_calls)}
    graph: nx.DiGraph[Hashable] = nx.DiGraph()
    todo = [root.build(alphabet, choices) for root in roots]
    starts = {node(builder): root for builder, root in reversed([*zip(todo, roots, strict=True)])}
    graph.add_nodes_from(map(node, todo))
    for builder in todo:
        for call in calls:
            if call.op not in PASSIVE_OPS and (onward := builder.fork()).append(call):
                edge = node(builder), node(onward)
                todo += [onward] * (edge[1] not in graph)
                if not graph.has_edge(*edge):
                    graph.add_edge(*edge, call=call, weight=4 if call.op in detours else 1)
    paths: dict[Hashable, list[Hashable]] = nx.multi_source_dijkstra_path(graph, list(starts))  # pyright: ignore
    ways = ((starts[path[0]], [graph[a][b]["call"] for a, b in pairwise(path)]) for path in paths.values())
    found = [amended(root, calls=(*root.calls, *steps)) for root, steps in ways]
    return sorted(found, key=lambda each: (not each.reset.auto_run, len(each.calls)))
