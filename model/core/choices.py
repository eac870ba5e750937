"""Where sound queues differ: the named choices, and the profiles that fix them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import TYPE_CHECKING

Domains = Mapping[str, tuple[str, ...]]
"""For each choice, the values that are still possible."""


@dataclass(frozen=True)
class Choice:
    """The first value is the spec's own."""

    name: str
    question: str
    values: tuple[str, ...]
    learnt: bool = True
    """False if the first value holds unless the adapter declares another."""
    lax: str | None = None
    """A value that allows all that the first does, so that no queue's behaviour rules it out."""


_PLACES = ("back", "front", "original")
_WHICH_TIMED = ("no", "yes", "retrying_only")
_EITHER = "back_or_original"
_DUE_PLACES = (*_PLACES, _EITHER)

CHOICES = {
    choice.name: choice
    for choice in (
        Choice("resume_while_pausing", "Does resume work while jobs are still running?", ("refused", "accepted")),
        Choice("needless_start", "What does start do when idle or running?", ("refused", "ignored")),
        Choice("needless_pause", "What does pause do when already paused or pausing?", ("accepted", "refused")),
        Choice("needless_resume", "What does resume do when not paused?", ("accepted", "refused")),
        Choice("calls_when_stopped", "What do pause and resume do after a stop?", ("refused", "ignored")),
        Choice("needless_tune", "What does tune to the present limit do?", ("refused", "accepted")),
        Choice("tune_while_paused", "Does tune work when paused or pausing?", ("refused", "accepted")),
        Choice("tune_while_stopped", "Does tune work before a start or after a stop?", ("refused", "accepted")),
        Choice(
            "idle_wait_while_paused", "What does wait_until_idle do on an empty paused queue?", ("blocks", "returns")
        ),
        Choice(
            "idle_wait_while_stopped",
            "What does wait_until_idle do on an empty stopped or unstarted queue?",
            ("blocks", "returns"),
        ),
        Choice("cancelled_counted", "Does a cancelled job still count as pending?", ("no", "until_reached")),
        Choice("cancel_when_active", "What does cancel do to a running job?", ("refused", "ignored")),
        Choice("cancel_when_closed", "What does cancel do to a job that has ended?", ("refused", "ignored")),
        Choice("timed_jobs_counted", "Do scheduled and retrying jobs count as pending?", _WHICH_TIMED),
        Choice("timed_jobs_hold_waits", "Do scheduled and retrying jobs hold up a wait?", _WHICH_TIMED),
        Choice("exhausted", "What becomes of a job with no retries left?", ("archived", "dropped")),
        Choice("scheduled_rejoins", "Where does a scheduled job join the line?", _DUE_PLACES, lax=_EITHER),
        Choice("retry_rejoins", "Where does a retried job rejoin the line?", _DUE_PLACES, lax=_EITHER),
        Choice("run_now_rejoins", "Where does run_now put a job in the line?", _PLACES),
        Choice(
            "run_now_retries",
            "What does run_now do to an archived job's retry count?",
            ("kept", "reset", "one_more_spent"),
        ),
        Choice("moves_from_completed", "Do run_now and archive take a completed job?", ("accepted", "refused")),
        Choice(
            "timers_fire",
            "When must a job that is due become pending?",
            ("always", "when_it_could_start"),
            lax="when_it_could_start",
        ),
        Choice("key_held", "How long does a job keep its ID from others?", ("while_pending", "until_deleted")),
        Choice("crashed_job", "What does recovery do with a crashed job?", ("failed", "to_front", "to_back")),
        Choice("requeue_spends_retry", "Does putting a crashed job back in line use up a retry?", ("no", "yes")),
        Choice("pause_after_crash", "Is the new worker paused if the crashed one was?", ("no", "yes")),
        Choice("expiry", "When is a job deleted once its retention is over?", ("promptly", "lazily"), learnt=False),
        Choice("new_limit", "When does a tuned limit take hold?", ("at_once", "at_next_fetch"), learnt=False),
        Choice("timer_order", "In what order do jobs that fall due together join?", ("any", "by_due"), learnt=False),
        Choice("prefetch", "May a slot take a batch of jobs at once?", ("off", "on"), learnt=False),
    )
}


