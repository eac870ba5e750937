"""Writing a program by playing it on the model, which turns a scenario's roles into jobs and times."""

from msgspec.structs import replace

from ...model import MODEL, STAGES, Call, Choices, Hello, Job, Reaction, Transition, initial, react
from ...model.core.messages import LONGEST_REAL_WAIT
from ...model.core.state import TOPIC, find, jobs, nodes
from ...model.features.topics import worker_of
from ..oracle.undefined_calls import is_undefined
from ..protocol.programs import DRAIN, Step, Times, fit
from . import scenarios

MOST_WATCHED_JOBS = 2
_STAND_INS = {"pause": "pause_and_wait", "stop": "stop_and_wait"}


def fitted(call: Call, hello: Hello) -> Call | None:
    """The call as this target can take it. One that lacks `pause` may still be paused by a call that also waits."""
    return fit(call, hello) or (fit(replace(call, op=_STAND_INS[call.op]), hello) if call.op in _STAND_INS else None)


class ProgramBuilder:
    def __init__(self, hello: Hello, choices: Choices, reset: Call) -> None:
        self._hello, self._times = hello, Times.of(hello)
        self.state = initial(hello, reset, choices)
        self.program: list[Step] = [(reset,)]
        self._calls = 0
        self._newest = ""
        self._longest_timer = 0.0
        self._held: dict[str, None] = {}
        """The jobs whose last attempt has had no finish, timed out or not."""

    def cast(self, call: Call, most_jobs: int | None = None) -> Call | None:
        cast = self._cast(call, most_jobs)
        return None if cast and self._hello.undefined and is_undefined(self.state, cast, ()) else cast

    def _cast(self, call: Call, most_jobs: int | None) -> Call | None:
        """The call with its role filled in, or None if nothing can play it now. Only a script has no `most_jobs`."""
        state = self.state
        if call.op in STAGES and most_jobs is not None and not self._can_stage_another():
            return None
        if call.op == "start" and any(each.call.op == "start" for each in state.calls):
            return None  # Starts that wait for a stop would pile up without end.
        if call.worker > len(state.peers):
            return None
        if call.op in ("subscribe", "unsubscribe"):
            return None if nodes(state)[call.worker].worker.subscribed == (call.op == "subscribe") else call
        if call.op == "advance" and call.job:
            return self._advance(almost=call.job == scenarios.ALMOST_DUE)
        if call.job == scenarios.NEW:
            alive = sum(
                len(each.store.pending) + len(each.worker.slots) + len(each.store.stored) for each in nodes(state)
            )
            alive += sum(each.call.op == "add" for each in state.calls)
            return replace(call, job=f"{self._calls:03}") if most_jobs is None or alive < most_jobs else None
        if call.job:
            name = self._playing(call.job)
            if call.op == "finish" and call.job == scenarios.NEWEST and name not in self._held:
                return None
            return replace(call, job=name) if name else None
        return call

    def play(self, call: Call) -> tuple[Transition, ...]:
        """Make a call the next step, or the end of a chain, and give the transitions that it took."""
        self.program.append((*self.program.pop(), call) if self.program[-1][-1].chained else (call,))
        transitions = self._react(call)
        if call.op == "add" and not transitions[0].errors:
            self._newest = call.job
        self._longest_timer = max(self._longest_timer, call.delay, call.retention, call.timeout)
        if any(transition.target == "retry" for transition in transitions):
            self._longest_timer = max(self._longest_timer, self._times.back_off)
        return transitions

    def foresee(self, call: Call) -> Reaction:
        """What `play` would bring about."""
        return react(self.state, replace(call, id=self._calls + 1, worker=worker_of(call.job) or call.worker))

    def waits(self, ops: tuple[str, ...]) -> list[tuple[Call, Transition, bool]]:
        """Each of these waits that is served, with its transition now and whether one like it is already blocked."""
        state = self.state
        blocked = {(each.call.op, each.call.job) for each in state.calls}
        watched = [job.name for job in jobs(state) if job.queue != TOPIC][-MOST_WATCHED_JOBS:]
        watched = watched or [self._newest] * bool(self._newest)
        calls = [
            Call(op, job=job) for op in ops if op in self._hello.ops for job in (watched if op == "wait_job" else [""])
        ]
        return [(call, MODEL.wait_transition(state, call.op, call), (call.op, call.job) in blocked) for call in calls]

    def block(self, call: Call) -> None:
        """Make a wait that will block, on the model alone."""
        self._calls += 1
        self.state = MODEL.begin(self.state, replace(call, id=self._calls)).state

    def wind_up(self) -> list[Step]:
        """End the program by running everything that is left, and then more, so that hidden damage shows."""
        if self.state.worker.slots and self.state.worker.status in ("pausing", "stopping"):
            self._drain()
        for index, node in enumerate(nodes(self.state)):
            ops = {"paused": ("resume",), "stopped": ("start", "restart"), "initiated": ("start",)}.get(
                node.worker.status, ()
            )
            if op := next((op for op in ops if op in self._hello.ops), None):
                self.play(Call(op, worker=index))
        for _ in range(4):
            if (advance := self._advance(almost=False)) is None:
                break
            self.play(advance)
        if self._longest_timer and not any(
            job.timer for job in self.state.store.stored
        ):  # For timers that should be gone.
            self.play(self._times.past(self._longest_timer))
        wanted = min(self.state.worker.limit, 4) + 1 - len(self.state.worker.slots) - len(self.state.store.pending)
        for _ in range(max(1, wanted)):
            self.play(Call("add", job=f"{self._calls:03}", priority=5 if self.program[0][0].priority else 0))
        return [*self.program, DRAIN]

    def _can_stage_another(self) -> bool:
        """One call of several stages is open at a time, besides one that stands in for a plain call."""
        staged = [each.call.op for each in self.state.calls if each.call.op in STAGES]
        standing_in = [stand_in for op, stand_in in _STAND_INS.items() if op not in self._hello.ops]
        return not staged or (len(staged) == 1 and staged[0] in standing_in)

    def _drain(self) -> None:
        for slot in self.state.worker.slots:
            self.play(Call("finish", job=slot.name, outcome="ok"))
        self.program.append(DRAIN)  # Slots that take batches may be running other jobs than these.

    def _react(self, call: Call) -> tuple[Transition, ...]:
        self.state, taken, started, _ = self.foresee(call)
        self._calls += 1
        if call.op == "crash":
            self._held.clear()
        elif call.op == "finish":
            self._held.pop(call.job, None)
        self._held |= dict.fromkeys(started)
        return tuple(transition for transition, _ in taken)

    def _playing(self, role: str) -> str:
        if role == scenarios.NEWEST:
            return self._newest
        if role == scenarios.TIMED_OUT:
            return next((name for name in reversed(self._held) if find(self.state, name).state != "active"), "")
        end, _, place = role.partition(" ")
        candidates: list[Job]
        match place:
            case "running":
                candidates = [slot.job for each in nodes(self.state) for slot in each.worker.slots if slot.job]
            case "pending":
                candidates = [job for job in self.state.store.pending if job.state == "pending" and job.queue != TOPIC]
            case _:
                candidates = list(self.state.store.stored)
        return candidates[0 if end == "first" else -1].name if candidates else ""

    def _advance(self, almost: bool) -> Call | None:
        times = self._times
        timers = [job.timer for job in jobs(self.state) if job.timer and job.timer.left > -times.slack]
        lefts = [timer.left - timer.early * almost for timer in timers]
        if times.margin is None:
            lefts = [left for left in lefts if left <= max(2 * times.delay, times.back_off, LONGEST_REAL_WAIT)]
        if not lefts:
            return None
        if not almost:
            return times.past(max(min(lefts), 0))
        if times.margin is None or min(lefts) < 2 * times.margin:
            return None
        return Call("advance", seconds=int(min(lefts) - times.margin))
