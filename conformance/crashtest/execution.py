"""Running one trial: its scenario, with each fault injected when its point comes."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from .cluster import START_LIMIT, Cluster, CommandError, Node
from .deployment import Deployment
from .faults import Injector, Site
from .gate import GateCall
from .judge import Judge
from .listener import Connection
from .machine import Machine
from .outcome import Outcome
from .points import MOST_OCCURRENCES, Sighting, Traffic, Trigger
from .rendezvous import Rendezvous
from .requests import Request
from .store import Store, Stores
from .timing import Timing
from .trial import JOBS, Fault, Place, Side, Trial
from .workload import Attempt, Workload

_PLACES: dict[str, Place] = {"worker": "worker", "enqueue": "enqueue", "enqueue_delayed": "enqueue", "cancel": "cancel"}
_LONGEST_PRIORITY = 10.0
_CLIENT_TIMEOUT = 1.0
"""If the proxy was kept waiting for longer, a command that failed may only have given up on it."""
_RECENT = 5
_QUIET = 0.3
"""Seconds after the last attempt by which a worker has recorded it."""


@dataclass
class Lab:
    """What the trials of one run share."""

    deployment: Deployment
    machine: Machine
    stores: Stores
    timing: Timing
    proven: bool = False
    """Whether any handler has reached the gate. Until then, what goes wrong is a mistake in the deployment."""
    worker_memory: int = 0
    periodic: set[str] = field(default_factory=set[str])
    """The labels of the requests that a timer sends. One can fall into the same step of two runs by chance."""


class Execution:
    def __init__(self, lab: Lab, trial: Trial, *, watch: bool = True, explains: bool = True) -> None:
        """Without `watch`, it ends as soon as its jobs have, and only serves to find fault points."""
        self._lab, self.trial, self._watch = lab, trial, watch
        self._explains = explains
        self.outcome = Outcome(trial)
        self.traffic: asyncio.Future[Traffic | None] = asyncio.get_running_loop().create_future()
        """Its requests since the last fault, once its jobs have ended. None if they never do."""
        self.first_requests: asyncio.Future[Traffic | None] = asyncio.get_running_loop().create_future()
        """Likewise, up to its first attempt."""
        self.on_suspicion: Callable[[], None] = lambda: None
        """Called when something is overdue, some time before that counts as a failure."""
        self._traffic = Traffic()
        self._triggers = [Trigger(fault) for fault in trial.faults]
        self._is_running = False
        self._under_way = False
        self._recent: WeakKeyDictionary[Connection, tuple[str, ...]] = WeakKeyDictionary()
        self._repeats = Counter[tuple[Node, int, str]]()
        self._rendezvous = Rendezvous()
        self._enqueued_by_name: set[str] = set()

    @property
    def cpu_demand(self) -> int:
        """How many processes it is starting, or is about to."""
        return max(len(self.cluster.starting), not self._under_way) if self._is_running else 1

    @property
    def at_risk_from_load(self) -> bool:
        """Whether the part that depends on timing is yet to end."""
        if self.cpu_demand:
            return True
        is_young = self._lab.machine.now() < self.cluster.began + _LONGEST_PRIORITY
        return is_young and bool(self._triggers) and not self.outcome.injected and not self.traffic.done()

    async def run(self) -> Outcome:
        began = self._lab.machine.now()
        try:
            async with self._lab.stores.empty_store() as store:
                await self._run_on(store)
        except CommandError as error:
            may_have_timed_out = self._lab.machine.longest_delay(began) > _CLIENT_TIMEOUT
            if not (self._lab.proven and (self.trial.faults or may_have_timed_out)):
                raise
            self.outcome.doubt = str(error)
        finally:
            for traffic in (self.first_requests, self.traffic):
                if not traffic.done():
                    traffic.set_result(None)
        return self.outcome

    async def _run_on(self, store: Store) -> None:
        lab = self._lab
        cluster = self.cluster = Cluster(lab.deployment, lab.machine, store, self)
        self._is_running = True
        self._workload = Workload(cluster, self.trial.scenario)
        self._injector = Injector(cluster, self._workload, lab.timing, self.outcome, self._suspect)
        self._judge = Judge(
            cluster, self._workload, self._injector, lab.timing, self.outcome, self._suspect, explains=self._explains
        )
        try:
            if not store.is_set_up:
                await cluster.set_up()
            await self._begin()
            self._under_way = True
            await self._prove()
            if await self._judge.await_jobs():
                await self._settle()
                if self._watch:
                    await self._judge.watch(lambda: bool(self._triggers))
            self._judge.conclude()
        finally:
            self.outcome.events = list(cluster.events)
            await cluster.close()

    def _suspect(self) -> None:
        self.on_suspicion()

    async def _begin(self) -> None:
        cluster, scenario, fault = self.cluster, self.trial.scenario, self._next_fault
        place = fault.point.place if fault else None
        if workers := max(self.trial.standby, place == "idle"):
            for _ in range(workers):
                await cluster.start_worker()
            await self._until_ready()
        if fault and place == "idle" and cluster.workers:
            await self._inject(fault, Site(cluster.workers[0], moment="while idle"))
            if scenario.jobs:
                await cluster.until(lambda: not self._injector.active and len(cluster.workers) >= workers)
                await self._until_ready()
        for job in JOBS[: scenario.jobs]:
            await self._workload.enqueue(job, self._enqueue_was_struck)
            await cluster.until(lambda: cluster.store_is_up or place != "enqueue")
        if scenario.cancel == "waiting":
            cancelling = self._injector.cancelling = cluster.spawn(self._workload.cancel(JOBS[0]))
            races_worker = fault and fault.kind == "hold" and place == "worker"
            await cluster.until(lambda: cancelling.done() or (races_worker and cluster.nodes[-1].connected_at))
        if fault and place == "start":
            await self._inject(fault, Site(None, moment="before the worker starts"))
        elif not any(node.command == "worker" for node in cluster.nodes):
            await cluster.start_worker()

    async def _until_ready(self) -> None:
        await self.cluster.until(lambda: not self.cluster.starting)
        await self.cluster.pause(self._lab.timing.warm_up)
        await self.cluster.until_calm(self._lab.timing.brief_watch)

    async def _prove(self) -> None:
        """The first run of all must show that the worker starts, and that its handler calls the gate."""
        cluster, lab = self.cluster, self._lab
        if lab.proven:
            return
        await cluster.until(lambda: self._workload.attempts or not cluster.starting)
        reached_store = any(worker.connected_at for worker in cluster.workers)
        await cluster.until(lambda: self._workload.attempts, lab.timing.longest_backoff * reached_store)
        await cluster.until_calm(0 if self._workload.attempts else START_LIMIT / 2)
        if not self._workload.attempts:
            what = (
                f"never called the gate for the job {JOBS[0]}. Its handler must POST to $QUEUESPEC_GATE_URL/JOB"
                if reached_store
                else "sent nothing to the store. It must connect to $QUEUESPEC_STORE_URL"
            )
            raise cluster.blame("worker", what, cluster.nodes[-1].process)

    async def _settle(self) -> None:
        """The jobs have ended. Publish the traffic, and learn what a run with no fault has to teach."""
        lab, cluster = self._lab, self.cluster
        if not self._workload.jobs and not self.trial.faults:
            await self._until_ready()
            await cluster.pause(min(lab.timing.recovery / 2, 2))
        await cluster.pause(_QUIET)
        if not self.trial.faults:
            await cluster.until_calm(1)
            lab.timing.backoff = max(lab.timing.backoff, self._workload.longest_gap)
            if not lab.worker_memory and cluster.workers:
                worker = cluster.workers[0]
                connections = len(worker.proxy.connections)
                lab.worker_memory = worker.process.memory() + connections * lab.stores.memory_per_connection
        self.traffic.set_result(None if self._triggers else self._traffic.copy())

    @property
    def _next_fault(self) -> Fault | None:
        return self._triggers[0].fault if self._triggers else None

    def _enqueue_was_struck(self) -> bool:
        return any(fault.point.place == "enqueue" for fault in self.outcome.as_run.faults)

    async def _inject(self, fault: Fault, site: Site) -> None:
        del self._triggers[0]
        self.outcome.injected += 1
        self._rendezvous.release()
        self._workload.phase, self._traffic = 0, Traffic()
        job, attempts = fault.point.job, self._workload.attempts
        is_fetch = fault.point.returns_job and fault.side == "after" and fault.kind in ("kill", "disconnect")
        if is_fetch and not attempts and job in self._enqueued_by_name and len(self.cluster.workers) == 1:
            self._judge.lost_in_transit = job
        await self._injector.inject(fault, site)

    async def on_request(self, node: Node, connection: Connection, request: Request, side: Side) -> None:
        if not (place := _PLACES.get(node.command)):
            return
        if side == "after":
            self._record(node, place, connection, request)
        if not (fault := self._next_fault):
            return
        if self._triggers[0].fires(place, self._workload.phase, request, side):
            moment = "before the store gets" if side == "before" else "before the reply to"
            await self._inject(fault, Site(node, connection, f"{moment} {request.label}"))
        elif side == "before" and fault.kind == "hold" and fault.point.place == "worker":
            await self._line_up(fault, node, request)

    def _record(self, node: Node, place: Place, connection: Connection, request: Request) -> None:
        workload = self._workload
        recent = self._recent[connection] = (*self._recent.get(connection, ())[-_RECENT:], request.label)
        self._traffic.add(Sighting(place, workload.phase, bool(workload.running_on(node)), request, recent))
        if place == "enqueue" and request.wrote:
            self._enqueued_by_name.add(request.named)
        if request.wrote and request.delay > self._lab.timing.hold:
            workload.count_fault()  # It may have taken a lease that was dated before the delay, as after a freeze.
        if request.is_fault_point:
            detail = f"the store returns {request.returned}" if request.returned else ""
            self.cluster.log(node.name, "request", request.label, detail, request.job)
            self._repeats[node, workload.phase, request.label] += 1
            if self._repeats[node, workload.phase, request.label] > MOST_OCCURRENCES:
                self._lab.periodic.add(request.label)

    async def _line_up(self, hold: Fault, node: Node, request: Request) -> None:
        """Keep the process that is to race a held worker waiting at its own first move."""
        workload, machine = self._workload, self._lab.machine
        if node.command == "cancel":
            await self.cluster.until(
                lambda: self._injector.cancel_may_go or len(workload.attempts) > hold.point.phase, START_LIMIT / 4
            )
        is_near = self.trial.standby > 1 and workload.jobs and workload.phase >= hold.point.phase
        if is_near and node.command == "worker" and request.label == hold.poll and not workload.running:
            began = machine.now()
            await self._rendezvous.meet(node, self._lab.timing.rendezvous)
            request.delay = machine.now() - began

    def on_call(self, node: Node, call: GateCall) -> Callable[[], None]:
        if call.job not in self._workload.jobs:
            call.answer("no such job", 404)
            self.cluster.spawn(self._refuse_call(node, call))
            return lambda: None
        lab = self._lab
        if not lab.proven and node.connected_at:
            lab.timing.warm_up = min(lab.machine.now() - node.connected_at, 5)
        if not any(each.connected_at for each in self.cluster.nodes):
            self.cluster.spawn(self._refuse_call(node, None))
        lab.proven = True
        if not self.first_requests.done():
            self.first_requests.set_result(self._traffic.copy())
        attempt = self._workload.start(node, call)
        self._rendezvous.release()
        self.cluster.spawn(self._attend(attempt))
        return lambda: self._workload.notice_death(attempt)

    async def _refuse_call(self, node: Node, call: GateCall | None) -> None:
        what = (
            f"called the gate for {call.job[:80]!r}, but the jobs are {', '.join(self._workload.jobs) or 'none'}"
            if call
            else "ran a job that never passed through the store. It must connect to $QUEUESPEC_STORE_URL"
        )
        raise self.cluster.blame(node.command, what, node.process)

    def on_exit(self, node: Node, code: int) -> None:
        if not self._lab.proven:
            raise self.cluster.blame("worker", f"exited with code {code} before it ran a job", node.process)

    async def _attend(self, attempt: Attempt) -> None:
        """Keep an attempt running for as long as the scenario and the faults need, and then end it."""
        cluster, workload, injector, timing = self.cluster, self._workload, self._injector, self._lab.timing
        scenario, is_first = self.trial.scenario, attempt is workload.attempts[0]
        await cluster.pause(timing.handler * scenario.jobs)
        if is_first and scenario.cancel == "running":
            injector.cancelling = cluster.spawn(workload.cancel(attempt.job))
        waits_for_hold = (fault := self._next_fault) and fault.kind == "hold" and fault.point.phase > workload.phase
        if (
            injector.cancelling
            and not waits_for_hold
            and (self._lab.deployment.renews_leases or scenario.cancel == "running")
        ):
            await cluster.until(injector.cancelling.done)
        if is_first and scenario.long:
            await cluster.start_worker()
            await self._until_ready()
            await cluster.until(
                lambda: not attempt.running or self._judge.is_broken(), timing.recovery + timing.margin / 3
            )
        if (fault := self._next_fault) and attempt.running and workload.phase >= fault.point.phase:
            if fault.point.place == "handler":
                await self._inject(fault, Site(attempt.worker, moment=f"while it runs {attempt.job}"))
                await cluster.pause(timing.handler)
            elif fault.point.during_handler:
                limit = timing.recovery if self._lab.deployment.renews_leases else timing.hold
                await cluster.until(lambda: fault is not self._next_fault, limit)
        await cluster.until(
            lambda: not attempt.running or not (injector.withholds_all or attempt.worker in injector.withheld)
        )
        workload.answer(attempt)
