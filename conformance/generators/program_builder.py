"""Writing a program while running it on the model, which says what is running, what is due and what can be called."""

from collections.abc import Iterator
from copy import copy
from typing import Literal, get_args

from msgspec.structs import replace

from ...model import (
    MODEL,
    OPS,
    OPS_MAKING_A_JOB,
    OPS_ON_A_JOB,
    PASSIVE_OPS,
    STAGES,
    Call,
    Choices,
    Job,
    Reaction,
    Transition,
    initial,
    ops_that,
    react,
)
from ...model.core.messages import LONGEST_REAL_WAIT, Outcome
from ...model.core.state import WORKING, find, jobs, nodes, running
from ...model.features.recovery import orphans
from ...model.features.topics import worker_of
from ..oracle.undefined_calls import is_undefined
from ..protocol.programs import DRAIN, EVERY, Step, calls_in, fit, is_drain, nth
from ..runner.call_resolver import MOST_BLOCKED_ALIKE, MOST_BLOCKED_CALLS, may_crash
from .alphabet import Alphabet, options_of

Distance = Literal["past", "almost", "halfway"]
"""How far `advance` goes towards the next timer."""
Ending = Literal["ok", "error", "timeout"]
"""How a drain ends the attempts. One that cannot time out fails."""
ENDINGS: tuple[Ending, ...] = get_args(Ending)

MOST_STAGED_CALLS = 2
MOST_TIMERS = 4
RECENT_JOBS = 6
ROUNDS_IN_A_DRAIN = 8
_KILLING_OPS = ops_that("kills_handlers")
_RESTARTS = (Call("resume"), Call("start"), Call("restart"))


