"""The cases of the wait timeline. A case says only which calls are made, and when: the model says what follows."""

from collections.abc import Mapping
from dataclasses import dataclass

Script = Mapping[float, str]
"""The calls made on one worker, by the second at which each is made."""


@dataclass(frozen=True)
class Case:
    id: str
    title: str
    story: str
    scripts: tuple[Script, ...]
    """One for each worker."""
    release: str | None = None
    """The call that the reader can make on the last worker, to end a wait that would otherwise never end."""


EXAMPLES = (
    Case(
        "pause-then-wait",
        "pause, then wait",
        "On a halted worker, wait asks only that nothing is running. It returns when job 1 ends, with two jobs left.",
        ({0.4: "pause", 0.8: "wait"},),
    ),
    Case(
        "idle-after-resume",
        "pause, wait, wait_until_idle, then resume",
        "A paused worker is not idle. wait_until_idle returns only after resume, once jobs 2 and 3 have run.",
        ({0.4: "pause", 0.8: "wait", 2.8: "wait_until_idle"},),
        release="resume",
    ),
    Case(
        "stop-now",
        "stop_and_wait, with jobs left",
        "A stop interrupts no job and loses none. Job 1 ends, and the other two stay pending.",
        ({0.8: "stop_and_wait"},),
    ),
    Case(
        "drain-then-stop",
        "wait_and_stop, then wait_until_stopped",
        "All three jobs run before the worker stops.",
        ({0.8: "wait_and_stop", 7.2: "wait_until_stopped"},),
    ),
)

WAITS = (
    Case(
        "wait",
        "wait",
        "wait returns once nothing is pending or running. It goes by the status now, so a pause releases it sooner.",
        ({0.8: "wait"}, {0.8: "wait", 3.2: "pause"}),
    ),
    Case(
        "wait_until_idle",
        "wait_until_idle",
        "wait_until_idle returns once the worker is idle with nothing pending. A stop keeps it blocked until a start.",
        ({0.8: "wait_until_idle"}, {0.8: "wait_until_idle", 1.2: "stop"}),
        release="start",
    ),
    Case(
        "wait_until_paused",
        "wait_until_paused",
        "wait_until_paused looks at the status alone. Running out of jobs does not end it; a pause does.",
        ({0.8: "wait_until_paused"},),
        release="pause",
    ),
    Case(
        "wait_until_stopped",
        "wait_until_stopped",
        "wait_until_stopped looks at the status alone. A pause does not end it; a stop does, once no job is running.",
        ({0.8: "wait_until_stopped", 3.2: "pause"},),
        release="stop",
    ),
    Case(
        "wait_and_pause",
        "wait_and_pause",
        "wait_and_pause is wait, then pause. The worker drains first, and is left paused.",
        ({0.8: "wait_and_pause"},),
    ),
    Case(
        "pause_and_wait",
        "pause_and_wait",
        "pause_and_wait is pause, then wait_until_paused. A bare pause, on worker 2, returns while job 1 still runs.",
        ({0.8: "pause_and_wait"}, {0.8: "pause"}),
    ),
    Case(
        "wait_and_stop",
        "wait_and_stop",
        "wait_and_stop is wait, then stop. It drains a running worker, but leaves the jobs of a paused one queued.",
        ({0.8: "wait_and_stop"}, {0.4: "pause", 0.8: "wait_and_stop"}),
    ),
    Case(
        "stop_and_wait",
        "stop_and_wait",
        "stop_and_wait is stop, then wait_until_stopped. A bare stop, on worker 2, returns while job 2 still runs.",
        ({3.2: "stop_and_wait"}, {3.2: "stop"}),
    ),
)
