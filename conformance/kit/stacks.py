"""Showing where an adapter that hangs is stuck."""

import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any

FRAMES_SHOWN = 5
_KIT = Path(__file__).parent


def stacks(threads: Iterable[threading.Thread], tasks: Iterable[Any] = ()) -> str:
    """The innermost frames of each thread and asyncio task. Those that are at the same place are shown once."""
    frames = sys._current_frames()  # pyright: ignore[reportPrivateUsage]
    names_at: defaultdict[str, list[str]] = defaultdict(list)
    for thread in threads:
        if frame := frames.get(thread.ident or 0):
            names_at[_shown([each for each, _ in traceback.walk_stack(frame)])].append(thread.name)
    for task in tasks:
        names_at[_shown([*_awaiting(task.get_coro())][::-1])].append(task.get_name())
    parts = [f"  {', '.join(names)}:\n{place}" for place, names in names_at.items() if place]
    return "\n".join(["The adapter's stacks, innermost call first:", *parts])


def _awaiting(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await


def _shown(frames: list[FrameType]) -> str:
    """Nothing, for one of the kit's own threads that is idle."""
    outside = [frame for frame in frames if frame.f_code.co_filename != threading.__file__]
    if all(Path(frame.f_code.co_filename).parent == _KIT for frame in outside):
        return ""
    return "\n".join(
        f"    {frame.f_code.co_name} ({Path(frame.f_code.co_filename).name}, line {frame.f_lineno})"
        for frame in outside[:FRAMES_SHOWN]
    )