class ProgramBuilder:
    def __init__(self, alphabet: Alphabet, choices: Choices, reset: Call) -> None:
        """Every choice must be fixed. Where the queue may do either of two things, the program expects one."""
        self.alphabet, self.reset = alphabet, fit(reset, alphabet.hello) or reset
        self.state = initial(alphabet.hello, self.reset, choices.narrowed({"prefetch": "off"}))
        self.program: list[Step] = [(self.reset,)]
        self.length = 1
        """In calls, counting those of a drain."""
        self.last = self.reset
        self.started_at = 0
        """The length of the program when a job last started."""
        self.added: dict[str, Call] = {}
        """The `add` of each job that was accepted."""
        self.held: dict[str, None] = {}
        """The jobs whose last attempt has had no finish, timed out or not."""
        self.taken: dict[Transition, int] = {}
        """Each transition so far, with the length in steps of the program that first took it."""
        self.is_in_doubt = False
        """Whether a sound queue may have started other jobs than the model has, since it last worked off all."""
        self._may_batch = choices["prefetch"] == "on"
        self._called: set[str] = set()
        self._longest_timer = 0.0

    def fork(self) -> ProgramBuilder:
        twin = copy(self)
        vars(twin).update({name: copy(each) for name, each in vars(self).items() if type(each) in (list, dict, set)})
        return twin

    def recent_jobs(self) -> list[Job]:
        """The newest jobs that exist, and the newest that is gone."""
        existing = {job.name: job for job in jobs(self.state)}
        gone = next((name for name in reversed(self.added) if name not in existing), None)
        recent = [existing[name] for name in self.added if name in existing][-RECENT_JOBS:]
        return [*recent, find(self.state, gone)] if gone else recent

    def candidates(self, calls: list[Call]) -> Iterator[Call]:
        """Each way to make one of these calls now: on each job, worker and queue."""
        names = [job.name for job in self.recent_jobs()]
        has_variants = self.reset.workers > 1 or self.reset.queues
        for call in calls:
            if call.op == "finish":
                yield from (replace(call, job=name) for name in self.held)
            elif call.op in OPS_ON_A_JOB:
                yield from filter(self._is_allowed, (replace(call, job=name) for name in names))
            elif call.op == "advance":
                yield from filter(None, [self.advance()])
            else:
                yield from filter(
                    self._is_allowed, self.alphabet.variants(call, self.reset) if has_variants else [call]
                )

    def resolve(self, call: Call) -> Call | None:
        """The call as the driver would make it now, with a plain label, or None if it would be skipped."""
        fitted = fit(call, self.alphabet.hello)
        if not fitted or fitted.worker >= self.reset.workers:
            return None
        call = fitted
        if call.queue and all(queue.name != call.queue for queue in self.reset.queues):
            call = replace(call, queue=None)
        if call.op in OPS_MAKING_A_JOB:
            if call.job in self.added:
                return None
            priority = call.priority or 2 if self.reset.priority and call.op == "add" else 0
            call = replace(call, job=call.job or f"{self.length:03}", priority=priority)
        elif call.op == "finish" or call.op in OPS_ON_A_JOB:
            names = self.held if call.op == "finish" else self.added
            if call.job.startswith("#") and names:
                call = replace(call, job=list(names)[int(call.job[1:]) % len(names)])
            elif call.job not in names:
                return None
        elif call.op == "advance" and not call.seconds:
            return self.advance()
        return call if self._is_allowed(call) else None

    def simulate(self, call: Call) -> Reaction:
        """What a call with a plain label would bring about."""
        return react(self.state, replace(call, id=self.length, worker=worker_of(call.job) or call.worker))

    def append(self, call: Call) -> Reaction | None:
        """Make a call the next step, if it can be made. It joins the last step in a chain, or if both only wait."""
        if call.job == EVERY:
            return self.finish_all(call.outcome or "ok")
        resolved = self.resolve(call)
        if not resolved:
            return None
        joins = self.last.chained or all(each.op in PASSIVE_OPS for each in (call, *self.program[-1]))
        self.program.append((*self.program.pop(), resolved) if joins else (resolved,))
        return self._run(resolved)

    def waits_to_block(self) -> list[Call]:
        """The waits that would block now, and are not blocked yet. Only two wait for a job: those with most options."""
        blocked = {(each.call.op, each.call.job, each.call.worker) for each in self.state.calls}

        def would_block(call: Call) -> bool:
            condition = MODEL.wait_transition(self.state, call.op, call).when
            return not (condition and condition(self.state, call))

        calls = (call for call in self.candidates(self.alphabet.waits) if not call.worker)
        new = [call for call in calls if (call.op, call.job, call.worker) not in blocked and would_block(call)]
        on_jobs = sorted((call for call in new if call.job), key=lambda call: len(options_of(self.added[call.job])))
        return [*(call for call in new if not call.job), *on_jobs[::-1][:2]]

    def advance(self, distance: Distance = "past") -> Call | None:
        """A move of the clock towards the next timer, if there is one. A real clock cannot stop short of it."""
        times = self.alphabet.times
        timers = [job.timer for job in jobs(self.state) if job.timer and job.timer.left > -times.slack]
        left = min((timer.left - timer.early * (distance != "past") for timer in timers), default=None)
        if left is None or (times.margin is None and left > max(3 * times.delay, LONGEST_REAL_WAIT)):
            return None
        if distance == "past":
            return times.past(max(left, 0.001))
        if times.margin is None or left < 2 * times.margin:
            return None
        return Call("advance", seconds=int(left / 2 if distance == "halfway" else left - times.margin))

    def cross_next_timer(self) -> None:
        """Stop just short of it, and then go past."""
        for distance in ("almost", "past"):
            if call := self.advance(distance):
                self.append(call)

    def tick(self) -> None:
        self.append(Call("advance", seconds=self.alphabet.times.tick))

    def probe_key(self, job: Job) -> None:
        """Add a job with the same key, if that must be refused."""
        twin = self.resolve(replace(self.alphabet.full_job, key=job.key))
        if twin and twin.key and any(error for _, error in self.simulate(twin).returned):
            self.append(twin)

    def finish_all(self, outcome: Outcome = "ok") -> None:
        """One job after another, until no handler is held. The driver goes by the jobs that really run."""
        drain, finishes = Call("finish", job=EVERY, outcome=outcome), list[Call]()
        if self.held or self.is_in_doubt:
            self.program.append((drain,))
        while self.held:
            finishes.append(replace(drain, job=next(iter(self.held))))
            self._run(finishes[-1])
        if not self.is_in_doubt:
            self.program[-1] += tuple(finishes)
        self.is_in_doubt &= bool(self.state.store.pending) or self.state.worker.status not in WORKING

    def drain(self, ending: Ending = "ok", careful: bool = False) -> None:
        """Run every job to its end. A `careful` drain also stops the clock just short of each timer."""
        for number in range(ROUNDS_IN_A_DRAIN):
            times_out = ending == "timeout" and number < 3 and any(job.timer for job in running(self.state))
            if not (times_out and self.advance()):
                self.finish_all("ok" if ending == "ok" else "error")
                self.restart()
                self.finish_all("ok" if ending == "ok" else "error")
            if not self.advance():
                return
            if careful:
                self.cross_next_timer()
            else:
                self.append(Call("advance"))

    @property
    def has_room_for_timers(self) -> bool:
        """Timers that fall due together may fire in any order, and the oracle must follow each."""
        return sum(bool(job.timer) for job in jobs(self.state)) < MOST_TIMERS

    @property
    def takes_jobs(self) -> bool:
        """Whether a new job would start at once, as in a new instance."""
        add = self.resolve(Call("add"))
        return bool(add and self.simulate(add).started)

    def end(self, ending: Ending = "ok", careful: bool = False) -> list[Step]:
        """The whole program. It ends by draining the queue and filling it again, so that hidden damage shows."""
        keyed = [Call("add", key=key) for key in dict.fromkeys(call.key for call in calls_in(self.program)) if key]
        for call in keyed[-3:]:
            if any(job.key == call.key for job in jobs(self.state)):
                self.append(call)
        if self.state.worker.status not in WORKING:  # A job must be taken in a halt too, and outlast it.
            free = [call for call in keyed[-1:] if all(job.key != call.key for job in jobs(self.state))]
            for call in free or [Call("add")] * (not self.state.store.pending):
                self.append(call)
        self.drain(ending, careful)
        if self._longest_timer and self.alphabet.times.margin is not None:  # For timers that should be gone.
            self.append(self.alphabet.times.past(self._longest_timer))
        places = min(self.state.worker.limit, 4) + (self.reset.capacity or 0)
        free = [call for call in keyed[-3:] if all(job.key != call.key for job in jobs(self.state))]
        for call in [*free, *[Call("add")] * (places + 1 - len(free))]:
            accepted = len(self.added)
            self.append(call)
            if len(self.added) == accepted and not call.key:
                break
        self.finish_all()
        return self.program if is_drain(self.program[-1]) else [*self.program, DRAIN]

    def restart(self) -> None:
        """Get each halted worker going again, if a call can."""
        for worker in range(self.reset.workers):
            for call in (*_RESTARTS, _RESTARTS[0]):
                status = nodes(self.state)[worker].worker.status
                if status in WORKING:
                    break
                resolved = self.resolve(replace(call, worker=worker))
                if resolved and nodes(self.simulate(resolved).state)[worker].worker.status != status:
                    self.append(resolved)

    def _is_allowed(self, call: Call) -> bool:
        state, op = self.state, call.op
        if op in _KILLING_OPS:
            # Its effect on anything but one started worker with one queue is nowhere promised. A crashed job may come
            # back at any moment, so those of one crash are seen back before the next.
            open_calls = (each.call for each in state.calls)
            is_plain = self.reset.auto_run and not self.reset.queues and self.reset.workers == 1
            return is_plain and may_crash(self.alphabet.hello, self._called, open_calls) and not orphans(state)
        if op in ("subscribe", "unsubscribe") and nodes(state)[call.worker].worker.subscribed == (op == "subscribe"):
            return False
        if state.calls:
            if op in STAGES and sum(each.call.op in STAGES for each in state.calls) >= MOST_STAGED_CALLS:
                return False
            if op in PASSIVE_OPS:
                if len(state.calls) >= MOST_BLOCKED_CALLS:
                    return False
            elif sum(each.call.op == op for each in state.calls) >= (
                MOST_BLOCKED_ALIKE if op in OPS_MAKING_A_JOB or op in STAGES else 1
            ):
                return False
        return not (self.alphabet.hello.undefined and is_undefined(state, call, self._called))

    def _could_go_otherwise(self, call: Call, reaction: Reaction) -> bool:
        """Slots may take batches, a chain's second call may overtake a start, and timers that end together race."""
        if self._may_batch and len(reaction.state.worker.slots) > 1 and reaction.state.store.pending:
            return True
        if self.last.chained:
            return call.op not in PASSIVE_OPS and (bool(reaction.started) or self.started_at == self.length)
        unprompted = (each for each, _ in reaction.taken if each.target == "pending" and each.trigger not in OPS)
        return call.op == "advance" and len([*unprompted]) > 1

    def _run(self, call: Call) -> Reaction:
        reaction = self.simulate(call)
        self.is_in_doubt |= self._could_go_otherwise(call, reaction)
        self.state, self.last = reaction.state, call
        self.length += 1
        self.started_at = self.length if reaction.started else self.started_at
        self._called.add(call.op)
        if call.op in _KILLING_OPS:
            self.held.clear()
        elif call.op == "finish":
            del self.held[call.job]
        self.held |= dict.fromkeys(reaction.started)
        self.added |= {each.job: each for each, error in reaction.returned if each.op == "add" and not error}
        for transition, _ in reaction.taken:
            self.taken.setdefault(transition, len(self.program))
        if call.op != "advance":
            lefts = (job.timer.left for job in jobs(self.state) if job.timer)
            self._longest_timer = max(self._longest_timer, max(lefts, default=0))
        return reaction


NEWEST, OLDEST = nth(-1), nth(0)
