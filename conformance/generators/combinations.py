"""Combinatorial coverage: which actions have been made, on a job in which state, while which facts held.

A *pair* is an action with one thing that a check must try it with: a pair of options on a job in some state, a status
and backlog, a blocked wait, a setting, or the action before it. A *triple* is an action with any two facts, which may
also be about the other jobs and the job's past. Sets of facts are bit masks, so that every call can be scored.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import combinations

from msgspec import Struct
from msgspec.structs import fields

from ...model import OPS_MAKING_A_JOB, PASSIVE_OPS, Call, Job, Reaction
from ...model.core.state import Store, Worker, find, jobs
from ...model.features.queues import is_full
from .alphabet import action, options_of
from .program_builder import ProgramBuilder

Pair = tuple[str, str, str]
"""An action, the state of a job (or nothing), and a fact."""

_BITS: dict[str, int] = {}
_TRIPLE_BITS: dict[str, int] = {}
"""The bit of each fact met so far, in masks of pairs and in a row of a mask of triples."""
_MOST_FACTS = 192
"""The width of a row in a mask of triples. Past it, two triples may share a bit."""
_BACKLOGS = ("no job", "one job", "several jobs")
_FLAGS = {
    kind: [
        field.name
        for field in fields(kind)
        if field.type in (bool, frozenset[str]) or (kind is Job and field.default == 0)
    ]
    for kind in (Job, Worker, Store)
}
"""The fields of the model's state that say whether something is so, or has happened to a job."""


def after(earlier: str) -> str:
    return f"right after {earlier}"


def pair_text(pair: Pair) -> str:
    made, state, fact = pair
    return f"{made} {fact}" if not state else f"{made}, on a job that is {state} {fact}"


def _mask(facts: Iterable[str]) -> int:
    mask = 0
    for fact in facts:
        mask |= 1 << _BITS.setdefault(fact, len(_BITS))
    return mask


def _facts_in(mask: int) -> list[str]:
    return [fact for fact, at in tuple(_BITS.items()) if mask >> at & 1] if mask else []


@lru_cache(maxsize=4096)
def _two_at_a_time(facts: frozenset[str]) -> int:
    row = mask = 0
    for at in sorted(_TRIPLE_BITS.setdefault(fact, len(_TRIPLE_BITS)) for fact in facts):
        row |= 1 << at
        mask |= row << at * _MOST_FACTS
    return mask


@cache
def _option_pairs(options: tuple[str, ...]) -> int:
    pairs = [f"with {one} and {other}" for one, other in combinations(options, 2)]
    return _mask([*pairs, *(f"with {option}" for option in options)] or ["with no options"])


def _set_fields(value: Struct) -> list[str]:
    return [name for name in _FLAGS[type(value)] if getattr(value, name)]  # pyright: ignore[reportArgumentType]


