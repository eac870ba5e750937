"""Running the tables: how a call opens, and what can happen next. The engine names no operation.

Any method may raise `Undecided`, when the answer depends on a choice that is open. `under_each_choice` deals with that.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from .core.choices import Choices, Undecided
from .core.messages import Call, Hello
from .core.operations import Now
from .core.state import TOPIC, OpenCall, Setup, State, Worker, with_choices, with_node
from .core.transitions import Subject, Transition
from .features.waits import WAITS
from .tables import ACTING_OPS, BLOCKING_OPS, CALLS, ENABLED, FIRST_STAGES, STEPS, TARGETS, ops_that

Taken = tuple[tuple[Transition, str], ...]
"""Transitions taken together, each with the name of its job, if it has one."""

_IMMEDIATE_OPS = ops_that("immediate")
_BY_ID = attrgetter("call.id")
_NO_TIME = Now()


class Move(Struct, frozen=True):
    state: State
    taken: Taken
    required: bool = True
    """False if the queue may make this move, but is at rest without it."""


def initial(hello: Hello, reset: Call, choices: Choices) -> State:
    limit = reset.concurrency or 1
    queues = tuple(queue.name for queue in reset.queues) or ("default",)
    ranked = sorted(reset.queues, key=lambda queue: (queue.rank is None, queue.rank))
    sources = (*(tuple(queue.name for queue in ranked) or queues), TOPIC)
    setup = Setup(hello, limit, queues, sources, reset.strategy, reset.capacity)
    node = State(setup, choices, Worker("idle" if reset.auto_run else "initiated", limit))
    return replace(node, peers=(node,) * (reset.workers - 1))


def under_each_choice[T](state: State, question: Callable[[State], T]) -> list[tuple[State, T]]:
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
        for each in sorted((*calls, *steps), key=lambda each: not each.when):
            self._transitions.setdefault((each.trigger, each.source), []).append(each)
        self._possible: dict[tuple[Choices, str, str], list[tuple[Transition, str | None]]] = {}
        self._waits = {(each.trigger, each.source): each for each in waits}

    def begin(self, state: State, call: Call) -> Move:
        """Open a call. Unless it is immediate, it takes effect in a later move."""
        node = state.peers[call.worker - 1] if call.worker else state
        opened, taken = OpenCall(call, FIRST_STAGES[call.op]), ()
        if call.op in BLOCKING_OPS:
            opened = replace(opened, held=bool(self.holds(node, opened)))
            taken = ((self.wait_transition(node, call.op, call), ""),)
        calls = (*node.calls, opened)
        is_sorted = len(calls) == 1 or calls[-2].call.id <= call.id
        node = replace(node, calls=calls if is_sorted else tuple(sorted(calls, key=_BY_ID)))
        if call.op in _IMMEDIATE_OPS:
            move = self._act(node, opened.call, opened.stages)
            node, taken = move.state, move.taken
        return Move(with_node(state, call.worker, node), taken)

    def perform(self, state: State, call: Call) -> Move:
        """Let a call of one stage take effect, whether it is open or not."""
        move = self._act(state.peers[call.worker - 1] if call.worker else state, call, (call.op,))
        return replace(move, state=with_node(state, call.worker, move.state)) if call.worker else move

    def moves(self, state: State, now: Now = _NO_TIME) -> list[Move]:
        """Every move that can be made out of sight: an open call takes effect, or something happens unprompted."""
        moves = self._own_moves(state, now)
        for index, peer in enumerate(state.peers, 1):
            moves += [replace(move, state=with_node(state, index, move.state)) for move in self._own_moves(peer, now)]
        return moves

    def can_return(self, opened: OpenCall) -> bool:
        """Whether an open call may return now."""
        return not opened.stages or (opened.held and len(opened.stages) == 1)

    def holds(self, node: State, opened: OpenCall) -> Transition | None:
        """The transition whose condition is true now, if the call is in a wait that could end."""
        if not opened.stages or (op := opened.stages[0]) in ACTING_OPS or opened.abandoned:
            return None
        transition = self._waits[op, TARGETS[op](node, opened.call)[0][0]]
        return transition if transition.when and transition.when(node, opened.call) else None

    def wait_transition(self, node: State, op: str, call: Call) -> Transition:
        return self._waits[op, TARGETS[op](node, call)[0][0]]

    def _own_moves(self, node: State, now: Now) -> list[Move]:
        moves: list[Move] = []
        for opened in node.calls:
            if not opened.stages or opened.abandoned:
                continue
            if opened.stages[0] in ACTING_OPS:
                move = self._act(node, opened.call, opened.stages)
                answer = move.taken[0][0]
                if not (opened.transition and opened.transition.blocks):
                    moves.append(move)
                elif answer is not opened.transition:
                    moves.append(
                        replace(move, required=not answer.required or bool(answer.required(node, opened.call)))
                    )
            elif opened.held and len(opened.stages) > 1:
                move = self._act(node, opened.call, opened.stages[1:])
                moves.append(replace(move, required=self.holds(node, opened) is not None))
        for enabled in ENABLED:
            for trigger, source, subject in enabled(node, now):
                if transition := self._transition(node, trigger, source, subject):
                    after, taken = self._take(node, transition, subject)
                    required = not transition.required or bool(transition.required(node, subject))
                    moves.append(Move(self._noticing(after), taken, required))
        return moves

    def _transition(self, node: State, trigger: str, source: str, subject: Subject) -> Transition | None:
        key = node.choices, trigger, source
        if (possible := self._possible.get(key)) is None:
            possible = self._possible[key] = self._under(*key)
        for each, undecided in possible:
            if not each.when or each.when(node, subject):
                if undecided:
                    raise Undecided(undecided)
                return each
        return None

    def _under(self, choices: Choices, trigger: str, source: str) -> list[tuple[Transition, str | None]]:
        """The transitions that these choices allow, each with a choice that must be fixed before it is taken."""
        possible: list[tuple[Transition, str | None]] = []
        for each in self._transitions.get((trigger, source), ()):
            try:
                if all(choices[name] == value for name, value in each.choices.items()):
                    possible.append((each, None))
            except Undecided as undecided:
                possible += [(each, undecided.name)] * choices.allow(each.choices)
        return possible

    def _take(self, node: State, transition: Transition, subject: Subject) -> tuple[State, Taken]:
        taken: Taken = ((transition, getattr(subject, "name", "")),)
        if transition.effect:
            node = transition.effect(node, subject, transition.target)
        if transition.then and (follower := self._transition(node, transition.then, node.worker.status, None)):
            node, also = self._take(node, follower, None)
            taken += also
        return node, taken

    def _act(self, node: State, call: Call, stages: tuple[str, ...]) -> Move:
        """Carry out the first of `stages` for a call."""
        op = stages[0]
        taken: list[tuple[Transition, str]] = []
        for source, subject in TARGETS[op](node, call):
            transition = self._transition(node, op, source, subject)
            if transition is None:
                raise LookupError(f"the tables have no transition for {op} from {source}")
            node, more = self._take(node, transition, subject)
            taken += more
        answer = taken[0][0]
        goes_on = answer.effect and not answer.ends_call
        left = stages if answer.blocks else stages[1:] if goes_on else ()
        calls = node.calls
        for at, each in enumerate(calls):
            if each.call is call:
                opened = OpenCall(call, left, False, answer, False, each.waited * answer.blocks)
                calls = (*calls[:at], opened, *calls[at + 1 :])
        return Move(self._noticing(replace(node, calls=calls)), tuple(taken))

    def _noticing(self, node: State) -> State:
        """Let the open waits see a new state. Seeing more never rules anything out, so they miss nothing."""
        calls = node.calls
        if not (calls or node.peers):
            return node
        for at, opened in enumerate(node.calls):
            if opened.stages and not opened.held and self.holds(node, opened):
                calls = (*calls[:at], replace(opened, held=True), *calls[at + 1 :])
        if node.peers:
            node = replace(node, peers=tuple(map(self._noticing, node.peers)))
        return node if calls is node.calls else replace(node, calls=calls)


MODEL = Model()
