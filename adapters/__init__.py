"""The queues that come with an adapter, and what it takes to start one."""

from .targets import TARGETS, Target, open_target
from .templates import Scaffold, scaffold

__all__ = ["TARGETS", "Scaffold", "Target", "open_target", "scaffold"]
