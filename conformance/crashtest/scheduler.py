"""Running many trials at once. Starting processes takes a core, and waiting for a lease takes only memory."""

import asyncio
import heapq
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count

from .execution import Execution, Lab
from .outcome import Outcome
from .trial import Trial

MEMORY = 1850 * 2**20
"""For the trials' processes. The rest of 2 GiB is for this process, the store and the commands."""
_STORE_MEMORY = 6 * 2**20
_MOST_TRIALS = 80
_MOST_OWN_LOAD = 0.6
"""Beyond this share of a core, the proxies would start to delay requests."""
_TICK = 0.03


class Rank(IntEnum):
    """The order of trials: by how often their kind finds a failure."""

    REPLAY = 0
    """Replays, and a trial that is so likely to fail that it is replayed at once."""
    FIRST = 1
    LIKELY = 2
    USUAL = 3
    UNLIKELY = 4
    EXTRA = 5
    """These run only while there is time to spare."""


@dataclass(order=True)
class _Waiting:
    rank: Rank
    order: float
    number: int
    execution: Execution = field(compare=False)
    admitted: asyncio.Future[bool] = field(compare=False)


class Scheduler:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._numbers = lab, count()
        self._waiting: list[_Waiting] = []
        self._running: dict[Execution, Rank] = {}
        self._has_spare_time = True

    def drop_extras(self) -> None:
        self._has_spare_time = False

    async def run(self, execution: Execution, rank: Rank, order: float = 0) -> Outcome | None:
        """None if it is an extra, and there was no time for it."""
        waiting = _Waiting(rank, order, next(self._numbers), execution, asyncio.get_running_loop().create_future())
        heapq.heappush(self._waiting, waiting)
        try:
            return await execution.run() if await waiting.admitted else None
        finally:
            self._running.pop(execution, None)

    async def admit_trials(self) -> None:
        while True:
            while self._waiting:
                first = self._waiting[0]
                dropped = first.admitted.done() or (first.rank == Rank.EXTRA and not self._has_spare_time)
                if not (dropped or self._has_room(first.execution.trial, first.rank)):
                    break
                heapq.heappop(self._waiting)
                if not first.admitted.done():
                    first.admitted.set_result(not dropped)
                if not dropped:
                    self._running[first.execution] = first.rank
            await asyncio.sleep(_TICK)

    def _has_room(self, trial: Trial, rank: Rank) -> bool:
        """A replay has the CPU to itself: other trials only wait until its fault has struck."""
        machine, running = self._lab.machine, self._running
        if not running:
            return True
        replays = [each for each, its_rank in running.items() if its_rank == Rank.REPLAY]
        demand = sum(each.cpu_demand for each in running)
        if rank == Rank.REPLAY:
            share, has_cpu = 1.0, demand == sum(each.cpu_demand for each in replays) and demand < machine.cores
        else:
            share = 0.7 if rank == Rank.EXTRA else 0.9
            has_cpu = demand <= machine.cores and not any(each.at_risk_from_load for each in replays)
            has_cpu = has_cpu and machine.own_load < _MOST_OWN_LOAD and len(running) < _MOST_TRIALS
        return has_cpu and sum(map(self._memory, [trial, *(each.trial for each in running)])) <= share * MEMORY

    def _memory(self, trial: Trial) -> int:
        second = trial.scenario.long or any(fault.kind == "freeze" for fault in trial.faults)
        return _STORE_MEMORY + self._lab.worker_memory * max(trial.standby, 1 + second)
