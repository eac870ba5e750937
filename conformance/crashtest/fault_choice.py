"""Which faults to try at a point, and how soon. An extra is a fault that an earlier trial very likely stands for."""

from collections.abc import Iterator
from typing import NamedTuple

from ...model.delivery import FaultKind
from .points import Found
from .scheduler import Rank
from .trial import Fault, Point, Side, Variant

HANDLER, IDLE, START = Point("handler"), Point("idle"), Point("start")
KILL = Fault("kill", HANDLER)

_AT_HANDLER: tuple[tuple[FaultKind, Variant], ...] = (
    ("kill", ""),
    ("freeze", ""),
    ("freeze", "overlap"),
    ("terminate", ""),
    ("terminate", "outlasts"),
    ("outage", "long"),
    ("outage", ""),
    ("disconnect", ""),
)


class Choice(NamedTuple):
    rank: Rank
    faults: tuple[Fault, ...]
    standby: int = 0


def without_requests(scenario: str, retries: int) -> Iterator[Choice]:
    """The faults at a running handler, an idle worker and a starting one. These need no run to find them."""
    match scenario:
        case "succeeds":
            yield from _at_handler(0, likely={"kill", "freeze"}, usual={"terminate", "outage", "disconnect"})
            yield Choice(Rank.LIKELY, (KILL,), standby=2)
            yield Choice(Rank.LIKELY, (Fault("outage", IDLE), KILL), standby=2)
        case "backlog":
            yield from _at_handler(0, likely={"kill"}, usual={"freeze", "terminate", "outage", "disconnect"})
            yield from _at_handler(1, likely={"kill"})
        case "retried":
            yield from _at_handler(0, usual={"outage", "disconnect"})
            yield from _at_handler(1, likely={"kill", "freeze"} if retries == 1 else {"kill"})
        case "last-retry":
            yield from _at_handler(retries, likely={"kill", "freeze"})
        case "exhausted":
            yield from _at_handler(retries, likely={"kill"})
        case "cancelled-running":
            yield from _at_handler(0, likely={"kill"})
        case "delayed":
            yield Choice(Rank.USUAL, (Fault("outage", IDLE),))
        case "long":
            yield Choice(Rank.EXTRA, (KILL,))
        case "idle":
            yield from (Choice(Rank.USUAL, (Fault(kind, IDLE),)) for kind in ("terminate", "disconnect"))
            for point in (START, IDLE):
                for variant in ("terminate", "long", ""):
                    yield Choice(Rank.LIKELY if variant else Rank.USUAL, (Fault("outage", point, variant=variant),))
        case _:
            pass


def _at_handler(phase: int, likely: set[str] | None = None, usual: set[str] | None = None) -> Iterator[Choice]:
    for kind, variant in _AT_HANDLER:
        rank = Rank.LIKELY if kind in (likely or ()) else Rank.USUAL if kind in (usual or ()) else Rank.EXTRA
        yield Choice(rank, (Fault(kind, Point("handler", phase), variant=variant),))


def at_request(found: Found, *, is_new_step: bool, is_new_request: bool) -> Iterator[Choice]:
    """A request that another scenario also has can still leave a job in a new place, if it is part of a new step."""
    point = found.point
    is_new_step = is_new_step and found.regular and not found.background

    def choice(
        rank: Rank, kind: FaultKind, side: Side = "after", variant: Variant = "", *, cuts_step: bool = False
    ) -> Choice:
        is_new = is_new_step and (is_new_request or cuts_step)
        return Choice(rank if is_new else Rank.EXTRA, (Fault(kind, point, side, variant),))

    yield choice(Rank.LIKELY if point.returns_job else Rank.USUAL, "disconnect", cuts_step=point.returns_job)
    yield choice(Rank.USUAL, "disconnect", "before", cuts_step=point.place == "worker" and not point.returns_job)
    yield choice(Rank.EXTRA if point.place == "worker" else Rank.UNLIKELY, "outage", "before")
    if point.place != "worker":
        return
    yield choice(Rank.FIRST if point.returns_job else Rank.LIKELY, "kill", cuts_step=True)
    yield choice(Rank.UNLIKELY, "terminate")
    yield choice(Rank.UNLIKELY if point.returns_job else Rank.EXTRA, "freeze")
    if not found.background:
        yield Choice(Rank.USUAL if is_new_step and is_new_request else Rank.EXTRA, (hold(found),), standby=2)
        yield choice(Rank.EXTRA, "outage", variant="long")
        if not point.phase:
            yield choice(Rank.EXTRA, "terminate", variant="outlasts")


def at_cancel(found: Found) -> Iterator[Choice]:
    """At a request of a scenario in which the job is cancelled."""
    if found.point.place == "cancel":
        yield Choice(Rank.USUAL, (hold(found),))
        yield Choice(Rank.UNLIKELY, (Fault("disconnect", found.point, "before"),))
        yield Choice(Rank.EXTRA, (Fault("disconnect", found.point, "after"),))
    elif found.point.place == "worker":
        yield Choice(Rank.EXTRA, (Fault("kill", found.point),))


def in_recovery(found: Found, *, is_extra: bool) -> Iterator[Choice]:
    """At a request that follows a kill. `is_extra` says so of the second kill."""
    rank = Rank.LIKELY if found.regular and not found.point.phase else Rank.EXTRA
    yield Choice(Rank.EXTRA if is_extra else rank, (KILL, Fault("kill", found.point)))
    yield Choice(rank, (KILL, hold(found)), standby=3)
    yield Choice(Rank.EXTRA, (KILL, Fault("disconnect", found.point)))


def hold(found: Found, side: Side = "before") -> Fault:
    """Holding a request back leaves the most room for a race. A poll shows itself only by its reply."""
    return Fault("hold", found.point, "after" if found.polled else side, poll=found.poll)
