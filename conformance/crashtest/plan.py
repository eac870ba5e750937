"""Which trials to run. Runs with no fault show the points, and each fault is then tried at each of them."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from msgspec.structs import replace

from .deployment import Deployment
from .fault_choice import KILL, Choice, at_cancel, at_request, hold, in_recovery, without_requests
from .points import Found, Traffic, find_points
from .scheduler import Rank
from .timing import Timing
from .trial import JOBS, Fault, Point, Scenario, Trial, scenarios

_MOST_RETRIES = 10
"""With more, a job takes too long to use them up."""
_LONGEST_FOR_TWO_KILLS = 60
"""With a longer `recovery`, waiting for two leases in a row takes more than a run has."""
_TIMED = ("retried", "delayed", "exhausted")
"""The scenarios that show how long a job waits before it runs."""
_WITHOUT_POINTS = ("long-backlog", "cancelled-delayed")


class Runner(Protocol):
    def submit(self, trial: Trial, rank: Rank, *, optional: bool = False) -> None:
        """An optional trial is one whose point may not come in every run."""

    async def observe(
        self, trial: Trial, rank: Rank, runs: int = 2, on_first_attempt: Callable[[list[Traffic]], None] | None = None
    ) -> list[Traffic]:
        """Submit a trial, and give its traffic in so many runs. Empty if it goes wrong."""
        ...


def applicable(deployment: Deployment) -> dict[str, Scenario]:
    def can_run(scenario: Scenario) -> bool:
        has_commands = all(command in deployment.commands for command in scenario.commands)
        return has_commands and (deployment.renews_leases or not scenario.long)

    retries = deployment.retries
    needs = {"retried": retries > 0, "last-retry": 1 < retries <= _MOST_RETRIES, "exhausted": retries <= _MOST_RETRIES}
    return {name: each for name, each in scenarios(retries).items() if can_run(each) and needs.get(name, True)}


class Plan:
    def __init__(
        self, deployment: Deployment, timing: Timing, runner: Runner, kinds: Collection[str], names: Collection[str]
    ) -> None:
        """Only faults of these kinds, in the scenarios of these names, are tried."""
        self._deployment, self._timing, self._runner, self._kinds = deployment, timing, runner, kinds
        self._scenarios = applicable(deployment)
        self._names = [name for name in self._scenarios if name in names]

    async def carry_out(self) -> None:
        """Returns when every trial has been submitted."""
        if not (plain := await self._runner.observe(self._trial("succeeds"), Rank.FIRST, 2, self._at_the_fetch)):
            return
        async with asyncio.TaskGroup() as group:
            idle = group.create_task(self._runner.observe(self._trial("idle"), Rank.FIRST, runs=1))
            wanted = {*self._names, "retried"} - {"succeeds", "idle", "last-retry", *_WITHOUT_POINTS}
            runs = {
                name: group.create_task(self._runner.observe(self._trial(name), _rank_of(name)))
                for name in self._scenarios
                if name in wanted
            }
            group.create_task(self._time_backoff([runs[name] for name in _TIMED if name in runs]))
            for name in self._names:
                alone = [Choice(Rank.LIKELY, ())] * (name in _WITHOUT_POINTS)
                self._submit(name, [*alone, *without_requests(name, self._deployment.retries)])
            background = next(iter(await idle), Traffic())
            points = find_points(plain[0], plain[1], background)
            usual = {_request_of(each.point) for each in points}
            self._insist_on_a_fetch(points)
            self._at_requests("succeeds", points, set())
            labels = {each.point.label for each in points}
            periodic = find_points(background, plain[0], background)
            self._at_requests("succeeds", [each for each in periodic if each.point.label not in labels], usual)
            group.create_task(self._after_a_kill(background, usual))
            for name, task in runs.items():
                group.create_task(self._in_scenario(name, task, background, usual))

    def _at_the_fetch(self, runs: list[Traffic]) -> None:
        """No trial loses a job more often than a kill there, so it goes first, with its replay beside it."""
        for found in find_points(runs[0], runs[1]) if len(runs) == 2 else ():
            if found.regular and found.wrote and found.point.returns_job and found.point.place == "worker":
                self._submit("succeeds", [Choice(Rank.REPLAY, (Fault("kill", found.point),))])
                return

    def _insist_on_a_fetch(self, points: list[Found]) -> None:
        """If no request that takes the job is the same in two runs, trials that miss them must not add up to a pass."""
        taking = [each for each in points if each.point.place == "worker" and not (each.point.phase or each.background)]
        if taking and not any(each.regular for each in taking):
            self._submit("succeeds", [Choice(Rank.LIKELY, (Fault("kill", taking[0].point),))])

    async def _time_backoff(self, runs: list[asyncio.Task[list[Traffic]]]) -> None:
        await asyncio.gather(*runs)
        self._timing.is_measured = True

    async def _in_scenario(
        self, name: str, runs: asyncio.Task[list[Traffic]], background: Traffic, usual: set[Point]
    ) -> None:
        self._at_requests(name, _job_points(await runs, background), usual)

    async def _after_a_kill(self, background: Traffic, usual: set[Point]) -> None:
        """A second kill could use up the last retry, and only `state` can tell that from a loss."""
        if "succeeds" not in self._names or "kill" not in self._kinds:
            return
        runs = await self._runner.observe(self._trial("succeeds", (KILL,)), Rank.LIKELY)
        may_strike_twice = self._deployment.retries > 1 or "state" in self._deployment.commands
        is_fetched = False
        for found in _job_points(runs, background):
            # Once the job is fetched as usual, a second kill only repeats a first one.
            is_fetched |= found.wrote and found.point.returns_job and _request_of(found.point) in usual
            choices = in_recovery(found, is_extra=is_fetched or self._deployment.recovery > _LONGEST_FOR_TWO_KILLS)
            choices = [each for each in choices if may_strike_twice or each.faults[-1].kind == "hold"]
            self._submit("succeeds", choices, optional=not (found.regular and found.point.job))
        self._submit("succeeds", [Choice(Rank.EXTRA, (KILL, KILL))] * may_strike_twice)

    def _at_requests(self, name: str, points: list[Found], usual: set[Point]) -> None:
        for found in points:
            point = found.point
            is_new_step = self._is_new_step(name, point)
            choices = (
                at_cancel(found)
                if self._scenarios[name].cancel
                else at_request(found, is_new_step=is_new_step, is_new_request=_request_of(point) not in usual)
            )
            self._submit(name, choices, optional=not found.regular or name == "backlog")
            before_an_attempt = (name, point.phase) in (("succeeds", 0), ("retried", 1))
            if before_an_attempt and point.place == "worker" and found.regular and not found.background:
                holds = [Choice(Rank.USUAL, (hold(found, side),)) for side in ("before", "after")]
                self._submit("cancelled", holds, optional=True)

    def _is_new_step(self, name: str, point: Point) -> bool:
        """Whether this part of a job's life is what the scenario is there for."""
        return {
            "succeeds": True,
            "retried": point.phase == 1,
            "exhausted": point.phase > self._deployment.retries,
            "delayed": point.phase == 0,
            "backlog": point.returns_job and point.job == JOBS[0],
        }.get(name, False)

    def _trial(self, name: str, faults: tuple[Fault, ...] = (), standby: int = 0) -> Trial:
        """A delayed job waits in the store or in a worker, so a worker must be there before it is due."""
        return Trial(self._scenarios[name], faults, max(standby, int(name == "delayed")))

    def _submit(self, name: str, choices: Iterable[Choice], *, optional: bool = False) -> None:
        for rank, faults, standby in choices:
            if name in self._names and all(fault.kind in self._kinds for fault in faults):
                self._runner.submit(self._trial(name, faults, standby), rank, optional=optional)


def _rank_of(name: str) -> Rank:
    return Rank.FIRST if name in _TIMED else Rank.LIKELY


def _job_points(runs: list[Traffic], background: Traffic) -> list[Found]:
    points = find_points(runs[0], runs[1], background) if runs else []
    return [each for each in points if not each.background]


def _request_of(point: Point) -> Point:
    """A point without its place in the job's life."""
    return replace(point, phase=0, occurrence=1, job="", during_handler=False)
