"""Holding a queue, a history or a log to the model.

The names below are imported on first use, since every Python adapter and every pytest run imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..model import Call
    from .errors import AdapterError, InputError, QueuespecError
    from .failures.replay import replay
    from .generators.state_machine import QueueMachine
    from .oracle.verification import verify
    from .phases.campaign import Progress
    from .phases.check import check
    from .report import Coverage, Failure, Report
    from .reporting.comparison import Comparison, compare, read_reports
    from .reporting.junit import junit_xml
    from .reporting.rulebook import Rulebook, rulebook
    from .runner.connection import Target
    from .target import Command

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

_HOMES = {
    ".model": ("Call",),
    "phases.campaign": ("Progress",),
    "phases.check": ("check",),
    "reporting.comparison": ("Comparison", "compare", "read_reports"),
    "runner.connection": ("Target",),
    "errors": ("AdapterError", "InputError", "QueuespecError"),
    "reporting.junit": ("junit_xml",),
    "reporting.rulebook": ("Rulebook", "rulebook"),
    "failures.replay": ("replay",),
    "report": ("Coverage", "Failure", "Report"),
    "generators.state_machine": ("QueueMachine",),
    "target": ("Command",),
    "oracle.verification": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
