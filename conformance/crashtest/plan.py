"""Which trials to run. Runs with no fault show the points, and each fault is then tried at each of them."""

import asyncio
from collections.abc import Collection, Iterator
from typing import Protocol

from msgspec.structs import replace

from ...model.delivery import FaultKind
from .deployment import Deployment
from .points import Found, Traffic, find_points
from .scheduler import Rank
from .trial import JOBS, Fault, Point, Scenario, Side, Trial, Variant, scenarios

_MOST_RETRIES = 10
"""With more, a job takes too long to use them up."""
_HANDLER = Point("handler")

Planned = tuple[Rank, Fault, int]
"""With the number of workers on standby."""


class Runner(Protocol):
    def submit(self, trial: Trial, rank: Rank, *, optional: bool = False) -> None:
        """An optional trial is one whose point does not come in every run."""

    async def observe(self, trial: Trial, rank: Rank, runs: int = 2) -> list[Traffic]:
        """Submit a trial, and give its traffic in so many runs. Empty if it goes wrong."""
        ...


def applicable(deployment: Deployment) -> dict[str, Scenario]:
    commands, retries = deployment.commands, deployment.retries
    needs = {
        "retried": retries > 0,
        "last-retry": 1 < retries <= _MOST_RETRIES,
        "exhausted": retries <= _MOST_RETRIES,
        "delayed": "enqueue_delayed" in commands,
        "long": deployment.renews_leases,
        "cancelled": "cancel" in commands,
        "cancelled-running": "cancel" in commands,
    }
    return {name: scenario for name, scenario in scenarios(retries).items() if needs.get(name, True)}


class Plan:
    def __init__(self, deployment: Deployment, runner: Runner, kinds: Collection[str], names: Collection[str]) -> None:
        """Only faults of these kinds, in the scenarios of these names, are tried."""
        self._deployment, self._runner, self._kinds = deployment, runner, kinds
        self._every = scenarios(deployment.retries)
        self._scenarios = {name: each for name, each in applicable(deployment).items() if name in names}
        self._first_seen_in: dict[Point, str] = {}
        self._plain: set[Point] = set()

    async def carry_out(self) -> None:
        """Returns when every trial has been submitted."""
        plain = await self._runner.observe(Trial(self._every["succeeds"]), Rank.FIRST)
        if not plain:
            return
        fetches = [each for each in find_points(plain[0], plain[1]) if each.point.returns_job and each.wrote]
        for each in fetches[:1]:  # No trial loses a job more often, so it goes first, with its replay beside it.
            if each.regular and each.point.place == "worker":
                self._submit("succeeds", [(Rank.REPLAY, Fault("kill", each.point), 0)])
        self._idle = asyncio.ensure_future(self._runner.observe(Trial(self._every["idle"]), Rank.FIRST, runs=1))
        for name in self._scenarios:
            self._submit(name, self._without_requests(name))
        async with asyncio.TaskGroup() as group:
            group.create_task(self._recovery())
            for name in self._scenarios:
                if name not in ("succeeds", "idle", "last-retry"):
                    group.create_task(self._explore(name))
            points = await self._found(plain)
            self._plain = {_request_of(each.point) for each in points}
            self._at_requests("succeeds", points)
            if idle := await self._idle:
                seen = {each.point.label for each in points}
                periodic = [each for each in find_points(idle[0], plain[0], idle[0].sightings) if each.background]
                self._at_requests("succeeds", [each for each in periodic if each.point.label not in seen])

    async def _found(self, runs: list[Traffic]) -> list[Found]:
        idle = await self._idle
        return find_points(runs[0], runs[1], idle[0].sightings if idle else ()) if runs else []

    async def _explore(self, name: str) -> None:
        rank = Rank.FIRST if name == "retried" else Rank.LIKELY
        points = await self._found(await self._runner.observe(self._trial(name), rank))
        self._at_requests(name, [each for each in points if not each.background])

    def _trial(self, name: str, *faults: Fault, standby: int = 0) -> Trial:
        """A delayed job waits in the store or in a worker, so a worker must be there before it is due."""
        return Trial(self._every[name], faults, max(standby, self._every[name].delayed))

    def _submit(self, name: str, planned: Iterator[Planned] | list[Planned], *, optional: bool = False) -> None:
        for rank, fault, standby in planned:
            if name in self._scenarios and fault.kind in self._kinds:
                self._runner.submit(self._trial(name, fault, standby=standby), rank, optional=optional)

    def _without_requests(self, name: str) -> Iterator[Planned]:
        """The faults at a running handler, an idle worker and a starting one. These need no run to find them."""
        retries = self._deployment.retries
        last = Point("handler", phase=retries)
        if name == "idle":
            yield Rank.USUAL, Fault("terminate", Point("idle")), 0
            yield Rank.USUAL, Fault("disconnect", Point("idle")), 0
            for point in (Point("start"), Point("idle")):
                for variant in ("terminate", "long", ""):
                    yield Rank.LIKELY if variant else Rank.USUAL, Fault("outage", point, variant=variant), 0
        elif name == "succeeds":
            yield from ((Rank.LIKELY, Fault("kill", _HANDLER), standby) for standby in (0, 2))
        if name in ("succeeds", "backlog"):
            yield from ((Rank.USUAL, fault, 0) for fault in _at_handler(_HANDLER))
        elif name in ("retried", "last-retry", "exhausted"):
            is_last = name != "retried" or retries == 1
            for fault in _at_handler(last if is_last else Point("handler", phase=1)):
                usual = fault.kind == "kill" or (fault.kind == "freeze" and is_last and name != "exhausted")
                yield Rank.LIKELY if usual else Rank.EXTRA, fault, 0
            if name == "retried":
                yield from ((Rank.USUAL, fault, 0) for fault in _at_handler(_HANDLER) if fault.kind == "outage")
        elif name == "cancelled-running":
            yield from ((Rank.USUAL if each.kind == "kill" else Rank.EXTRA, each, 0) for each in _at_handler(_HANDLER))
        elif name == "long":
            yield Rank.EXTRA, Fault("kill", _HANDLER), 0

    def _at_requests(self, name: str, points: list[Found]) -> None:
        for found in points if name in self._scenarios else ():
            is_new = self._first_seen_in.setdefault(_request_of(found.point), name) == name
            is_new = is_new or (
                found.point.returns_job and name in ("retried", "backlog") and found.point.job == JOBS[0]
            )
            planned = _racing_cancel(found) if name.startswith("cancelled") else _at_request(found, is_new)
            if name == "long" or not found.regular:
                planned = ((Rank.EXTRA, fault, standby) for _, fault, standby in planned)
            optional = not found.regular or found.background or name == "backlog"
            self._submit(name, planned, optional=optional)
        if name == "succeeds" and "cancelled" in self._scenarios:
            before_start = [each for each in points if each.point.place == "worker" and not each.point.phase]
            holds = [
                _hold(each, side) for each in before_start if each.regular and not each.background for side in _SIDES
            ]
            self._submit("cancelled", [(Rank.USUAL, hold, 0) for hold in dict.fromkeys(holds)], optional=True)

    async def _recovery(self) -> None:
        """After a kill, try a second kill and a hold at each request that the recovery adds."""
        if "succeeds" not in self._scenarios or "kill" not in self._kinds:
            return
        first = Fault("kill", _HANDLER)
        points = await self._found(await self._runner.observe(self._trial("succeeds", first), Rank.LIKELY))
        deployment = self._deployment
        may_kill_twice = deployment.retries > 1 or "state" in deployment.commands
        for found in [each for each in points if not each.background and each.point.place == "worker"]:
            is_new = _request_of(found.point) not in self._plain or found.point.returns_job
            rank = Rank.LIKELY if is_new and found.regular else Rank.EXTRA
            seconds = [
                (rank, Fault("kill", found.point), 0),
                (rank, _hold(found, "before"), 3),
                (Rank.EXTRA, Fault("disconnect", found.point), 0),
            ]
            for its_rank, second, standby in seconds:
                if second.kind in self._kinds and (may_kill_twice or second.kind == "hold"):
                    trial = self._trial("succeeds", first, second, standby=standby)
                    self._runner.submit(trial, its_rank, optional=not found.regular or not found.point.job)
        if may_kill_twice and points:
            self._runner.submit(self._trial("succeeds", first, first), Rank.EXTRA, optional=True)


