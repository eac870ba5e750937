"""Breadth-first search of every reachable state, which makes each trace a shortest one."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Literal

from .liveness import Arc, fair_loop, first_deadlock
from .system import Always, AlwaysOnStep, AlwaysPossible, Edge, Eventually, Property, Sometimes, System

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Trace[S, A: Hashable]:
    start: S
    edges: Sequence[Edge[S, A]]
    loop: int | None = None
    """For a lasso: the edges from this one on repeat for ever. If there are none, nothing more need happen."""


@dataclass(frozen=True)
class Exploration[S, A: Hashable]:
    states: int
    edges: int
    actions: frozenset[A]
    verdicts: dict[str, Verdict]
    traces: dict[str, Trace[S, A]]
    """For each property that failed, except a `Sometimes`, which has nothing to show."""


def search[S, A: Hashable](
    system: System[S, A], properties: Sequence[Property[S, A]], max_states: int
) -> Exploration[S, A]:
    """Stops at the first state or step that breaks a property, or past `max_states`. The rest is then inconclusive."""
    return _Search(system, properties).run(max_states)


class _Search[S, A: Hashable]:
    """Only the frontier's states are kept. The others are numbers, and a trace is found by walking to them again."""

    def __init__(self, system: System[S, A], properties: Sequence[Property[S, A]]) -> None:
        self._system = system
        self._properties = properties
        self._on_steps = [each for each in properties if isinstance(each, AlwaysOnStep)]
        self._on_states = [each for each in properties if not isinstance(each, AlwaysOnStep)]
        self._numbers: dict[Hashable, int] = {}
        self._parents: list[int | None] = []
        self._frontier = deque[S]()
        self._graph: list[list[Arc]] = []
        self._edges = 0
        self._actions = set[A]()
        self._holding = defaultdict[str, list[int]](list)
        self._awaiting = defaultdict[tuple[str, Hashable], set[int]](set)
        self._traces: dict[str, Trace[S, A]] = {}

    def run(self, max_states: int) -> Exploration[S, A]:
        for state in self._system.initial():
            self._visit(state, None)
        while self._frontier and not self._traces and len(self._parents) <= max_states:
            self._expand(self._frontier.popleft())
        is_whole = not self._frontier and not self._traces
        if is_whole:
            self._judge_graph()
        verdicts: dict[str, Verdict] = {each.name: self._verdict(each, is_whole) for each in self._properties}
        return Exploration(len(self._parents), self._edges, frozenset(self._actions), verdicts, self._traces)

    def _visit(self, state: S, parent: int | None) -> int:
        number = self._numbers.setdefault(self._system.key(state), len(self._parents))
        if number < len(self._parents):
            return number
        self._parents.append(parent)
        self._frontier.append(state)
        for each in self._on_states:
            if isinstance(each, Eventually):
                for thing in each.awaited(state):
                    self._awaiting[each.name, thing].add(number)
            elif isinstance(each, Always):
                if not each.holds(state) and each.name not in self._traces:
                    self._traces[each.name] = self._trace(number)
            elif each.holds(state):
                self._holding[each.name].append(number)
        return number

    def _expand(self, state: S) -> None:
        number, arcs = len(self._graph), list[Arc]()
        self._graph.append(arcs)
        for edge in self._system.edges(state):
            action, after, fair, finite = edge
            self._actions.add(action)
            self._edges += 1
            for each in self._on_steps:
                if not each.holds(state, action, after) and each.name not in self._traces:
                    way = self._trace(number)
                    self._traces[each.name] = Trace(way.start, [*way.edges, edge])
            if after is not state or fair is not None:  # An edge that changes nothing and binds nobody leads nowhere.
                arcs.append(Arc(self._visit(after, number), fair, finite))

    def _judge_graph(self) -> None:
        for each in self._on_states:
            if isinstance(each, AlwaysPossible):
                stuck = first_deadlock(self._graph, self._holding[each.name])
                if stuck is not None:
                    self._traces[each.name] = self._trace(stuck)
        for (name, _), states in self._awaiting.items():
            if name not in self._traces and (lasso := fair_loop(self._graph, states)):
                self._traces[name] = self._trace(*lasso)

    def _verdict(self, checked: Property[S, A], is_whole: bool) -> Verdict:
        if checked.name in self._traces:
            return "fail"
        if isinstance(checked, Sometimes):
            return "pass" if self._holding[checked.name] else "fail" if is_whole else "inconclusive"
        return "pass" if is_whole else "inconclusive"

    def _trace(self, number: int, loop: Sequence[Arc] | None = None) -> Trace[S, A]:
        way = [number]
        while (parent := self._parents[way[-1]]) is not None:
            way.append(parent)
        first, *stem = reversed(way)
        state = start = next(state for state in self._system.initial() if self._number(state) == first)
        edges: list[Edge[S, A]] = []
        for target, kind in (*((each, None) for each in stem), *((arc.target, arc[1:]) for arc in loop or ())):
            ways = (edge for edge in self._system.edges(state) if self._number(edge.state) == target)
            edges.append(next(edge for edge in ways if kind in (None, (edge.fair, edge.finite))))
            state = edges[-1].state
        return Trace(start, edges, None if loop is None else len(stem))

    def _number(self, state: S) -> int | None:
        return self._numbers.get(self._system.key(state))
