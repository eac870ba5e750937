"""The model and the callers of one scene, as a transition system.

A call that cannot block takes effect and returns in one step: until it takes effect, no other step can tell that it
is open.
"""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import count

from msgspec.structs import replace

from ..core.choices import Choices
from ..core.messages import Call
from ..core.state import OpenCall, State, nodes
from ..engine import Model, initial, under_each_choice
from ..features.topics import payload_of
from ..tables import ACTING_OPS, BLOCKING_OPS, OPS_ON_A_JOB, ops_that
from .configs import LASTING, TICK, Bounds, ExploreConfig
from .snapshot import Action, Snapshot, identity, placed_jobs, snapshot_after
from .system import Edge

FAIRNESS = (
    "the queue takes a required step, if the step stays possible; handlers finish; the clock advances; "
    "callers add, publish, run_now and crash only finitely often"
)

_MAKING_WORK = ops_that("makes_work")
_FAIR_CALLS = {"finish": "handlers", "advance": "clock"}
_NO_JOB = "gone"

_Step = tuple[Action, State, Hashable]


class Environment:
    """An open choice is made anew at every step, so one exploration covers every way to fix it."""

    def __init__(self, model: Model, scene: ExploreConfig, bounds: Bounds, choices: Choices) -> None:
        self._model = model
        self._scene = scene
        self._bounds = bounds
        self._overlapping = BLOCKING_OPS | {*scene.overlapping}
        self._starts = [
            initial(scene.hello, replace(reset, concurrency=bounds.slots), choices) for reset in scene.resets
        ]
        self._adds = [replace(add, max_retry=bounds.retries if add.max_retry else 0) for add in scene.adds]
        rejoining = {
            "scheduled_rejoins": any(add.delay for add in self._adds),
            "retry_rejoins": any(add.max_retry for add in self._adds),
            "run_now_rejoins": "run_now" in scene.ops,
        }
        self._with_age = any(happens and "original" in choices.domains[name] for name, happens in rejoining.items())

    def initial(self) -> Iterator[Snapshot]:
        for start in self._starts:
            yield from (Snapshot(state, {}, {}) for state, _ in under_each_choice(start, self._lasting_choice))

    def _lasting_choice(self, state: State) -> object:
        return [state.choices[name] for name in LASTING]

    def key(self, snapshot: Snapshot) -> Hashable:
        return identity(snapshot, self._with_age)

    def edges(self, snapshot: Snapshot) -> Iterator[Edge[Snapshot, Action]]:
        for action, state, fair in (*self._own_steps(snapshot.state), *self._callers_steps(snapshot)):
            after = snapshot if state is snapshot.state else snapshot_after(snapshot, action, state)
            yield Edge(action, after, fair, action.op in _MAKING_WORK)

    def _own_steps(self, state: State) -> list[_Step]:
        """What the queue can do. It is held to a step only if one of that kind is required under every choice."""
        forks = [steps for _, steps in under_each_choice(state, partial(self._steps_of_fork, state.choices))]
        if len(forks) == 1:
            return forks[0]
        required = set[Hashable].intersection(*({fair for _, _, fair in steps} for steps in forks))
        distinct = dict.fromkeys(step for steps in forks for step in steps)
        return [(action, after, fair if fair in required else None) for action, after, fair in distinct]

    def _steps_of_fork(self, choices: Choices, state: State) -> list[_Step]:
        steps: list[_Step] = []
        for move in self._model.moves(state):
            action, after = Action.of("step", None, move.taken), move.state
            who = _caller_served(state, after) if action.op in ACTING_OPS else action.op
            steps.append((action, _tidied(after, choices), who if move.required else None))
        for opened in state.calls:
            if self._model.can_return(opened):
                after = replace(state, calls=tuple(each for each in state.calls if each is not opened))
                is_required = not opened.stages or self._model.holds(state, opened)
                who = opened.call.id if is_required else None
                steps.append((Action.of("return", opened.call, ()), _tidied(after, choices), who))
        return steps

    def _callers_steps(self, snapshot: Snapshot) -> Iterator[_Step]:
        for call in self._calls(snapshot):
            kind, make = ("begin", self._model.begin) if call.op in self._overlapping else ("call", self._model.perform)
            for fork, move in under_each_choice(snapshot.state, partial(make, call=call)):
                after = snapshot.state if move.state == fork else _tidied(move.state, snapshot.state.choices)
                yield Action.of(kind, call, move.taken), after, _FAIR_CALLS.get(call.op)

    def _calls(self, snapshot: Snapshot) -> Iterator[Call]:
        state, placed = snapshot.state, placed_jobs(snapshot.state)
        room = self._bounds.jobs - len(placed)
        in_use = {payload_of(job.name) for job in placed} | {opened.call.job for opened in state.calls}
        in_use.update(slot.batch for node in nodes(state) for slot in node.worker.slots if slot.batch)
        name = next(name for name in map("j{}".format, count(1)) if name not in in_use)
        free_id = min(set(range(self._bounds.blocked)) - {opened.call.id for opened in state.calls}, default=None)
        if room > 0 and (add_id := free_id if "add" in self._overlapping else -1) is not None:
            yield from (replace(add, id=add_id, job=name) for add in self._adds)
        if any(job.timer and job.timer.left > 0 for job in placed):
            yield Call("advance", seconds=TICK)
        for index, node in enumerate(nodes(state)):
            for slot in node.worker.slots:
                if slot.job and not slot.finish:
                    yield from (Call("finish", job=slot.name, worker=index, outcome=o) for o in self._scene.outcomes)
        for op in self._scene.ops:
            call_id = free_id if op in self._overlapping else -1
            if call_id is None:
                continue
            if op in OPS_ON_A_JOB:
                yield from (Call(op, call_id, job=job) for job in (*snapshot.jobs, _NO_JOB))
            elif op == "tune":
                yield from (Call(op, concurrency=limit + 1) for limit in range(self._bounds.slots))
            elif op in ("subscribe", "unsubscribe"):
                able = (
                    index for index, each in enumerate(nodes(state)) if each.worker.subscribed == (op == "unsubscribe")
                )
                yield from (Call(op, worker=index) for index in able)
            elif op != "publish":
                yield Call(op, call_id)
            elif room >= sum(node.worker.subscribed for node in nodes(state)):
                yield Call(op, job=name)


def _tidied(state: State, choices: Choices) -> State:
    """Reopen the choices, and forget the calls that a crash cut off."""
    return replace(
        state,
        choices=choices,
        calls=state.calls and tuple(opened for opened in state.calls if not opened.abandoned),
        peers=state.peers and tuple(_tidied(peer, choices) for peer in state.peers),
    )


def _progress(opened: OpenCall) -> object:
    return opened.stages, opened.transition


def _caller_served(before: State, after: State) -> int:
    """The id of the blocking call that went through a stage."""
    return next(
        old.call.id for old, new in zip(before.calls, after.calls, strict=True) if _progress(old) != _progress(new)
    )
