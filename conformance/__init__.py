"""Holding a queue, a history or a log to the model.

The names below are imported on first use, since every Python adapter and every pytest run imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..model import Call
    from .checking.campaign import Progress
    from .checking.phases import check
    from .checking.state_machine import QueueMachine
    from .driving.connection import Target
    from .errors import AdapterError, InputError, QueuespecError
    from .failures.replaying import replay
    from .judging.verifying import verify
    from .report import Coverage, Failure, Report
    from .reporting.comparing import Comparison, compare, read_reports
    from .reporting.junit import junit_xml
    from .reporting.listing import Rulebook, rulebook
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
    "checking.campaign": ("Progress",),
    "checking.phases": ("check",),
    "reporting.comparing": ("Comparison", "compare", "read_reports"),
    "driving.connection": ("Target",),
    "errors": ("AdapterError", "InputError", "QueuespecError"),
    "reporting.junit": ("junit_xml",),
    "reporting.listing": ("Rulebook", "rulebook"),
    "failures.replaying": ("replay",),
    "report": ("Coverage", "Failure", "Report"),
    "checking.state_machine": ("QueueMachine",),
    "target": ("Command",),
    "judging.verifying": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
