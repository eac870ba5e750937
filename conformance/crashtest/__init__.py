"""Crash tests: a real deployment behind a proxy, with each fault injected at each store request in turn.

The functions are imported on first use, since reading a report or a saved trial needs none of the machinery.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .report import CrashProgress, CrashReport

if TYPE_CHECKING:
    from .run import crashtest, replay_trial

__all__ = ["CrashProgress", "CrashReport", "crashtest", "replay_trial"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(".run", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
