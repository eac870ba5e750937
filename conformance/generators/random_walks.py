"""Random walks on the model, drawn towards the combinations that no walk has made yet.

This is swarm testing: each walk enables a random subset of the operations and options, so that the rest of them do
not get in the way of a long story about a few.
"""

from collections.abc import Iterator
from random import Random
from typing import Any

from msgspec.structs import replace

from ...model import CLOSED, OPS_MAKING_A_JOB, OPS_ON_A_JOB, PASSIVE_OPS, STAGES, Call, Choices, Reaction, ops_that
from ...model.core.state import jobs
from ...model.features.queues import is_full
from ..protocol.programs import Step
from .alphabet import Alphabet, Options, action
from .combinations import CombinationTracker
from .program_builder import ENDINGS, ProgramBuilder

CALLS_IN_A_WALK = 50
MOST_CALLS_THAT_MOVE_NO_JOB = 4
"""A walk ends after more than these in a row, as when its queue is closed and empty."""
KEYS = ("k", "m", "n")
BASIC_WORK = {"add": 8, "finish ok": 2, "finish error": 3, "advance": 4, "resume": 3, "start": 3}
"""The actions that keep work going, and give the others something to disturb. Every walk has them, at these weights."""
_MAKING_WORK = ops_that("makes_work")


def _chance_and_weight(call: Call) -> tuple[float, float]:
    """The share of walks that enable a call, and how often they draw it. One that halts the worker stalls a walk."""
    if action(call) in BASIC_WORK:
        return 1, BASIC_WORK[action(call)]
    if call.op in PASSIVE_OPS:
        return (0.7, 0.7) if call.op in OPS_ON_A_JOB else (0.3, 0.3)
    if call.op in OPS_ON_A_JOB:
        return (0.9, 3) if call.op in _MAKING_WORK else (0.45, 1.5)
    return (0.1, 1) if call.op in STAGES else (0.4, 1.5)


def has_effect(reaction: Reaction) -> bool:
    return any(transition.effect for transition, _ in reaction.taken)


def random_walks(
    alphabet: Alphabet, choices: Choices, tracker: CombinationTracker, random: Random
) -> Iterator[list[Step]]:
    while True:
        yield _Walk(alphabet, choices, tracker, random).program()


class _Walk:
    def __init__(self, alphabet: Alphabet, choices: Choices, tracker: CombinationTracker, random: Random) -> None:
        self._tracker, self._random = tracker, random
        settings = self._drawn(alphabet.settings, 0.12)
        settings |= self._drawn({f: v for f, v in alphabet.settings.items() if f in ("capacity", "priority")}, 0.33)
        if settings.pop("strategy", None) or "queues" in settings:
            settings |= self._drawn({f: v for f, v in alphabet.settings.items() if f in ("queues", "strategy")}, 1)
        reset = Call("reset", concurrency=random.choice((1, 1, 1, 2, 2, 3)), **settings)
        self._builder = ProgramBuilder(alphabet, choices, reset)
        odds = {action(call): _chance_and_weight(call) for call in alphabet.calls}
        self._weights = {name: weight for name, (chance, weight) in odds.items() if random.random() < chance}
        self._calls = [call for call in alphabet.calls if action(call) in self._weights]
        self._options = {
            field: KEYS if field == "key" else values
            for field, values in alphabet.job_options.items()
            if field in ("priority", "queue") or random.random() < (0.1 if alphabet.sets_real_timer(field) else 0.7)
        }
        self._callers = random.choice((0, 0, 1, 1, 3))
        """How many callers block in each wait."""
        self._staggering = random.choice((0, 0.35))
        """How often some time passes after a call, so that a timer which is set anew differs from the old one."""
        self._load = (reset.concurrency or 1) + random.choice((0, 1, 2, 3, 4))
        """About so many jobs are kept unfinished."""

    def program(self) -> list[Step]:
        builder, tracker, random = self._builder, self._tracker, self._random
        tracker.watch(builder)
        stalled = 0
        for _ in range(CALLS_IN_A_WALK):
            for call in builder.waits_to_block() if self._callers and random.random() < 0.15 else ():
                for _ in range(1 if call.job else self._callers):
                    tracker.append(call)
            if stalled > MOST_CALLS_THAT_MOVE_NO_JOB or not (call := self._next_call()):
                break
            before, keys = (builder.state.store, builder.state.worker.slots), self._keys()
            for each in self._advances() if call.op == "advance" else [call]:
                tracker.append(each)
            stalled = stalled + 1 if before == (builder.state.store, builder.state.worker.slots) else 0
            if (twin := self._twin(keys)) and random.random() < 0.3:
                tracker.append(twin)
            if call.job and random.random() < self._staggering and (part := builder.advance("halfway")):
                tracker.append(part)
        return builder.end(random.choice(ENDINGS if builder.alphabet.times.margin else ENDINGS[:2]), careful=True)

    def _keys(self) -> set[tuple[str, str, str]]:
        return {(job.key, job.queue, job.state) for job in jobs(self._builder.state) if job.key}

    def _twin(self, keys_before: set[tuple[str, str, str]]) -> Call | None:
        """An add that shows whether a job which has just moved holds its key."""
        key, queue, _ = min(self._keys() ^ keys_before, default=(None, None, None))
        return Call("add", key=key, queue=queue) if key and self._builder.last.op != "add" else None

    def _advances(self) -> Iterator[Call]:
        """To either side of the next timer, or past several."""
        builder, draw = self._builder, self._random.random()
        if draw > 0.8 and builder.alphabet.times.margin is not None:
            yield builder.alphabet.times.past(builder.alphabet.times.delay)
        else:
            if draw < 0.5 and (almost := builder.advance("almost")):
                yield almost
            yield Call("advance")

    def _next_call(self) -> Call | None:
        """An action is drawn by its weight, and by what its best call would add."""
        builder, random = self._builder, self._random
        is_loaded = sum(job.state not in CLOSED for job in jobs(builder.state)) >= self._load
        is_loaded = is_loaded and not is_full(builder.state, builder.state.setup.queues[0])
        best: dict[str, tuple[float, Call]] = {}
        for call in self._candidates():
            score, name = (self._tracker.gain(call) + 10) ** 0.5 * random.uniform(0.5, 1), action(call)
            score *= self._weights[name] * (0.1 if is_loaded and call.op in OPS_MAKING_A_JOB else 1)
            if name not in best or score > best[name][0]:
                best[name] = score, call
        for _, call in random.choices([*best.values()], [score for score, _ in best.values()], k=12) if best else ():
            if resolved := builder.resolve(call):
                is_kept = call.op in PASSIVE_OPS or random.random() < (0.25 if resolved.job else 0.03)
                if is_kept or has_effect(builder.simulate(resolved)):
                    return call
        return None

    def _candidates(self) -> Iterator[Call]:
        builder = self._builder
        for call in builder.candidates(self._calls):
            if call.op != "add":
                yield call
                continue
            for _ in range(2):
                options = self._drawn(self._options, 0.6)
                options |= self._drawn({f: v for f, v in self._options.items() if f in ("priority", "queue")}, 1)
                if not builder.has_room_for_timers or self._random.random() < 0.4:
                    options.pop("delay", None)
                yield from filter(None, [builder.resolve(replace(call, **options))])

    def _drawn(self, options: Options, chance: float) -> dict[str, Any]:
        random = self._random
        return {field: random.choice(values) for field, values in options.items() if random.random() < chance}
