"""The HTML pages. Each is one string that needs no other file and no network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..conformance.report import Report
from ..model import CHOICES, FEATURES, job_moves
from .cases import EXAMPLES, WAITS
from .lifecycles import audit_drawing
from .templating import filled
from .traces import JOB_SECONDS
from .variants import takes_of

if TYPE_CHECKING:
    from ..conformance.audit import AuditReport, Violation


def report_page(report: Report) -> str:
    """The verdict of a check, a replay or a verification, then its failures, coverage, rules and choices."""
    return filled("report.html.jinja", report=report, concerns=FEATURES, choices=CHOICES.values())


def comparison_page(reports: Sequence[Report]) -> str:
    """Several reports, with their rules and choices side by side."""
    return filled("comparison.html.jinja", reports=reports, concerns=FEATURES, choices=CHOICES.values())


def audit_page(report: "AuditReport") -> str:
    """The verdict on a log, then the first illegal moves of each kind, the counts, the times and the unfinished."""
    violations: dict[tuple[str, str], list[Violation]] = defaultdict(list)
    for violation in report.violations:
        violations[violation.source, violation.target].append(violation)
    drawing = audit_drawing(report)
    return filled("audit.html.jinja", report=report, violations=violations, moves=job_moves(), drawing=drawing)


def waits_page() -> str:
    """The worked examples and the eight waits, as the model runs them, with a player."""
    groups = {"Worked examples": list(map(takes_of, EXAMPLES)), "The eight waits": list(map(takes_of, WAITS))}
    return filled("waits.html.jinja", groups=groups, job_seconds=JOB_SECONDS)
