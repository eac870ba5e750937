"""A candidate explanation of a history: a state of the model, and what the oracle must remember beside it."""

from collections.abc import Sequence

from msgspec import Struct

from ...model import MODEL, Call, Move, Now, State, ops_that
from ...model.core.state import nodes
from ...model.features import observations
from ...model.features.observations import Read
from ...model.features.topics import worker_of
from ...model.tables import ACTING_OPS

_KILLING_OPS = ops_that("kills_handlers")
_COUNTS_OF_PENDING = ("pending", "lengths")

Event = tuple[str, str]
"""What a handler reports, and its job."""


class Candidate(Struct, frozen=True, cache_hash=True):
    state: State
    unreported: tuple[Event, ...] = ()
    """Events that have happened, and whose lines are still to come."""
    unread: tuple[tuple[Call, Read], ...] = ()
    """What each open `observe` will report that has not been true yet."""
    advanced: float = 0
    """Just after an `advance`, its length: a timer that is set now may have been set at any moment of it."""
    unlisted: int = 0
    """How many more jobs are pending than the state holds: see `state_compaction`."""

    def with_state(self, state: State) -> Candidate:
        return Candidate(state, self.unreported, self.unread, self.advanced, self.unlisted)

    def values(self, worker: int, read: Read) -> observations.Values:
        """What a read of this worker may give now."""
        values = observations.READINGS[read.field].values(nodes(self.state)[worker], read.key)
        if values and self.unlisted and not worker and read.field in _COUNTS_OF_PENDING:
            return [int(count) + self.unlisted for count in values]
        return values

    def agrees(self, worker: int, read: Read) -> bool:
        values = self.values(worker, read)
        return values is None or read.value in values

    def successors(self, time: float) -> list[tuple[Candidate, Move]]:
        moves = MODEL.moves(self.state, Now(time, -self.advanced))
        return [(self.after(move), move) for move in moves] if moves else []

    def begun(self, call: Call, reads: Sequence[Read] = ()) -> tuple[Candidate, Move]:
        """With a call opened. An `observe` is opened with the reads that it will report."""
        unread = (*self.unread, *((call, read) for read in reads)) if reads else self.unread
        advanced = 0 if call.op in ACTING_OPS and not call.worker else self.advanced
        move, unreported = MODEL.begin(self.state, call), self.unreported
        if unreported and call.op == "finish":  # A handler that has ended can no longer be told to stop.
            unreported = tuple(each for each in unreported if each != ("cancelled", call.job))
        return Candidate(self.state, unreported, unread, advanced, self.unlisted).after(move), move

    def performed(self, call: Call) -> tuple[Candidate, Move]:
        """Once an open call has taken effect."""
        move = MODEL.perform(self.state, call)
        return self.after(move), move

    def after(self, move: Move) -> Candidate:
        unreported, unread, advanced = self.unreported, self.unread, self.advanced
        for transition, job in move.taken:
            if transition.event:
                unreported = tuple(sorted((*unreported, (transition.event, job))))
            elif transition.trigger in _KILLING_OPS:
                unreported = tuple(each for each in unreported if worker_of(each[1]))
                unread = tuple(each for each in unread if each[0].worker)
            elif transition.trigger == "advance":
                advanced = max(each.call.seconds for each in self.state.calls)
        after = Candidate(move.state, unreported, unread, advanced, self.unlisted)
        if unread:
            unread = tuple([each for each in unread if not after.agrees(each[0].worker, each[1])])
            return Candidate(move.state, unreported, unread, advanced, self.unlisted)
        return after
