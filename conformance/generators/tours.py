"""Planning tours: walks over a scenario's graph that take every edge, and the shortest way to each transition.

A node is a state of the model at rest, less the names of its jobs. An edge is a call and all that follows from it.
"""

import hashlib
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import cycle, islice, pairwise
from pathlib import Path
from random import Random

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ... import model
from ...model import PASSIVE_OPS, Call, Choices, Hello, State, Transition
from ...model.abstraction import abstract
from ...model.core.state import nodes
from ..errors import InputError
from ..files import cache_folder, write_whole
from ..protocol import programs
from ..protocol.programs import Step
from .program_builder import ProgramBuilder, fitted
from .random_walks import random_walks
from .scenarios import NEWEST, Scenario

LONGEST_WALK = 24
"""In edges. A longer walk saves resets, but a fault in it hides more of what comes after."""
CROWD = 3
"""In one walk of three, each wait is made by so many callers."""


class Route(Struct):
    there: list[Step]
    """The shortest program that takes a transition. Its last step does."""
    onward: list[Step]
    """What then shows whether that did any hidden damage."""


class Plan(Struct):
    walks: list[list[Step]]
    routes: dict[str, Route]
    """By the transition's id."""


def plan(scenario: Scenario, hello: Hello, choices: Choices) -> Plan:
    """The scenario's tours for a target with these fixed choices. They are cached, since planning is slow."""
    if not scenario.suits(hello, choices):
        return Plan([], {})
    choices = choices.narrowed({"prefetch": "off"})
    subject = (
        scenario.name,
        sorted(hello.features()),
        replace(hello, name=""),
        dict(choices),
    )
    file = cache_folder() / "tours" / _planner_version() / hashlib.sha256(repr(subject).encode()).hexdigest()[:24]
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.msgpack.decode(file.read_bytes(), type=Plan)
    if scenario.random_walks:
        planned = Plan(
            list(islice(random_walks(scenario, hello, choices, Random(scenario.name)), scenario.random_walks)), {}
        )
    else:
        planned = _Planner(scenario, hello, choices).plan()
    with suppress(InputError):  # Without a cache the tours are merely planned again.
        write_whole(file, msgspec.msgpack.encode(planned))
    return planned


def fresh_walks(scenarios: Iterable[Scenario], hello: Hello, choices: Choices, seed: int) -> Iterator[list[Step]]:
    """Endless walks through the scenarios that are walked at random, unlike those of their plans."""
    random, unbatched = Random(seed), choices.narrowed({"prefetch": "off"})
    walks = [
        random_walks(each, hello, unbatched, random)
        for each in scenarios
        if each.random_walks and each.suits(hello, choices)
    ]
    return map(next, cycle(walks))


@cache
def _planner_version() -> str:
    sources = [
        *Path(model.__file__).parent.rglob("*.py"),
        *Path(__file__).parent.rglob("*.py"),
        Path(programs.__file__),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]


def _shape(state: State) -> Hashable:
    """Waits change nothing, so only the other open calls count."""
    staged = [
        (each.call.op, each.stages) for node in nodes(state) for each in node.calls if each.call.op not in PASSIVE_OPS
    ]
    return abstract(state, symmetric=False), *staged


