"""Switch coverage: walks that take every edge of a graph whose nodes remember the last moves that led to them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Any, cast

lazy import networkx as nx

from ...model import Call
from .program_builder import ProgramBuilder

Node = tuple[Hashable, ...]
ROOT: Node = ()


def covering_walks(
    start: ProgramBuilder,
    moves: Sequence[Call],
    make: Callable[[ProgramBuilder, Node, Call], Node | None],
    length: int,
) -> Iterator[list[Call]]:
    """`make` makes a move from a node, and gives the next node, or None if that is no move there.

    Each walk begins at the root, and goes on to the nearest edge that is left until it has `length` moves.
    """
    graph = cast(Any, nx.MultiDiGraph())
    graph.add_node(ROOT)
    todo = [(ROOT, start)]
    for node, builder in todo:
        for move in moves:
            if (after := make(onward := builder.fork(), node, move)) is not None:
                todo += [(after, onward)] * (after not in graph)
                graph.add_edge(node, after, move)
    left = set(graph.edges(keys=True))
    while left:
        node, walk = ROOT, list[Call]()
        while len(walk) < length and (edge := next(filter(left.__contains__, nx.edge_bfs(graph, node)), None)):
            path = cast(list[Node], nx.shortest_path(graph, node, edge[0]))  # pyright: ignore
            walk += [*(next(iter(graph[one][other])) for one, other in pairwise(path)), edge[2]]
            left.remove(edge)
            node = edge[1]
        yield walk