class CombinationTracker:
    """What the programs so far have covered, and what each call would add to that."""

    def __init__(self, covered: Iterable[Pair] = (), with_triples: bool = False) -> None:
        self._pairs, self._triples = defaultdict[tuple[str, str], int](int), defaultdict[tuple[str, str], int](int)
        self._wanted = defaultdict[tuple[str, str], int](int)
        self._with_triples = with_triples
        self._new_pairs: list[Pair] = []
        self._new_triples = 0
        for pair in covered:
            self.add(pair)

    def add(self, pair: Pair) -> None:
        if not self.has(pair):
            self._pairs[pair[:2]] |= _mask(pair[2:])
            self._new_pairs.append(pair)

    def has(self, pair: Pair) -> bool:
        return bool(self._pairs[pair[:2]] & _mask(pair[2:]))

    def take_new(self) -> tuple[list[Pair], int]:
        """The pairs, and the number of triples, that were first covered since this was last called."""
        new = self._new_pairs, self._new_triples
        self._new_pairs, self._new_triples = [], 0
        return new

    def watch(self, builder: ProgramBuilder) -> None:
        """Follow another program."""
        self._builder, self._seen_at = builder, 0
        self._pasts = defaultdict[str, set[str]](set)

    def want(self, pairs: Iterable[Pair]) -> None:
        for pair in pairs:
            self._wanted[pair[:2]] |= _mask(pair[2:])

    def wanted_calls(self, builder: ProgramBuilder) -> list[Call]:
        """Follow this program, and give the calls that would cover a wanted pair now: first those on one job."""
        self.watch(builder)

        def is_wanted(call: Call) -> bool:
            return any(mask & self._wanted[key] & ~self._pairs[key] for key, mask, _ in self._masks(call))

        calls = sorted(filter(is_wanted, builder.candidates(builder.alphabet.calls)), key=lambda call: not call.job)
        return [*filter(None, map(builder.resolve, calls))]

    def gain(self, call: Call) -> int:
        """The most triples that the call would add for any one job."""
        return max((mask & ~self._triples[key]).bit_count() for key, _, mask in self._masks(call))

    def note(self, call: Call) -> None:
        """Count a call as made now."""
        for key, pair_mask, triple_mask in self._masks(call):
            self._new_pairs += ((*key, fact) for fact in _facts_in(pair_mask & ~self._pairs[key]))
            self._pairs[key] |= pair_mask
            self._new_triples += triple_mask.bit_count() - (triple_mask & self._triples[key]).bit_count()
            self._triples[key] |= triple_mask

    def append(self, call: Call) -> Reaction | None:
        """Add a call to the program, and count it."""
        builder = self._builder
        if not (resolved := builder.resolve(call)):
            return None
        self.note(resolved)
        reaction = builder.append(resolved)
        if reaction and self._with_triples and call.op not in PASSIVE_OPS:
            for name in [resolved.job] if resolved.job else [job.name for job in jobs(builder.state)]:
                self._pasts[name].add(f"has seen {action(call)}")
            for transition, name in reaction.taken:
                self._pasts[name].add(f"has been {transition.source}")
        return reaction

    def _masks(self, call: Call) -> Iterator[tuple[tuple[str, str], int, int]]:
        builder, name = self._builder, action(call)
        if self._seen_at != builder.length:
            self._read_the_state()
        yield (name, ""), self._last_action, 0
        name += f" {call.concurrency}" * bool(call.concurrency)
        yield (name, ""), self._context_pairs, 0 if call.job else self._triples_with(options_of(call))
        if call.op in OPS_MAKING_A_JOB and self._with_triples:
            is_twin = call.key and any(job.key == call.key for job in jobs(builder.state))
            yield (name, "new"), 0, self._triples_with([*options_of(call), *["a twin"] * bool(is_twin)])
        if not call.job or call.op in OPS_MAKING_A_JOB:
            yield from (
                ((name, state), pairs, triples) for state, pairs, triples in self._jobs.values() if state != "deleted"
            )
        elif call.job in builder.added:
            state, pairs, triples = self._jobs.get(call.job) or self._read_job(find(builder.state, call.job))
            yield (name, state), pairs, triples

    def _read_the_state(self) -> None:
        builder = self._builder
        state, worker = builder.state, builder.state.worker
        self._seen_at = builder.length
        backlog = _BACKLOGS[min(len(state.store.pending), 2)]
        blocked = (f"with {each.call.op} blocked" for each in state.calls if not each.abandoned)
        settings = (f"with {name} set" for part in (worker, state.store) for name in _set_fields(part))
        self._context_pairs = _mask((f"while {worker.status} with {backlog} pending", *blocked, *settings))
        self._last_action = _mask([after(action(builder.last))])
        if self._with_triples:
            self._context = [
                worker.status,
                *(f"beside {job.state}" for job in jobs(state)),
                *(f"reset with {option}" for option in options_of(builder.reset)),
                *_set_fields(worker),
                *_set_fields(state.store),
                f"{backlog} pending",
                f"{min(len(worker.slots), 2)} running",
                f"limit {worker.limit}",
                f"limit changed {worker.limit != state.setup.concurrency}",
                f"full {is_full(state, state.setup.queues[0])}",
            ]
        self._jobs = {job.name: self._read_job(job) for job in builder.recent_jobs()}

    def _read_job(self, job: Job) -> tuple[str, int, int]:
        options = options_of(self._builder.added[job.name])
        if not self._with_triples:
            return job.state, _option_pairs(tuple(options)), 0
        has_twin = job.key and any(other.key == job.key and other is not job for other in jobs(self._builder.state))
        facts = [*options, *_set_fields(job), *self._pasts[job.name], *["a twin"] * bool(has_twin)]
        facts.append(f"retries left {job.retried < job.max_retry}")
        return job.state, _option_pairs(tuple(options)), self._triples_with(facts)

    def _triples_with(self, facts: list[str]) -> int:
        return _two_at_a_time(frozenset((*self._context, *facts))) if self._with_triples else 0
