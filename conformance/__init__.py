"""Holding a queue, a history or a log to the model.

The names below are imported on first use, since every Python adapter and every pytest run imports this package.
"""

lazy from ..model import Call
lazy from .errors import AdapterError, InputError, QueuespecError
lazy from .failures.replay import replay
lazy from .generators.state_machine import QueueMachine
lazy from .oracle.verification import verify
lazy from .phases.campaign import Progress
lazy from .phases.check import check
lazy from .report import Coverage, Failure, Report
lazy from .reporting.comparison import Comparison, compare, read_reports
lazy from .reporting.junit import junit_xml
lazy from .reporting.rulebook import Rulebook, rulebook
lazy from .runner.connection import Target
lazy from .target import Command

__all__ = [
    "AdapterError",
    "Call",
    "Command",
    "Comparison",
    "Coverage",
    "Failure",
    "InputError",
    "Progress",
    "QueueMachine",
    "QueuespecError",
    "Report",
    "Rulebook",
    "Target",
    "check",
    "compare",
    "junit_xml",
    "read_reports",
    "replay",
    "rulebook",
    "verify",
]
