"""Drawing a report that was saved as JSON."""

from os import PathLike
from typing import Any

import msgspec

from ..conformance.errors import InputError
from ..conformance.report import Report
from ..conformance.reporting.saved_reports import completed, saved_report
from ..model import JOB_STATES, Lifecycle
from .drawing import Drawing
from .lifecycles import audit_drawing, report_drawing
lazy from ..conformance.audit import AuditReport


def saved_report_drawing(which: Lifecycle, path: str | PathLike[str]) -> Drawing:
    """Draw the JSON report of a check, a replay, a verification or an audit."""
    with saved_report(path) as fields:
        if "transitions" in fields:
            return _of_an_audit(which, fields)
        return report_drawing(which, completed(msgspec.convert(fields, Report)))


def _of_an_audit(which: Lifecycle, fields: dict[str, Any]) -> Drawing:
    if which != "job":
        raise InputError("an audit says nothing of workers: draw it with `diagram job`")
    report = msgspec.convert(fields, AuditReport)
    for move in report.transitions:
        if not {move.source, move.target} <= set(JOB_STATES):
            raise msgspec.ValidationError(f"{move.source!r} to {move.target!r} is not a move between job states")
    return audit_drawing(report)
