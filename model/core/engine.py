"""Running the tables: how a call opens, what can happen next, and what a queue may and must say.

Any method may raise `Undecided`, when the answer depends on a choice that is open. `under_each_choice` deals with that.
"""

from bisect import insort
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ..features import observations, waits
from ..features.waits import STAGES, WAITS
from ..tables import ACTS, CALLS, CHANCES, STEPS
from .choices import Choices, Undecided
from .messages import Call, Hello
from .state import TOPIC, Open, Read, Setup, State, with_choices, with_worker
from .transitions import Subject, Transition

T = TypeVar("T")

Taken = tuple[tuple[Transition, str], ...]
"""Transitions taken together, each with the name of its job, if it has one."""


class Move(NamedTuple):
    state: State
    taken: Taken
    owed: bool = True
    """False if the queue may make this move, but is at rest without it."""


def initial(hello: Hello, reset: Call, choices: Choices) -> State:
    limit = reset.concurrency or 1
    queues = tuple(queue.name for queue in reset.queues) or ("default",)
    ranked = sorted(reset.queues, key=lambda queue: (queue.rank is None, queue.rank))
    sources = (*(tuple(queue.name for queue in ranked) or queues), TOPIC)
    setup = Setup(hello, limit, queues, sources, reset.strategy, reset.capacity)
    worker = State(setup, choices, "idle" if reset.auto_run else "initiated", limit)
    return replace(worker, peers=(worker,) * (reset.workers - 1))


def under_each_choice(state: State, question: Callable[[State], T]) -> list[tuple[State, T]]:
    """Ask of `state`, or, if the answer turns on open choices, of a copy of it for each of their values."""
    try:
        return [(state, question(state))]
    except Undecided as undecided:
        forks = (with_choices(state, choices) for choices in state.choices.forks(undecided.name))
        return [answer for fork in forks for answer in under_each_choice(fork, question)]


