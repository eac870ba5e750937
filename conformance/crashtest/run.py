"""`crashtest` and `replay_trial`, as functions."""

import asyncio
import shlex
import time
from collections.abc import AsyncGenerator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path

from ...model.delivery import FAULT_KINDS
from ..errors import InputError
from ..failures.known_failures import KnownFailures
from ..files import refuse_unwritable
from ..report import Failure
from ..wording import listed, suggestion
from . import witness
from .account import Account
from .campaign import Campaign
from .cluster import Cluster
from .deployment import Deployment, read_deployment
from .event_loop import interruptible, run_to_end
from .execution import Execution, Lab
from .machine import supervised_machine
from .plan import Plan, applicable
from .redis_proxy import RedisStores
from .report import CrashProgress, CrashReport
from .scheduler import Rank
from .store import Store
from .timing import Timing
from .trial import Scenario, Trial
from .trial import scenarios as every_scenario
lazy from .postgres_proxy import postgres_stores

SPARE_TIME = 70.0
"""With no budget, extra trials start until so many seconds have passed."""

FilePath = str | PathLike[str]


def crashtest(
    deployment: FilePath,
    *,
    env: Mapping[str, str] | None = None,
    faults: Collection[str] = (),
    scenarios: Collection[str] = (),
    budget: float | None = None,
    known: FilePath | None = None,
    accept: str | None = None,
    witnesses: FilePath | None = None,
    replay_with: Sequence[str] = (),
    on_progress: Callable[[CrashProgress], None] = lambda progress: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> CrashReport:
    """Inject each fault at each request of a deployment, and hold what happens to the delivery rules.

    `env` goes on top of this process's environment. `faults` and `scenarios` narrow the run. Each failure is saved
    under `witnesses`; its replay command names the deployment by the words of `replay_with`, or else by its file.
    The callbacks are called from another thread. Ctrl-C ends the run, and the report holds what was found.
    """
    read = read_deployment(deployment, env)
    kinds = _chosen("kind of fault", faults, FAULT_KINDS)
    names = _chosen("scenario", scenarios, every_scenario(read.retries))
    if scenarios and (unfit := sorted(set(names) - set(applicable(read)))):
        raise InputError(f"{read.name} cannot run the scenario {listed(unfit)}. It can run {listed(applicable(read))}")
    if budget is not None and not budget > 0:
        raise InputError("the budget must be more than 0 seconds")
    accepted = KnownFailures(known, accept, crashtest=True)
    if witnesses is not None:
        refuse_unwritable(Path(witnesses), folder=True)
    account, began = Account(), time.monotonic()

    def keep(failure: Failure) -> None:
        if witnesses is not None:
            failure.file = str(witness.save(failure, Path(witnesses)))
            failure.replay = shlex.join(["queuespec", "replay", failure.file, *(replay_with or [str(deployment)])])
        on_failure(accepted.mark(failure))

    async def run() -> None:
        async with _lab(read) as lab, _campaign(lab, account, keep, on_progress) as campaign:
            spare = SPARE_TIME if budget is None else budget - 2 * (lab.timing.recovery + lab.timing.margin)
            asyncio.get_running_loop().call_later(spare, campaign.scheduler.drop_extras)
            await Plan(read, lab.timing, campaign, kinds, names).carry_out()

    cut_short = run_to_end(run(), budget)
    if (faults or scenarios) and not (cut_short or account.failures or any(each.faults for each in account.judged)):
        cut_short = "no fault of those kinds has a point in those scenarios"
        account.is_vacuous = True
    account.notes += accepted.save()
    is_whole = not (faults or scenarios or cut_short)
    outdated = accepted.outdated(lambda entry: account.has_ruled_out(entry.fault, entry.at, is_whole=is_whole))
    return account.report(read, time.monotonic() - began, cut_short, outdated)


def replay_trial(file: FilePath, deployment: FilePath, *, env: Mapping[str, str] | None = None) -> CrashReport:
    """Repeat the trial of a saved failure, and judge what happens this time."""
    trial, read = witness.read_header(Path(file)).trial, read_deployment(deployment, env)
    for command in trial.scenario.commands:
        if command not in read.commands:
            raise InputError(f"{file} needs the command {command}, which {read.file} does not have")
    account, began = Account(), time.monotonic()

    async def run() -> None:
        async with _lab(read) as lab, _campaign(lab, account, lambda _: None, lambda _: None) as campaign:
            failures = min(1, read.retries) if trial.scenario.failures == 0 else trial.scenario.failures
            rehearsal = Scenario("rehearsal", failures=failures if trial.faults else 0, delayed=trial.scenario.delayed)
            await Execution(lab, Trial(rehearsal), watch=False).run()  # It shows that the commands work, and how fast.
            lab.timing.is_measured, campaign.confirmations = True, 0
            campaign.submit(trial, Rank.FIRST)

    cut_short = run_to_end(run(), None)
    return account.report(read, time.monotonic() - began, cut_short, {})


def _chosen(what: str, asked: Collection[str], known: Collection[str]) -> Collection[str]:
    for name in asked:
        if name not in known:
            raise InputError(f"{name[:80]!r} is no {what}. {suggestion(name, known)}")
    return asked or known


@asynccontextmanager
async def _lab(deployment: Deployment) -> AsyncGenerator[Lab]:
    async with supervised_machine() as machine:
        timing = Timing(deployment.recovery)
        if deployment.store == "redis":
            yield Lab(deployment, machine, RedisStores(), timing)
            return

        async def set_up(store: Store) -> None:
            cluster = Cluster(deployment, machine, store, None)
            try:
                await cluster.set_up()
            finally:
                await cluster.close()

        async with postgres_stores(set_up) as stores:
            yield Lab(deployment, machine, stores, timing)


@asynccontextmanager
async def _campaign(
    lab: Lab, account: Account, on_failure: Callable[[Failure], None], on_progress: Callable[[CrashProgress], None]
) -> AsyncGenerator[Campaign]:
    """The block ends when every trial that it submitted has."""
    admitting = None
    try:
        async with asyncio.TaskGroup() as tasks:
            campaign = Campaign(lab, tasks, account, interruptible(on_failure), interruptible(on_progress))
            admitting = asyncio.create_task(campaign.scheduler.admit_trials())
            yield campaign
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]  # pyright: ignore
        raise error from None
    finally:
        if admitting:
            admitting.cancel()
