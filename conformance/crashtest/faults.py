"""The six kinds of fault. Each strikes at once, and then runs its course while the trial goes on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ...model.delivery import WORKER_STOPS
from .cluster import START_LIMIT, Cluster, Node
from .listener import Connection
from .outcome import Outcome, Violation
from .timing import Timing
from .trial import JOBS, Fault
from .workload import Workload

_SIGNAL_DELIVERY = 0.1
_LAST_WRITES = 0.5
"""Seconds for a worker to record how an attempt ended."""


@dataclass(frozen=True)
class Site:
    """Where a fault strikes."""

    node: Node | None
    """None for a worker that is yet to start."""
    connection: Connection | None = None
    moment: str = ""
    """In words."""


class Injector:
    def __init__(
        self, cluster: Cluster, workload: Workload, timing: Timing, outcome: Outcome, on_suspicion: Callable[[], None]
    ) -> None:
        self._cluster, self._workload, self._timing, self._outcome = cluster, workload, timing, outcome
        self._on_suspicion = on_suspicion
        self._courses: list[asyncio.Task[object]] = []
        self.ended_at: float | None = None
        """When the last fault had run its course."""
        self.withheld: set[Node] = set()
        """The workers whose attempts must not end yet."""
        self.withholds_all = False
        self.downtime = 0.0
        self.longest_hold = 0.0
        self.cancel_may_go = False
        self.cancelling: asyncio.Task[object] | None = None

    @property
    def active(self) -> bool:
        return not all(course.done() for course in self._courses)

    async def inject(self, fault: Fault, site: Site) -> None:
        """Returns when the request at which it struck may go on."""
        if fault.kind != "hold":
            self._workload.count_fault()
        resume = asyncio.Event()
        self._courses.append(self._cluster.spawn(self._run(fault, site, resume)))
        await resume.wait()

    async def _run(self, fault: Fault, site: Site, resume: asyncio.Event) -> None:
        try:
            if fault.kind == "outage":
                await self._outage(fault, site, resume)
            elif site.node:
                match fault.kind:
                    case "kill":
                        await self._kill(site.node, site.moment)
                    case "disconnect":
                        self._disconnect(site.node, site)
                    case "terminate":
                        await self._terminate(fault, site.node, site.moment, resume)
                    case "freeze":
                        await self._freeze(fault, site.node, site.moment, resume)
                    case "hold":
                        await self._hold(site.node, site.moment)
        finally:
            resume.set()
            self.ended_at = self._cluster.machine.now()

    async def _kill(self, worker: Node, moment: str) -> None:
        self._cluster.log(worker.name, "fault", "is killed", moment)
        self._cluster.kill(worker)
        await self._replace(worker)

    async def _replace(self, worker: Node) -> None:
        if not any(other is not worker for other in self._cluster.workers):
            await self._cluster.start_worker()

    def _disconnect(self, node: Node, site: Site) -> None:
        self._cluster.log(node.name, "fault", f"loses its connection{'' if site.connection else 's'}", site.moment)
        (site.connection or node.proxy).cut()

    async def _terminate(self, fault: Fault, worker: Node, moment: str, resume: asyncio.Event) -> None:
        cluster = self._cluster
        self.withheld.add(worker)
        self._send_sigterm(worker, moment)
        await cluster.pause(_SIGNAL_DELIVERY)
        resume.set()
        await cluster.until(
            lambda: worker.ended, self._timing.grace if fault.variant == "outlasts" else _LAST_WRITES / 2
        )
        if fault.variant == "outlasts" and self._workload.running_on(worker):
            return await self._kill(worker, "when its grace period ends")
        self.withheld.discard(worker)
        await self._await_exit(worker)
        if self._workload.jobs:
            await self._replace(worker)
        return None

    def _send_sigterm(self, worker: Node, moment: str) -> None:
        self._cluster.log(worker.name, "fault", "gets SIGTERM", moment)
        worker.supervised = False
        worker.process.terminate()

    async def _await_exit(self, worker: Node) -> None:
        cluster, workload, limit = self._cluster, self._workload, self._timing.stop
        signalled = cluster.machine.now()

        def idle_for(seconds: float) -> bool:
            since = max(signalled, workload.progress_at)
            return worker.ended or (not workload.running_on(worker) and cluster.machine.now() > since + seconds)

        await cluster.until(lambda: idle_for(limit / 3))
        if not worker.ended:
            self._on_suspicion()
            await cluster.until(lambda: idle_for(limit + 2 * cluster.slowest_start))
            await cluster.until_calm(limit / 3)
        self._outcome.exercised.add(WORKER_STOPS)
        if not worker.ended:
            store = "" if cluster.store_is_up else ", with the store down"
            observed = f"it was still running after {limit:g} s{store}"
            self._outcome.violation = Violation(WORKER_STOPS, f"{worker.name} exits", observed)

    async def _freeze(self, fault: Fault, worker: Node, moment: str, resume: asyncio.Event) -> None:
        """The frozen attempt ends with an error, after the one that overtook it or, for `overlap`, before it."""
        cluster, workload = self._cluster, self._workload
        cluster.log(worker.name, "fault", "is frozen", moment)
        cluster.freeze(worker)
        self.withholds_all = True
        resume.set()
        earlier = len(workload.attempts)
        await self._replace(worker)
        await cluster.until(lambda: not cluster.starting)
        limit = self._timing.recovery + self._timing.backoff + 1
        if not workload.running_on(worker):
            self.withholds_all = False
        await cluster.until(lambda: any(each.worker is not worker for each in workload.attempts[earlier:]), limit)
        old = {attempt.job: attempt for attempt in workload.running_on(worker)}
        self.withheld.add(worker)
        if old and any(each.job not in old for each in workload.running):
            await self._let_others_run(set(old), limit)
        new = [attempt for attempt in workload.running if attempt.job in old and attempt.worker is not worker]
        await cluster.pause(self._timing.handler)
        if fault.variant != "overlap":
            for attempt in new:
                workload.answer(attempt, "ok")
            await cluster.pause(_LAST_WRITES)
        cluster.log(worker.name, "fault", "continues")
        cluster.thaw(worker)
        for attempt in new:
            workload.answer(old[attempt.job], "error")
        if fault.variant == "overlap" and new:
            await cluster.pause(_LAST_WRITES)
            for attempt in new:
                workload.answer(attempt, "ok")
        self.withholds_all = False
        self.withheld.discard(worker)

    async def _let_others_run(self, frozen_jobs: set[str], limit: float) -> None:
        """Jobs that were queued behind the frozen ones run as usual, until a frozen one is taken over."""
        workload = self._workload

        def taken_over() -> bool:
            for attempt in workload.running:
                if attempt.job not in frozen_jobs:
                    workload.answer(attempt)
            return any(workload.jobs[job].overlapped for job in frozen_jobs)

        await self._cluster.until(taken_over, limit)

    async def _outage(self, fault: Fault, site: Site, resume: asyncio.Event) -> None:
        cluster, began = self._cluster, self._cluster.machine.now()
        moment = f"{site.node.name}: {site.moment}" if site.node and site.connection else site.moment
        cluster.log("store", "fault", "goes down", moment)
        cluster.stop_store()
        resume.set()
        worker = site.node or await cluster.start_worker()
        if not site.node:
            await cluster.pause(self._timing.short_outage)
            await cluster.until_calm(START_LIMIT / 4)
            worker.connected_at = worker.connected_at or cluster.machine.now()
        if fault.variant == "terminate":
            await cluster.until(lambda: worker.ended, 2 * self._timing.short_outage)
            worker.supervised = False
            if not worker.ended:
                self._send_sigterm(worker, "while the store is down")
            await self._await_exit(worker)
            return
        await cluster.pause(self._timing.long_outage if fault.variant == "long" else self._timing.short_outage)
        self.downtime = cluster.machine.now() - began
        await cluster.restart_store()

    async def _hold(self, node: Node, moment: str) -> None:
        """A held worker may hold a lease, so it goes on soon. A held `cancel` waits until its job runs."""
        cluster, workload = self._cluster, self._workload
        self.cancel_may_go = True
        cluster.log(node.name, "fault", "is held", moment)
        earlier, began = len(workload.attempts), cluster.machine.now()
        if node.command != "worker":
            if not cluster.workers:
                await cluster.start_worker()
            await cluster.until(lambda: not cluster.starting)
            limit = 2 * self._timing.warm_up + self._timing.brief_watch / 2
            await cluster.until(lambda: workload.jobs[JOBS[0]].attempts, limit)
        else:
            cancelling = self.cancelling
            await cluster.until(
                cancelling.done if cancelling else lambda: len(workload.attempts) > earlier,
                self._timing.hold * (1.5 if cancelling else 1),
            )
            self.longest_hold = max(self.longest_hold, cluster.machine.now() - began)
        cluster.log(node.name, "fault", "goes on")
