"""Holding a queue, a history or a log to the model.

The names below are imported on first use, since every Python adapter and every pytest run imports this package.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..model import Call
    from .campaign import Progress
    from .checking import check
    from .comparing import Comparison, compare, read_reports
    from .connection import Target
    from .errors import AdapterError, InputError, QueuespecError
    from .junit import junit_xml
    from .listing import Rulebook, rulebook
    from .replaying import replay
    from .report import Coverage, Failure, Report
    from .state_machine import QueueMachine
    from .target import Command
    from .verifying import verify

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
    "campaign": ("Progress",),
    "checking": ("check",),
    "comparing": ("Comparison", "compare", "read_reports"),
    "connection": ("Target",),
    "errors": ("AdapterError", "InputError", "QueuespecError"),
    "junit": ("junit_xml",),
    "listing": ("Rulebook", "rulebook"),
    "replaying": ("replay",),
    "report": ("Coverage", "Failure", "Report"),
    "state_machine": ("QueueMachine",),
    "target": ("Command",),
    "verifying": ("verify",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
