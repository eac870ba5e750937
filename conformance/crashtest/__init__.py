"""Crash tests: a real deployment behind a proxy, with each fault injected at each store request in turn.

The functions are imported on first use, since reading a report or a saved trial needs none of the machinery.
"""

from .report import CrashProgress, CrashReport
lazy from .run import crashtest, replay_trial

__all__ = ["CrashProgress", "CrashReport", "crashtest", "replay_trial"]
