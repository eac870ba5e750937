"""Keeping the oracle's states small through a long history, so that a line costs the same however many jobs there are.

Jobs that nothing can touch for now, and on which every state agrees, are put away here: archived ones, and the middle
of a long plain line. They are brought back before any line that they could bear on.
"""

from collections import deque
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...model import Call, Job, State
from ...model.core.state import find, move
from ...model.features.batches import LARGEST_BATCH
from ...model.features.dispatch import highest_limit
from .state_set import StateSet

_GAP = Job("(put away)", "pending")
"""Stands in the line where the jobs were."""
_SPARE = 16
_OPS_ON_THE_WHOLE_LINE = ("purge", "tune", "crash", "subscribe")


class StateCompaction:
    def __init__(self, state_set: StateSet) -> None:
        self._state_set = state_set
        self._archived: dict[str, tuple[Job, bool]] = {}
        """Each job, and whether it is missing from the states in which exhausted jobs are dropped."""
        self._middle: deque[Job] = deque()
        self._in_middle: set[str] = set()

    def put_away(self, open_calls: Collection[Call]) -> None:
        named = {call.job for call in open_calls if call.op != "finish"}
        if not any(call.op == "observe" for call in open_calls):
            self._put_away_archived(named)
            if not any(map(_needs_whole_line, open_calls)):
                self._put_away_middle(named)
        self._state_set.merge_choices()

    def needs_fetching(self, job: str) -> bool:
        """Whether the start of this job could bear on what is put away."""
        return job in self._archived or job in self._in_middle

    def fetch_for(self, call: Call | None, names: Iterable[str]) -> None:
        """Bring back what a call, or a line that names these jobs, could bear on."""
        for name in names:
            if name in self._archived:
                self._fetch_archived(*self._archived.pop(name))
            elif name in self._in_middle:
                self._fetch_middle(len(self._middle))
        if self._middle and call and _needs_whole_line(call):
            self._fetch_middle(len(self._middle))
        while self._middle and any(_reach(state) >= state.pending.index(_GAP) for state in self._state_set.states):
            self._fetch_middle(_SPARE)

    def _put_away_archived(self, named: set[str]) -> None:
        states, going = self._state_set.states, set[str]()
        for job in {job for state in states for job in state.stored if job.state == "archived" and job.key is None}:
            found = [(find(state, job.name), _drops(state)) for state in states]
            droppable = any(each != job for each, _ in found)
            agreed = all(each.state == "deleted" if drops and droppable else each == job for each, drops in found)
            if agreed and job.name not in named:
                self._archived[job.name] = job, droppable
                going.add(job.name)
        if going:
            self._state_set.change(lambda s: replace(s, stored=tuple(job for job in s.stored if job.name not in going)))

    def _fetch_archived(self, job: Job, droppable: bool) -> None:
        def fetched(state: State) -> State:
            dropped = droppable and state.choices["exhausted"] == "dropped"
            return state if dropped else move(state, replace(job, state="new"), "archived")

        self._state_set.change(fetched)

    def _put_away_middle(self, named: set[str]) -> None:
        """Only where order is arrival alone, and no timer can put a job back among the others."""
        states = list(self._state_set.states)
        first = states[0]
        if len(first.pending) < _reach(first) + 4 * _SPARE or not all(map(_is_plain, states)):
            return
        last_kept = _GAP if self._middle else first.pending[_reach(first) + 2 * _SPARE]
        if not all(last_kept in state.pending for state in states):
            return
        going: list[Job] = []
        for job, *others in zip(
            *(state.pending[state.pending.index(last_kept) + 1 :] for state in states), strict=False
        ):
            if job.name in named or job.key is not None or job.holder or any(other != job for other in others):
                break
            going.append(job)

        def shortened(state: State) -> State:
            at = state.pending.index(last_kept) + 1
            line = (*state.pending[:at], *[_GAP] * (not self._middle), *state.pending[at + len(going) :])
            return replace(state, pending=line, unlisted=len(self._middle) + len(going) - 1)

        if going:
            self._state_set.change(shortened)
            self._middle += going
            self._in_middle.update(job.name for job in going)

    def _fetch_middle(self, count: int) -> None:
        coming = [self._middle.popleft() for _ in range(min(count, len(self._middle)))]
        self._in_middle.difference_update(job.name for job in coming)

        def lengthened(state: State) -> State:
            at = state.pending.index(_GAP)
            line = (*state.pending[:at], *coming, *state.pending[at + (not self._middle) :])
            return replace(state, pending=line, unlisted=max(0, len(self._middle) - 1))

        self._state_set.change(lengthened)


def _drops(state: State) -> bool:
    return state.choices.get("exhausted") == "dropped"


def _is_plain(state: State) -> bool:
    alone = len(state.setup.queues) == 1 and not state.subscribed and state.setup.capacity is None
    return alone and not state.prioritised and not any(job.timer for job in state.stored)


def _needs_whole_line(call: Call) -> bool:
    return call.op in _OPS_ON_THE_WHOLE_LINE or call.op == "run_now" or bool(call.priority)


def _reach(state: State) -> int:
    """How far down the line the worker could get before the next line of the history: over cancelled jobs too."""
    slots = max(highest_limit(state), len(state.slots))
    cancelled = sum(job.state == "cancelled" for job in state.pending)
    return 2 * slots * (LARGEST_BATCH if state.choices["prefetch"] == "on" else 1) + len(state.calls) + cancelled