def _as_specified(*names: str) -> dict[str, str]:
    return {name: CHOICES[name].values[0] for name in names}


_WHERE_THE_PAGES_MEET = _as_specified("timed_jobs_counted", "timed_jobs_hold_waits")

PROFILES: Mapping[str, Mapping[str, str]] = {
    "common": {},
    "reference": _as_specified(*CHOICES),
    "varmq": {
        **_WHERE_THE_PAGES_MEET,
        **_as_specified("resume_while_pausing", "needless_pause", "needless_resume", "calls_when_stopped"),
        **_as_specified("needless_start", "needless_tune", "tune_while_paused", "tune_while_stopped"),
        **_as_specified("idle_wait_while_paused", "idle_wait_while_stopped"),
        **_as_specified("cancel_when_active", "cancel_when_closed", "key_held"),
        "cancelled_counted": "until_reached",
    },
    "asynq": {
        **_WHERE_THE_PAGES_MEET,
        **_as_specified("exhausted", "scheduled_rejoins", "retry_rejoins", "run_now_rejoins", "run_now_retries"),
        **_as_specified("moves_from_completed", "timers_fire", "crashed_job"),
        "resume_while_pausing": "accepted",
        "needless_pause": "refused",
        "needless_resume": "refused",
        "key_held": "until_deleted",
        "pause_after_crash": "yes",
        "timer_order": "by_due",
    },
}
"""A profile fixes what its queue's own documentation speaks of, and leaves the rest open."""


class Undecided(Exception):
    """The model consulted an open choice. Whoever drives it tries each value in turn."""

    def __init__(self, name: str) -> None:
        self.name = name


class Choices(dict[str, str]):
    """The fixed choices by name. Reading an open one raises `Undecided`. Equal ones are one object: see `choosing`."""

    def __init__(self, domains: Domains) -> None:
        super().__init__({name: values[0] for name, values in domains.items() if len(values) == 1})
        self.domains = domains

    def __missing__(self, name: str) -> str:
        raise Undecided(name)

    if TYPE_CHECKING:

        def __hash__(self) -> int: ...  # pyright: ignore[reportIncompatibleVariableOverride]

    else:
        __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__

    @cache  # noqa: B019 (equal choices are one object, which lives for ever anyway)
    def forks(self, name: str) -> tuple["Choices", ...]:
        return tuple(self.narrowed({name: value}) for value in self.domains[name])

    def narrowed(self, fixed: Mapping[str, str]) -> "Choices":
        return choosing({**self.domains, **{name: (value,) for name, value in fixed.items()}})

    @cached_property
    def likeliest(self) -> "Choices":
        """Every open choice fixed at its first possible value."""
        return choosing({name: values[:1] for name, values in self.domains.items()})


def choosing(domains: Domains) -> Choices:
    return _interned(tuple(domains[name] for name in CHOICES))


@cache
def _interned(domains: tuple[tuple[str, ...], ...]) -> Choices:
    return Choices(dict(zip(CHOICES, domains, strict=True)))


def either_of(settings: Iterable[Choices]) -> Choices:
    """The narrowest choices that allow each of `settings`."""
    first, *others = settings
    if not others:
        return first
    possible = {(name, value) for each in (first, *others) for name in CHOICES for value in each.domains[name]}
    return choosing({name: tuple(v for v in CHOICES[name].values if (name, v) in possible) for name in CHOICES})


def simplified(settings: set[Choices]) -> set[Choices]:
    """The same settings in fewer pieces: two become one if they differ in one choice, or one holds the other."""
    for one, other in combinations(settings, 2):
        both = either_of((one, other))
        if both in (one, other) or sum(one.domains[name] != other.domains[name] for name in CHOICES) == 1:
            return simplified(settings - {one, other} | {both})
    return settings


def profile(name: str, declared: Mapping[str, str] | None = None) -> Choices:
    """A profile's choices, with `declared` ones over them. The rest are open."""
    unfixed = choosing({c.name: c.values if c.learnt else c.values[:1] for c in CHOICES.values()})
    return unfixed.narrowed({**PROFILES[name], **(declared or {})})
