"""A trial's events as the few steps that a reader needs."""

from collections.abc import Sequence

from ..report import FailureStep
from .outcome import Event

_MOST_STEPS = 40


def relevant(events: Sequence[Event]) -> list[Event]:
    """Leaves out a worker's start-up and its heartbeats, and a command's own requests, unless a fault struck there."""
    kept: list[Event] = []
    busy: set[str] = set()
    routine: set[tuple[str, str]] = set()
    recent: set[tuple[str, str, str]] = set()
    for event, following in zip(events, [*events[1:], None], strict=False):
        if event.kind == "attempt" or (event.job and event.kind == "request" and event.who.startswith("worker")):
            busy.add(event.who)
        if event.kind != "request":
            kept.append(event)
            recent.clear()
            continue
        if event.who not in busy:
            routine.add((event.who, event.text))
        is_news = (event.who, event.text, event.job) not in recent and event.who in busy
        is_struck = following is not None and following.kind == "fault" and following.detail.endswith(event.text)
        if is_struck or (is_news and (event.job or (event.who, event.text) not in routine)):
            kept.append(event)
        recent.add((event.who, event.text, event.job))
    if len(kept) > _MOST_STEPS:
        half = _MOST_STEPS // 2
        return [
            *kept[:half],
            Event(kept[half].t, "...", "command", f"{len(kept) - 2 * half} more steps"),
            *kept[-half:],
        ]
    return kept


def sentence(event: Event) -> str:
    return f"{event.who}: {event.text}" if event.kind == "request" else f"{event.who} {event.text}"


def steps(events: Sequence[Event]) -> list[FailureStep]:
    return [FailureStep(sentence(event), event.detail) for event in relevant(events)]
