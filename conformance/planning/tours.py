"""Planning tours: walks over a scene's graph that take every edge, and the shortest way to each row.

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

from ... import model
from ...model import STAGES, Call, Choices, Hello, Job, Row, State
from ..driving import programs
from ..driving.programs import Step
from ..errors import InputError
from ..files import cache_folder, write_whole
from .rehearsal import Rehearsal, fitted
from .roaming import roam
from .scenes import NEWEST, Scene

LONGEST_WALK = 24
"""In edges. A longer walk saves resets, but a fault in it hides more of what comes after."""
CROWD = 3
"""In one walk of three, each wait is made by so many callers."""


class Route(Struct):
    there: list[Step]
    """The shortest program that takes a row. Its last step does."""
    onward: list[Step]
    """What then shows whether that did any hidden damage."""


class Plan(Struct):
    walks: list[list[Step]]
    routes: dict[str, Route]
    """By the row's id."""


def plan(scene: Scene, hello: Hello, choices: Choices) -> Plan:
    """The scene's tours for a target with these fixed choices. They are kept in the cache, since planning is slow."""
    if not scene.suits(hello, choices):
        return Plan([], {})
    choices = choices.narrowed({"prefetch": "off"})
    subject = (
        scene.name,
        sorted(hello.features()),
        hello.retry_delay,
        hello.timer_resolution,
        hello.lease,
        dict(choices),
    )
    file = cache_folder() / "tours" / _planner_version() / hashlib.sha256(repr(subject).encode()).hexdigest()[:24]
    with suppress(OSError, msgspec.MsgspecError):
        return msgspec.msgpack.decode(file.read_bytes(), type=Plan)
    if scene.roamed:
        planned = Plan(list(islice(roam(scene, hello, choices, Random(scene.name)), scene.roamed)), {})
    else:
        planned = _Planner(scene, hello, choices).plan()
    with suppress(InputError):  # Without a cache the tours are merely planned again.
        write_whole(file, msgspec.msgpack.encode(planned))
    return planned


def fresh_walks(scenes: Iterable[Scene], hello: Hello, choices: Choices, seed: int) -> Iterator[list[Step]]:
    """Endless walks through the scenes that are roamed, unlike those of their plans."""
    random, unbatched = Random(seed), choices.narrowed({"prefetch": "off"})
    roams = [roam(each, hello, unbatched, random) for each in scenes if each.roamed and each.suits(hello, choices)]
    return map(next, cycle(roams))