_SIDES: tuple[Side, ...] = ("before", "after")


def _request_of(point: Point) -> Point:
    """A point without its place in the job's life."""
    return replace(point, phase=0, occurrence=1, job="", during_handler=False)


def _at_handler(point: Point) -> Iterator[Fault]:
    faults: list[tuple[FaultKind, Variant]] = [
        ("kill", ""),
        ("freeze", ""),
        ("freeze", "overlap"),
        ("terminate", ""),
        ("terminate", "outlasts"),
        ("outage", "long"),
        ("outage", ""),
        ("disconnect", ""),
    ]
    return (Fault(kind, point, variant=variant) for kind, variant in faults)


def _hold(found: Found, side: Side) -> Fault:
    """Holding a request back leaves the most room for a race. A poll shows itself only by its reply."""
    return Fault("hold", found.point, "after" if found.polled else side)


def _at_request(found: Found, is_new: bool) -> Iterator[Planned]:
    """A request that an earlier scenario has already had is an extra."""
    point = found.point

    def rank(usual: Rank) -> Rank:
        return usual if is_new and not found.background else Rank.EXTRA

    if point.place != "worker":
        yield rank(Rank.USUAL), Fault("disconnect", point, "after"), 0
        yield rank(Rank.USUAL), Fault("disconnect", point, "before"), 0
        yield rank(Rank.UNLIKELY), Fault("outage", point, "before"), 0
        return
    yield rank(Rank.FIRST if point.returns_job else Rank.LIKELY), Fault("kill", point), 0
    yield rank(Rank.LIKELY if point.returns_job else Rank.USUAL), Fault("disconnect", point, "after"), 0
    yield rank(Rank.USUAL), Fault("disconnect", point, "before"), 0
    if not found.background:
        yield rank(Rank.USUAL), _hold(found, "before"), 2
    yield rank(Rank.UNLIKELY), Fault("terminate", point), 0
    yield rank(Rank.UNLIKELY if point.returns_job else Rank.EXTRA), Fault("freeze", point), 0
    yield Rank.EXTRA, Fault("outage", point, "before"), 0
    if not found.background:
        yield Rank.EXTRA, Fault("outage", point, "after", "long"), 0
        if not point.phase:
            yield Rank.EXTRA, Fault("terminate", point, variant="outlasts"), 0


def _racing_cancel(found: Found) -> Iterator[Planned]:
    if found.point.place == "cancel":
        yield Rank.USUAL, _hold(found, "before"), 0
        yield from ((Rank.UNLIKELY, Fault("disconnect", found.point, side), 0) for side in _SIDES)
    elif found.point.place == "worker":
        yield Rank.EXTRA, Fault("kill", found.point), 0
