"""The queues that come with an adapter, and what it takes to start one."""

lazy from .targets import TARGETS, Target, open_target
lazy from .templates import Scaffold, scaffold

__all__ = ["TARGETS", "Scaffold", "Target", "open_target", "scaffold"]
