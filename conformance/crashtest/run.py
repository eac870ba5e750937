"""`crashtest`, as a function."""

import asyncio
import shlex
import threading
import time
from collections.abc import AsyncGenerator, Callable, Collection, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from ...model.delivery import CANCEL_IS_FINAL, DELIVERY_RULES, SUCCESS_IS_FINAL
from ..errors import InputError
from ..files import refuse_unwritable
from ..report import INTERRUPTED, Coverage, Failure, RuleVerdict
from ..wording import suggestion
from . import witness
from .campaign import NO_TIME, Account, Campaign
from .cluster import Cluster
from .deployment import Deployment, read_deployment
from .execution import Lab
from .machine import supervised_machine
from .plan import Plan
from .redis_proxy import RedisStores
from .report import CrashProgress, CrashReport
from .store import Store
from .timing import Timing
from .trial import FaultKind
from .trial import scenarios as every_scenario

SPARE_TIME = 90.0
"""With no budget, extra trials start until so many seconds have passed."""
_DOUBTS_SHOWN = 5

FilePath = str | PathLike[str]


def crashtest(
    deployment: FilePath,
    *,
    env: Mapping[str, str] | None = None,
    faults: Collection[str] = (),
    scenarios: Collection[str] = (),
    budget: float | None = None,
    witnesses: FilePath | None = None,
    replay_with: Collection[str] = (),
    on_progress: Callable[[CrashProgress], None] = lambda progress: None,
    on_failure: Callable[[Failure], None] = lambda failure: None,
) -> CrashReport:
    """Inject each fault at each request of a deployment, and hold what happens to the delivery rules.

    `env` goes on top of this process's environment. `faults` and `scenarios` narrow the run. Each failure is saved
    under `witnesses`; its replay command names the deployment by the words of `replay_with`, or else by its file.
    The callbacks are called from another thread. Ctrl-C ends the run, and the report holds what was found.
    """
    read = read_deployment(deployment, env)
    kinds = _chosen("kind of fault", faults, get_args(FaultKind))
    names = _chosen("scenario", scenarios, every_scenario(read.retries))
    if witnesses is not None:
        refuse_unwritable(Path(witnesses), folder=True)
    account, began = Account(), time.monotonic()

    def keep(failure: Failure) -> None:
        if witnesses is not None:
            failure.file = str(witness.save(failure, Path(witnesses)))
            failure.replay = shlex.join(["queuespec", "replay", failure.file, *(replay_with or [str(deployment)])])
        on_failure(failure)

    async def run() -> None:
        async with _lab(read) as lab, _campaign(lab, account, keep, on_progress) as campaign:
            spare = SPARE_TIME if budget is None else budget - 3 * (lab.timing.recovery + lab.timing.margin)
            asyncio.get_running_loop().call_later(spare, setattr, campaign.scheduler, "has_spare_time", False)
            await Plan(read, campaign, kinds, names).carry_out()

    unfinished = _run_to_end(run(), budget)
    return _report(read, account, time.monotonic() - began, unfinished)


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
        from .postgres_proxy import postgres_stores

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
            campaign = Campaign(lab, tasks, account, on_failure, on_progress)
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


def _run_to_end(work: Coroutine[Any, Any, None], budget: float | None) -> str:
    """Says why the work was cut short, if it was.

    It runs on a thread of its own, so that Ctrl-C cannot strike between starting a process and taking note of it.
    """
    stop, ended = threading.Event(), threading.Event()
    errors: list[BaseException] = []

    async def until_stopped() -> None:
        task = asyncio.create_task(work)
        while not (task.done() or stop.is_set()):
            await asyncio.wait([task], timeout=0.05)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    def run() -> None:
        try:
            asyncio.run(until_stopped())
        except BaseException as error:
            errors.append(error)
        finally:
            ended.set()

    threading.Thread(target=run, name="queuespec-crashtest", daemon=True).start()
    try:
        reason = (
            "" if ended.wait(budget and min(budget, threading.TIMEOUT_MAX)) else f"the budget of {budget:g} s ran out"
        )
    except KeyboardInterrupt:
        reason = INTERRUPTED
    stop.set()
    ended.wait()
    if errors and not isinstance(errors[0], KeyboardInterrupt):
        raise errors[0]
    return INTERRUPTED if errors else reason


def _report(deployment: Deployment, account: Account, seconds: float, cut_short: str) -> CrashReport:
    failures = list(account.failures.values())
    needed = [trial for trial in account.planned if trial not in account.left_out]
    missed = [trial for trial in needed if trial not in account.judged]
    notes = [f"{trial}: {doubt}" for trial, doubt in account.doubts.items()][:_DOUBTS_SHOWN] + account.notes
    is_unfinished = bool(missed or not needed or cut_short == INTERRUPTED)
    if cut_short and is_unfinished:
        notes.insert(0, cut_short)
    if spare := sum(reason == NO_TIME for reason in account.left_out.values()):
        notes.append(f"{spare} less likely trials were not run. Raise --budget to run them")
    lacking = {CANCEL_IS_FINAL: "cancel", SUCCESS_IS_FINAL: "state"}
    rules: dict[str, RuleVerdict] = {}
    for name, rule in DELIVERY_RULES.items():
        if any(failure.rule == name for failure in failures):
            rules[name] = "fail"
        elif rule in lacking and lacking[rule] not in deployment.commands:
            rules[name] = "not_applicable"
        else:
            rules[name] = "pass" if rule in account.exercised else "not_exercised"
    return CrashReport(
        target=deployment.name,
        verdict="fail" if failures else "inconclusive" if is_unfinished else "pass",
        steps=account.runs,
        seconds=round(seconds, 3),
        coverage=Coverage(
            covered=len(needed) - len(missed),
            total=len(needed),
            taken=[str(trial) for trial in account.judged],
            missed=list(map(str, missed)),
            left_out={str(trial): reason for trial, reason in account.left_out.items()},
        ),
        rules=rules,
        choices={},
        failures=failures,
        notes=notes,
        effects=account.effects(),
    )