@cache
def _planner_version() -> str:
    sources = [*Path(model.__file__).parent.glob("*.py"), *Path(__file__).parent.rglob("*.py"), Path(programs.__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]


def _shape(state: State) -> Hashable:
    def job(job: Job) -> Hashable:
        timer = job.timer and max(job.timer.left, 0)
        return (
            job.state,
            job.queue,
            job.priority,
            job.max_retry,
            job.retried,
            job.retention,
            job.timeout,
            job.key,
            timer,
        )

    return (
        (state.status, state.limit, state.old_limits, state.closed, state.subscribed, state.context_cancelled),
        (state.last_source, state.counters is None),
        tuple(map(job, state.line)),
        tuple(job(slot.job) for slot in state.slots if slot.job),
        tuple(map(job, state.shelf)),
        tuple((each.call.op, each.stages) for each in state.calls if each.call.op in STAGES),
        tuple(map(_shape, state.peers)),
    )


class _Planner:
    """Discovers the graph while walking it: an untried call where there is one, else the nearest node that has one."""

    def __init__(self, scene: Scene, hello: Hello, choices: Choices) -> None:
        import networkx as nx

        self._scene, self._hello, self._choices = scene, hello, choices
        self._calls = list(dict.fromkeys(filter(None, (fitted(call, hello) for call in scene.calls))))
        openings = (tuple(filter(None, (fitted(call, hello) for call in opening))) for opening in scene.openings)
        self._openings = list(dict.fromkeys(openings))
        self._recalls_newest = any(call.job == NEWEST for call in self._calls)
        self._graph: nx.DiGraph[Hashable] = nx.DiGraph()
        self._untried: dict[Hashable, list[Call]] = {}
        self._seen: set[Hashable] = set()
        """Refusals and waits that return at once change nothing, so each is tried once in each kind of situation."""
        self._sites: dict[Row, list[tuple[Hashable, Call]]] = {}
        self._random = Random(scene.name)
        self._steps = self._tried = 0

    def plan(self) -> Plan:
        walks: list[list[Step]] = []
        openings, roots = list(self._openings), dict[Hashable, tuple[Call, ...]]()
        while openings:
            opening = openings.pop(0)
            rehearsal, callers = self._open(opening), CROWD if len(walks) % 3 == 1 else 1
            self._watch(rehearsal, callers)
            first_time = opening not in roots.values()
            roots.setdefault(self._node(rehearsal), opening)
            tried = self._tried
            if self._walk(rehearsal, callers) or first_time:
                walks.append(rehearsal.wind_up())
            if self._tried > tried:
                openings.append(opening)
        return Plan(walks, self._routes(roots))

    def _open(self, opening: tuple[Call, ...]) -> Rehearsal:
        rehearsal = Rehearsal(self._hello, self._choices, opening[0])
        for call in opening[1:]:
            if cast := rehearsal.cast(call):
                rehearsal.play(cast)
        return rehearsal

    def _node(self, rehearsal: Rehearsal) -> Hashable:
        node = _shape(rehearsal.state), self._recalls_newest and bool(rehearsal.cast(Call("cancel", job=NEWEST)))
        if node not in self._graph:
            self._graph.add_node(node)
            calls = [call for call in self._calls if rehearsal.cast(call, self._scene.jobs)]
            self._untried[node] = self._random.sample(calls, len(calls))
        return node

    def _walk(self, rehearsal: Rehearsal, callers: int) -> bool:
        """Extend a program by one walk. False if it found nothing new."""
        found, length = False, 0
        node = self._node(rehearsal)
        while (length < LONGEST_WALK or not found) and self._steps < (self._scene.steps or self._steps + 1):
            is_new = bool(self._untried[node])
            call = self._untried[node].pop() if is_new else self._towards_untried(node)
            cast = call and rehearsal.cast(call, self._scene.jobs)
            if not call or not cast or length > 4 * LONGEST_WALK:
                break
            self._tried += is_new
            before = rehearsal.state
            rows = rehearsal.play(cast)
            after = self._node(rehearsal)
            for row in rows if is_new else ():
                self._sites.setdefault(row, []).append((node, call))
            if after == node and not self._is_news((call, rows, before.status)):
                rehearsal.program.pop()
                continue
            self._graph.add_edge(node, after, call=call)
            found, length, node = found or is_new, length + 1, after
            self._steps += 1
            self._watch(rehearsal, callers)
        return found

    def _towards_untried(self, node: Hashable) -> Call | None:
        import networkx as nx

        first_hop: dict[Hashable, Hashable] = {}
        for parent, child in nx.bfs_edges(self._graph, node):
            first_hop[child] = first_hop.get(parent, child)
            if self._untried[child]:
                return self._graph[node][first_hop[child]]["call"]
        return None

    def _watch(self, rehearsal: Rehearsal, callers: int) -> None:
        """Block each of the scene's waits that is not blocked."""
        node, waits = self._node(rehearsal), list[Call]()
        for call, row, is_blocked in rehearsal.waits(self._scene.waits):
            blocks = not (row.when and row.when(rehearsal.state, call))
            if is_new := self._is_news(row if is_blocked else (node, row)):
                self._seen.add(row)
                self._sites.setdefault(row, []).append((node, Call(call.op, job=NEWEST * bool(call.job))))
            if blocks and not is_blocked:
                rehearsal.block(call)
                waits += [call] * callers
            elif is_new:
                waits.append(call)
        if waits:
            rehearsal.program.append(tuple(waits))

    def _is_news(self, situation: Hashable) -> bool:
        return situation not in self._seen and not self._seen.add(situation)

    def _routes(self, roots: dict[Hashable, tuple[Call, ...]]) -> dict[str, Route]:
        import networkx as nx

        paths: dict[Hashable, list[Hashable]] = nx.multi_source_dijkstra_path(self._graph, set(roots))  # pyright: ignore[reportUnknownMemberType]
        routes: dict[str, Route] = {}
        for row, sites in self._sites.items():
            for node, call in sorted(sites, key=lambda site: len(paths[site[0]]))[:4]:
                rehearsal, rows = self._open(roots[paths[node][0]]), ()
                for each in [*(self._graph[a][b]["call"] for a, b in pairwise(paths[node])), call]:
                    rows = rehearsal.play(cast) if (cast := rehearsal.cast(each)) else ()
                if row in rows:
                    there = list(rehearsal.program)
                    routes[row.id] = Route(there, rehearsal.wind_up()[len(there) :])
                    break
        return routes
