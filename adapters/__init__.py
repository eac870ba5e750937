"""The queues that come with an adapter, and what it takes to start one."""

from .targets import TARGETS, Target, open_target

__all__ = ["TARGETS", "Target", "open_target"]
