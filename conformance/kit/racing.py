"""Making the calls of a burst overlap, although only one thread runs Python at a time."""

import random
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType

USUAL_SWITCH_INTERVAL = sys.getswitchinterval()
STUMBLING_STEPS = 80
STUMBLING_CHANCE = 0.1
FALLING_CHANCE = 0.5
LONGEST_FALL = 0.0006
"""Just after a lock is let go, where a check is parted from its act, a racer may lie long enough to be overtaken."""

_dice = random.Random()  # Not the shared generator, which Hypothesis seeds and watches.


class Race:
    """A barrier for the calls of one burst. Leaving the block waits for those that cannot block."""

    def __init__(self, size: int) -> None:
        self._barrier = threading.Barrier(size)
        self._ends: list[threading.Event] = []

    def __enter__(self) -> Race:
        sys.setswitchinterval(1e-5)
        return self

    def __exit__(self, *_: object) -> None:
        for end in self._ends:
            end.wait()
        sys.setswitchinterval(USUAL_SWITCH_INTERVAL)

    def enter(self, call: Callable[[], object], may_block: bool) -> tuple[Callable[[], None], Callable[[], None]]:
        """What the call's thread must run, and what it must run once it has done its bookkeeping."""
        end = threading.Event()
        if not may_block:
            self._ends.append(end)

        def race() -> None:
            self._barrier.wait()
            _stumble_through(call)

        return race, end.set


def _stumble_through(call: Callable[[], object]) -> None:
    """Give way to other threads at random, and only where the interpreter itself may switch.

    A call takes microseconds, less than it takes to wake a thread, so left alone racing calls seldom overlap.
    """
    steps = 0

    def stumble(frame: FrameType, event: str, called: object) -> None:
        nonlocal steps
        if event in ("call", "c_return"):
            steps += 1
            if steps > STUMBLING_STEPS:
                sys.setprofile(None)
            elif event == "c_return" and getattr(called, "__name__", "") in ("__exit__", "release"):
                if _dice.random() < FALLING_CHANCE:
                    time.sleep(_dice.uniform(0, LONGEST_FALL))
            elif _dice.random() < STUMBLING_CHANCE:
                time.sleep(1e-6)

    sys.setprofile(stumble)
    call()
    sys.setprofile(None)