class Model:
    """The specification as a state machine. Give it other tables to see what a wrong transition would do."""

    def __init__(
        self,
        calls: Sequence[Transition] = CALLS,
        steps: Sequence[Transition] = STEPS,
        waits: Sequence[Transition] = WAITS,
    ):
        self.transitions = (*calls, *steps, *waits)
        self._transitions: dict[tuple[str, str], list[Transition]] = {}
        for transition in (*calls, *steps):
            self._transitions.setdefault((transition.trigger, transition.source), []).append(transition)
        self._waits = {(transition.trigger, transition.source): transition for transition in waits}

    def begin(self, state: State, call: Call, reads: Iterable[Read] = ()) -> Move:
        """Open a call. It takes effect in a later move. An `observe` is opened with the reads that it will report."""
        worker = state.peers[call.worker - 1] if call.worker else state
        taken: Taken = ()
        if call.op == "observe":
            opened = Open(call, (), unread=tuple(read for read in reads if not observations.agrees(worker, read)))
        elif call.op in ACTS:
            opened = Open(call, (call.op,))
            if worker.leeway:
                worker = replace(worker, leeway=0)
        else:
            opened = self._noticed(worker, Open(call, STAGES.get(call.op, (call.op,))))
            taken = ((self.wait_transition(worker, call.op, call), ""),)
        calls = list(worker.calls)
        insort(calls, opened, key=lambda each: each.call.id)
        worker = replace(worker, calls=tuple(calls))
        if call.op == "finish":  # Its effect shows only in a later step, so nothing is lost by having it now.
            worker, taken, _ = self._act(worker, opened, opened.stages)
        return Move(with_worker(state, call.worker, worker), taken)

    def moves(self, state: State, now: float = 0) -> list[Move]:
        """Every move that can be made out of sight: an open call takes effect, or something happens unprompted."""
        moves = self._own_moves(state, now)
        for index, peer in enumerate(state.peers, 1):
            moves += [move._replace(state=with_worker(state, index, move.state)) for move in self._own_moves(peer, now)]
        return moves

    def can_return(self, opened: Open) -> bool:
        """Whether an open call may return now. If so, `opened.transition` has its errors."""
        return (not opened.stages and not opened.unread) or (opened.held and len(opened.stages) == 1)

    def holds(self, worker: State, opened: Open) -> Transition | None:
        """The transition whose condition is true now, if the call is in a wait that could end."""
        if not opened.stages or opened.stages[0] in ACTS or opened.abandoned:
            return None
        transition = self.wait_transition(worker, opened.stages[0], opened.call)
        return transition if transition.when and transition.when(worker, opened.call) else None

    def wait_transition(self, worker: State, op: str, call: Call) -> Transition:
        return self._waits[op, waits.looks_at(worker, op, call)]

    def _own_moves(self, worker: State, now: float) -> list[Move]:
        moves: list[Move] = []
        for opened in worker.calls:
            if not opened.stages or opened.abandoned:
                continue
            if opened.stages[0] in ACTS:
                moves.append(self._act(worker, opened, opened.stages))
            elif opened.held and len(opened.stages) > 1:
                move = self._act(worker, opened, opened.stages[1:])
                moves.append(move._replace(owed=self.holds(worker, opened) is not None))
        for chances in CHANCES:
            for trigger, source, subject in chances(worker, now):
                if transition := self._transition(worker, trigger, source, subject):
                    after, taken = self._take(worker, transition, subject)
                    moves.append(
                        Move(self._noticing(after), taken, transition.owed is None or transition.owed(worker, subject))
                    )
        return moves

    def _transition(self, worker: State, trigger: str, source: str, subject: Subject) -> Transition | None:
        for transition in self._transitions.get((trigger, source), ()):
            if transition.when and not transition.when(worker, subject):
                continue
            if not transition.choices or all(
                worker.choices[name] == value for name, value in transition.choices.items()
            ):
                return transition
        return None

    def _take(self, worker: State, transition: Transition, subject: Subject) -> tuple[State, Taken]:
        taken: Taken = ((transition, getattr(subject, "name", "")),)
        if transition.effect:
            worker = transition.effect(worker, subject, transition.target)
        if transition.trigger == "take" and (wakes := self._transition(worker, "job taken", worker.status, None)):
            worker, also = self._take(worker, wakes, None)
            taken += also
        return worker, taken

    def _act(self, worker: State, opened: Open, stages: tuple[str, ...]) -> Move:
        """Carry out the first of `stages` for an open call."""
        op, taken = stages[0], list[tuple[Transition, str]]()
        for source, subject in ACTS[op](worker, opened.call):
            transition = self._transition(worker, op, source, subject)
            if transition is None:
                raise LookupError(f"the tables have no transition for {op} from {source}")
            worker, more = self._take(worker, transition, subject)
            taken += more
        answer = taken[0][0]
        after = Open(opened.call, stages[1:] if answer.effect else (), transition=answer)
        calls = tuple(after if each.call is opened.call else each for each in worker.calls)
        return Move(self._noticing(replace(worker, calls=calls)), tuple(taken))

    def _noticing(self, worker: State) -> State:
        """Let the open calls see a new state. Seeing more never rules anything out, so they miss nothing."""
        calls = worker.calls
        for at, opened in enumerate(worker.calls):
            if (seen := self._noticed(worker, opened)) is not opened:
                calls = (*calls[:at], seen, *calls[at + 1 :])
        if worker.peers:
            worker = replace(worker, peers=tuple(map(self._noticing, worker.peers)))
        return worker if calls is worker.calls else replace(worker, calls=calls)

    def _noticed(self, worker: State, opened: Open) -> Open:
        if opened.unread:
            return replace(
                opened, unread=tuple(read for read in opened.unread if not observations.agrees(worker, read))
            )
        if opened.stages and not opened.held and self.holds(worker, opened):
            return replace(opened, held=True)
        return opened


MODEL = Model()