class _Planner:
    """Discovers the graph while walking it: an untried call where there is one, else the nearest node that has one."""

    def __init__(self, scenario: Scenario, hello: Hello, choices: Choices) -> None:
        import networkx as nx

        self._scenario, self._hello, self._choices = scenario, hello, choices
        self._calls = list(dict.fromkeys(filter(None, (fitted(call, hello) for call in scenario.calls))))
        openings = (tuple(filter(None, (fitted(call, hello) for call in opening))) for opening in scenario.openings)
        self._openings = list(dict.fromkeys(openings))
        self._recalls_newest = any(call.job == NEWEST for call in self._calls)
        self._graph: nx.DiGraph[Hashable] = nx.DiGraph()
        self._untried: dict[Hashable, list[Call]] = {}
        self._seen: set[Hashable] = set()
        """Refusals and waits that return at once change nothing, so each is tried once in each kind of situation."""
        self._sites: dict[Transition, list[tuple[Hashable, Call]]] = {}
        self._random = Random(scenario.name)
        self._steps = self._tried = 0

    def plan(self) -> Plan:
        walks: list[list[Step]] = []
        openings, roots = list(self._openings), dict[Hashable, tuple[Call, ...]]()
        while openings:
            opening = openings.pop(0)
            builder, callers = self._open(opening), CROWD if len(walks) % 3 == 1 else 1
            self._watch(builder, callers)
            first_time = opening not in roots.values()
            roots.setdefault(self._node(builder), opening)
            tried = self._tried
            if self._walk(builder, callers) or first_time:
                walks.append(builder.wind_up())
            if self._tried > tried:
                openings.append(opening)
        return Plan(walks, self._routes(roots))

    def _open(self, opening: tuple[Call, ...]) -> ProgramBuilder:
        builder = ProgramBuilder(self._hello, self._choices, opening[0])
        for call in opening[1:]:
            if cast := builder.cast(call):
                builder.play(cast)
        return builder

    def _node(self, builder: ProgramBuilder) -> Hashable:
        node = _shape(builder.state), self._recalls_newest and bool(builder.cast(Call("cancel", job=NEWEST)))
        if node not in self._graph:
            self._graph.add_node(node)
            calls = [call for call in self._calls if builder.cast(call, self._scenario.jobs)]
            self._untried[node] = self._random.sample(calls, len(calls))
        return node

    def _walk(self, builder: ProgramBuilder, callers: int) -> bool:
        """Extend a program by one walk. False if it found nothing new."""
        found, length = False, 0
        node = self._node(builder)
        while (length < LONGEST_WALK or not found) and self._steps < (self._scenario.steps or self._steps + 1):
            is_new = bool(self._untried[node])
            call = self._untried[node].pop() if is_new else self._towards_untried(node)
            cast = call and builder.cast(call, self._scenario.jobs)
            if not call or not cast or length > 4 * LONGEST_WALK:
                break
            self._tried += is_new
            before = builder.state
            transitions = builder.play(cast)
            after = self._node(builder)
            for transition in transitions if is_new else ():
                self._sites.setdefault(transition, []).append((node, call))
            if after == node and not self._is_news((call, transitions, before.worker.status)):
                builder.program.pop()
                continue
            self._graph.add_edge(node, after, call=call)
            found, length, node = found or is_new, length + 1, after
            self._steps += 1
            self._watch(builder, callers)
        return found

    def _towards_untried(self, node: Hashable) -> Call | None:
        import networkx as nx

        first_hop: dict[Hashable, Hashable] = {}
        for parent, child in nx.bfs_edges(self._graph, node):
            first_hop[child] = first_hop.get(parent, child)
            if self._untried[child]:
                return self._graph[node][first_hop[child]]["call"]
        return None

    def _watch(self, builder: ProgramBuilder, callers: int) -> None:
        """Block each of the scenario's waits that is not blocked."""
        node, waits = self._node(builder), list[Call]()
        for call, transition, is_blocked in builder.waits(self._scenario.waits):
            blocks = not (transition.when and transition.when(builder.state, call))
            if is_new := self._is_news(transition if is_blocked else (node, transition)):
                self._seen.add(transition)
                self._sites.setdefault(transition, []).append((node, Call(call.op, job=NEWEST * bool(call.job))))
            if blocks and not is_blocked:
                builder.block(call)
                waits += [call] * callers
            elif is_new:
                waits.append(call)
        if waits:
            builder.program.append(tuple(waits))

    def _is_news(self, situation: Hashable) -> bool:
        return situation not in self._seen and not self._seen.add(situation)

    def _routes(self, roots: dict[Hashable, tuple[Call, ...]]) -> dict[str, Route]:
        import networkx as nx

        paths: dict[Hashable, list[Hashable]] = nx.multi_source_dijkstra_path(self._graph, set(roots))  # pyright: ignore[reportUnknownMemberType]
        routes: dict[str, Route] = {}
        for transition, sites in self._sites.items():
            for node, call in sorted(sites, key=lambda site: len(paths[site[0]]))[:4]:
                builder, transitions = self._open(roots[paths[node][0]]), ()
                for each in [*(self._graph[a][b]["call"] for a, b in pairwise(paths[node])), call]:
                    transitions = builder.play(cast) if (cast := builder.cast(each)) else ()
                if transition in transitions:
                    there = list(builder.program)
                    routes[transition.id] = Route(there, builder.wind_up()[len(there) :])
                    break
        return routes
