"""The jobs of one trial: adding them, running their attempts at the gate, and keeping the record of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...model.delivery import WAITING_STATES, JobRecord
from .cluster import Cluster, Node
from .gate import Answer, GateCall
from .trial import DELAY, JOBS, Scenario

STATES = WAITING_STATES | {"archived", "completed", "deleted"}


@dataclass(eq=False)
class Attempt:
    job: str
    index: int
    worker: Node
    call: GateCall
    running: bool = True


class Workload:
    def __init__(self, cluster: Cluster, scenario: Scenario) -> None:
        self._cluster, self._scenario = cluster, scenario
        self.jobs: dict[str, JobRecord] = {}
        self.attempts: list[Attempt] = []
        self.phase = 0
        self.progress_at = cluster.machine.now()
        """When a job was last added, or an attempt last began or ended."""
        self.first_added_at = self.progress_at
        self.longest_gap = 0.0
        """The longest that a job waited for its retry, or for the end of its delay."""

    @property
    def running(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.running]

    def running_on(self, worker: Node) -> list[Attempt]:
        return [attempt for attempt in self.running if attempt.worker is worker]

    async def enqueue(self, job: str, may_fail: Callable[[], bool] = lambda: False) -> None:
        deployment = self._cluster.deployment
        self.jobs[job] = JobRecord(deployment.retries, deployment.guarantee)
        delayed = self._scenario.delayed and job == JOBS[0]
        command = "enqueue_delayed" if delayed else "enqueue"
        self._cluster.log("enqueue", "command", job, f"with a delay of {DELAY} s" if delayed else "", job)
        code, process = await self._cluster.run(command, job=job, seconds=str(DELAY))
        if code != 0 and not may_fail():
            raise self._cluster.failure_of(command, code, process)
        if len(self.jobs) == 1 and not self.attempts:
            self.first_added_at = self._cluster.machine.now()
        if may_fail():
            self._cluster.log("enqueue", "command", "fails" if code != 0 else "exits 0", job=job)
        self.jobs[job] = replace(self.jobs[job], accepted=code == 0)
        self._progress()

    async def cancel(self, job: str) -> None:
        code, _ = await self._cluster.run("cancel", job=job)
        self._cluster.log("cancel", "command", job, "exits 0" if code == 0 else "fails", job)
        self.jobs[job] = replace(self.jobs[job], cancel_tried=True, cancelled=code == 0)
        self._progress()

    async def read_state(self, job: str, *, must_work: bool = False) -> None:
        """A state command that fails for a lost job has given no reading, and that is all."""
        if "state" not in self._cluster.deployment.commands:
            return
        attempts = self.jobs[job].attempts
        code, process = await self._cluster.run("state", job=job)
        word = process.output().rpartition("\n")[2].strip().lower()
        if code == 0 and word in STATES:
            if self.jobs[job].attempts == attempts and self.jobs[job].reading != word:
                self._cluster.log("state", "command", job, word, job)
                self.jobs[job] = replace(self.jobs[job], reading=word)
        elif code == 0 and (word or must_work):
            raise self._cluster.blame(
                "state", f"printed {word[:80]!r}, not one of {', '.join(sorted(STATES))}", process
            )
        elif must_work:
            raise self._cluster.failure_of("state", code, process)

    def count_fault(self) -> None:
        self.jobs = {name: job.fault() for name, job in self.jobs.items()}

    def start(self, worker: Node, call: GateCall) -> Attempt:
        record = self.jobs[call.job]
        if record.attempts[-1:] == ("failed",) or (self._scenario.delayed and not self.attempts):
            self.longest_gap = max(self.longest_gap, self._cluster.machine.now() - self.progress_at)
        attempt = Attempt(call.job, len(record.attempts), worker, call)
        self.attempts.append(attempt)
        self.jobs[call.job] = record.start()
        self._cluster.log(worker.name, "attempt", f"runs {call.job}", f"attempt {attempt.index + 1}", call.job)
        self._progress()
        return attempt

    def answer(self, attempt: Attempt, answer: Answer | None = None) -> None:
        """End an attempt, by default as the scenario says."""
        if attempt.running:
            due = self._scenario.failures if attempt.job == JOBS[0] else 0
            answer = answer or ("error" if due is None or self.jobs[attempt.job].failures < due else "ok")
            self._end(attempt, answer, "succeeds" if answer == "ok" else "fails")
            self.phase += 1
            attempt.call.answer(answer)

    def notice_death(self, attempt: Attempt) -> None:
        if attempt.running:
            self._end(attempt, None, "is interrupted")

    def _end(self, attempt: Attempt, answer: Answer | None, words: str) -> None:
        attempt.running = False
        self.jobs[attempt.job] = self.jobs[attempt.job].end(attempt.index, answer or "die")
        detail = f"attempt {attempt.index + 1} {words}"
        self._cluster.log(attempt.worker.name, "answer", f"ends {attempt.job}", detail, attempt.job)
        self._progress()

    def _progress(self) -> None:
        self.progress_at = self._cluster.machine.now()
