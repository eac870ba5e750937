"""Questions about a whole graph of numbered states: where it is stuck, and where it can go round for ever."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

lazy import networkx as nx


class Arc(NamedTuple):
    target: int
    fair: Hashable
    finite: bool


Graph = Sequence[Sequence[Arc]]
"""Each state's arcs. States are numbered breadth first, so a lower number is no farther from the start."""


def first_deadlock(graph: Graph, goals: Collection[int]) -> int | None:
    """The nearest state from which no path leads to a goal."""
    sources: list[list[int]] = [[] for _ in graph]
    for state, arcs in enumerate(graph):
        for arc in arcs:
            sources[arc.target].append(state)
    stuck, frontier = set(range(len(graph))).difference(goals), list(goals)
    while frontier:
        freed = stuck.intersection(sources[frontier.pop()])
        stuck -= freed
        frontier += freed
    return min(stuck, default=None)


def fair_loop(graph: Graph, within: Collection[int]) -> tuple[int, list[Arc]] | None:
    """The nearest state with a fair way to stay `within` for ever, and that loop. An empty loop is standing still.

    Under weak fairness, a component has a fair loop exactly when the tour of all its states and arcs is fair.
    """
    inner = {state: [arc for arc in graph[state] if arc.target in within and not arc.finite] for state in within}

    def able(state: int) -> set[Hashable]:
        return {arc.fair for arc in graph[state]} - {None}

    def is_fair(component: set[int]) -> bool:
        served = {arc.fair for state in component for arc in inner[state] if arc.target in component}
        return set[Hashable].intersection(*map(able, component)) <= served

    component = min(filter(is_fair, _components(inner)), key=min, default=None)
    if component is None:
        return None
    start = min(component)
    loop: list[Arc] = []

    def walk_to(is_last: Callable[[Arc], bool]) -> None:
        loop.extend(_path(inner, component, loop[-1].target if loop else start, is_last))

    for who in sorted(able(start), key=repr):

        def satisfies(arc: Arc, who: Hashable = who) -> bool:
            return arc.fair == who or who not in able(arc.target)

        if not any(map(satisfies, loop)):
            walk_to(satisfies)
    if loop and loop[-1].target != start:
        walk_to(lambda arc: arc.target == start)
    return start, loop


def _components(arcs: dict[int, list[Arc]]) -> Iterator[set[int]]:
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(arcs)
    graph.add_edges_from((state, arc.target) for state in arcs for arc in arcs[state] if arc.target != state)
    return nx.strongly_connected_components(graph)


def _path(arcs: dict[int, list[Arc]], component: set[int], start: int, is_last: Callable[[Arc], bool]) -> list[Arc]:
    """The shortest path in a component whose last arc is as asked. The caller knows that there is one."""
    paths: dict[int, list[Arc]] = {start: []}
    frontier = deque([start])
    while True:
        state = frontier.popleft()
        for arc in arcs[state]:
            if arc.target in component and is_last(arc):
                return [*paths[state], arc]
            if arc.target in component and arc.target not in paths:
                paths[arc.target] = [*paths[state], arc]
                frontier.append(arc.target)
