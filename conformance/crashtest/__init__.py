"""Crash tests: a real deployment behind a proxy, with each fault injected at each store request in turn."""

from .report import CrashProgress, CrashReport
from .run import crashtest

__all__ = ["CrashProgress", "CrashReport", "crashtest"]
