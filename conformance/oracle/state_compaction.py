"""Keeping the candidates small through a long history, so that a line costs the same however many jobs there are.

Jobs that nothing can touch for now, and on which the candidates agree, are moved out of them: those that have ended,
and the middle of a long plain backlog. They are restored before any line that they could affect.
"""

from collections import deque
from collections.abc import Collection, Iterable
from functools import cache
from itertools import combinations

from msgspec.structs import replace

from ...model import CLOSED, OPS_ON_A_JOB, PASSIVE_OPS, Call, Choices, Job, State
from ...model.core.state import BY_NAME, Result, find, highest_limit, with_store
from ...model.features.batches import LARGEST_BATCH
from ...model.features.outcomes import result_of
from .candidate import Candidate
from .state_set import StateSet

_GAP = Job("(compacted)", "pending")
"""Stands among the pending jobs where the middle was."""
_SPARE = 16
_OPS_THAT_LEAVE_THE_MIDDLE = frozenset(
    ("add", "finish", "observe", "pause", "pause_and_wait", "resume", "start", "cancel")
)
"""Unless they name a job in it. Any other op that acts gets the whole backlog back."""

Record = tuple[Job, Result | None]
"""All that a state holds of a job that has ended."""


class StateCompaction:
    def __init__(self, state_set: StateSet) -> None:
        self._state_set = state_set
        self._ended: dict[str, dict[Record, frozenset[Choices]]] = {}
        """For each job, its record, or its records under different settings of the choices."""
        self._middle: deque[Job] = deque()
        self._in_middle: set[str] = set()

    def compact(self, open_calls: Collection[Call]) -> None:
        named = {call.job for call in open_calls if call.op in OPS_ON_A_JOB}
        if not any(call.op == "observe" for call in open_calls):
            self._remove_ended(named)
            if not any(map(_needs_whole_backlog, open_calls)):
                self._remove_middle(named)
        self._state_set.merge_choices()

    def holds(self, job: str) -> bool:
        return job in self._ended or job in self._in_middle

    def restore_for(self, call: Call | None, names: Iterable[str]) -> None:
        """Restore what could affect a call, or a line that names these jobs."""
        for name in names:
            if name in self._ended:
                self._restore_ended(self._ended.pop(name))
            elif name in self._in_middle:
                self._restore_middle(len(self._middle))
        if self._middle and call and _needs_whole_backlog(call):
            self._restore_middle(len(self._middle))
        while self._middle and any(_reach(s) >= s.store.pending.index(_GAP) for s in self._state_set.states):
            self._restore_middle(_SPARE)

    def _remove_ended(self, named: set[str]) -> None:
        states = self._state_set.states
        ended = {each.name for state in states for each in (*state.store.stored, *state.store.results)} - named
        for name in ended:
            pairs = {(state.choices, (find(state, name), result_of(state, name))) for state in states}
            is_inert = all(job.state in CLOSED and not job.timer and job.key is None for _, (job, _) in pairs)
            if is_inert and not any(one != other and _overlap(a, b) for (a, one), (b, other) in combinations(pairs, 2)):
                self._ended[name] = {
                    one: _shared(frozenset(c for c, other in pairs if other == one)) for _, one in pairs
                }

        def without_them(state: State) -> State:
            stored = tuple(job for job in state.store.stored if job.name not in self._ended)
            results = tuple(result for result in state.store.results if result.name not in self._ended)
            return with_store(state, stored=stored, results=results)

        if ended:
            self._state_set.change_states(without_them)

    def _restore_ended(self, records: dict[Record, frozenset[Choices]]) -> None:
        def restored(state: State) -> State:
            job, result = next(one for one, settings in records.items() if any(_is_in(state, c) for c in settings))
            stored = (*state.store.stored, *[job] * (job.state != "deleted"))
            results = (*state.store.results, *filter(None, [result]))
            return with_store(
                state, stored=tuple(sorted(stored, key=BY_NAME)), results=tuple(sorted(results, key=BY_NAME))
            )

        self._state_set.change_states(restored)

    def _remove_middle(self, named: set[str]) -> None:
        """Only where order is arrival alone, and no timer can put a job back among the others."""
        states = self._state_set.states
        backlogs, reach = [state.store.pending for state in states], _reach(states[0])
        if len(backlogs[0]) < reach + 4 * _SPARE or not all(map(_is_plain, states)):
            return
        last_kept = _GAP if self._middle else backlogs[0][reach + 2 * _SPARE]
        if not all(last_kept in backlog for backlog in backlogs):
            return
        going: list[Job] = []
        for job, *others in zip(*(backlog[backlog.index(last_kept) + 1 :] for backlog in backlogs), strict=False):
            if (
                job.name in named
                or job.key is not None
                or job.holder
                or job.cancelled
                or any(other != job for other in others)
            ):
                break
            going.append(job)
        if going:
            gap = (_GAP,) * (not self._middle)
            self._middle += going
            self._in_middle.update(job.name for job in going)
            self._splice(last_kept, 1, len(going), gap)

    def _restore_middle(self, count: int) -> None:
        coming = [self._middle.popleft() for _ in range(min(count, len(self._middle)))]
        self._in_middle.difference_update(job.name for job in coming)
        self._splice(_GAP, 0, not self._middle, coming)

    def _splice(self, anchor: Job, offset: int, removed: int, inserted: Iterable[Job]) -> None:
        def spliced(candidate: Candidate) -> Candidate:
            pending = candidate.state.store.pending
            at = pending.index(anchor) + offset
            state = with_store(candidate.state, pending=(*pending[:at], *inserted, *pending[at + removed :]))
            return replace(candidate, state=state, unlisted=max(0, len(self._middle) - 1))

        self._state_set.change(spliced)


@cache
def _shared(settings: frozenset[Choices]) -> frozenset[Choices]:
    return settings


@cache
def _overlap(one: Choices, other: Choices) -> bool:
    return not any(set(values).isdisjoint(other.domains[name]) for name, values in one.domains.items())


def _is_in(state: State, setting: Choices) -> bool:
    """This forks the state on each choice that the setting has narrowed, where it has since been merged."""
    ours = state.choices
    narrower = (name for name, values in setting.domains.items() if not set(ours.domains[name]) <= set(values))
    return _overlap(ours, setting) and all(ours[name] in setting.domains[name] for name in narrower)


def _is_plain(state: State) -> bool:
    alone = len(state.setup.queues) == 1 and not state.worker.subscribed and state.setup.capacity is None
    in_order = state.choices["order"] == "fifo" and not state.store.has_unordered and not state.setup.hello.reserves
    return alone and in_order and not state.store.prioritised and not any(job.timer for job in state.store.stored)


def _needs_whole_backlog(call: Call) -> bool:
    return (call.op not in _OPS_THAT_LEAVE_THE_MIDDLE and call.op not in PASSIVE_OPS) or bool(call.priority)


def _reach(state: State) -> int:
    """How far down the backlog the worker could get before the next line of the history: over cancelled jobs too."""
    slots = max(highest_limit(state), len(state.worker.slots))
    cancelled = sum(job.state == "cancelled" or job.cancelled for job in state.store.pending)
    return 2 * slots * (LARGEST_BATCH if state.choices["prefetch"] == "on" else 1) + len(state.calls) + cancelled
