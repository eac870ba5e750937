"""Settings of all the choices: the named profiles, and ways to combine settings."""

from collections.abc import Iterable, Mapping
from functools import cache, reduce
from itertools import combinations

from .core.choices import Choices, choosing
from .tables import CHOICES


def _as_specified(*names: str) -> dict[str, str]:
    return {name: CHOICES[name].values[0] for name in names}


_IN_BOTH_MANUALS = _as_specified("timed_jobs_counted", "timed_jobs_hold_waits")

PROFILES: Mapping[str, Mapping[str, str]] = {
    "common": {},
    "reference": _as_specified(*CHOICES),
    "varmq": {
        **_IN_BOTH_MANUALS,
        **_as_specified("resume_while_pausing", "needless_pause", "needless_resume", "calls_when_stopped"),
        **_as_specified("needless_start", "needless_tune", "tune_while_paused", "tune_while_stopped"),
        **_as_specified("idle_wait_while_paused", "idle_wait_while_stopped"),
        **_as_specified("cancel_when_active", "cancel_when_closed", "key_held"),
        **_as_specified("add_after_stop", "add_after_context", "backlog_at_stop", "backlog_at_context_end"),
        **_as_specified("start_after_stop", "start_while_stopping", "stop_before_start", "needless_stop"),
        **_as_specified("pause_before_start", "cancel_takes_effect", "cancelled_job", "succeeded"),
        **_as_specified("start_while_paused", "retry_after_cancel", "success_after_cancel", "wait_job_after_cancel"),
        "cancelled_counted": "until_reached",
    },
    "asynq": {
        **_IN_BOTH_MANUALS,
        **_as_specified("exhausted", "scheduled_rejoins", "retry_rejoins", "run_now_rejoins", "run_now_retries"),
        **_as_specified("moves_from_completed", "timers_fire", "crashed_job"),
        **_as_specified("succeeded", "needless_run_now", "timeout_effect", "add_after_stop", "backlog_at_stop"),
        "resume_while_pausing": "accepted",
        "needless_pause": "refused",
        "needless_resume": "refused",
        "key_held": "until_deleted",
        "pause_after_crash": "yes",
        "timer_order": "by_due",
    },
}
"""A profile fixes what its queue's own documentation speaks of, and leaves the rest open."""


def profile(name: str, declared: Mapping[str, str] | None = None) -> Choices:
    """A profile's choices, with `declared` ones over them. The rest are open."""
    unfixed = choosing({c.name: c.learnable for c in CHOICES.values()})
    return unfixed.narrowed({**PROFILES[name], **(declared or {})})


def either_of(settings: Iterable[Choices]) -> Choices:
    """The narrowest choices that allow each of `settings`."""
    return reduce(_either, settings)


@cache
def _either(one: Choices, other: Choices) -> Choices:
    both = {name: {*values, *other.domains[name]} for name, values in one.domains.items()}
    return choosing({name: tuple(v for v in CHOICES[name].values if v in values) for name, values in both.items()})


@cache
def _are_adjacent(one: Choices, other: Choices) -> bool:
    """Whether they differ in one choice, or one holds the other."""
    return _either(one, other) in (one, other) or sum(one.domains[n] != other.domains[n] for n in CHOICES) == 1


def simplified(settings: set[Choices]) -> set[Choices]:
    """The same settings in fewer pieces."""
    for one, other in combinations(settings, 2):
        if _are_adjacent(one, other):
            return simplified(settings - {one, other} | {_either(one, other)})
    return settings
