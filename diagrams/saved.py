"""Drawing a report that was saved as JSON."""

from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ..conformance.errors import InputError
from ..conformance.report import Report
from ..model import JOB_STATES, Lifecycle
from .drawing import Drawing
from .lifecycles import audit_drawing, report_drawing


def saved_report_drawing(which: Lifecycle, path: str | PathLike[str]) -> Drawing:
    """Draw the JSON report of a check, a replay, a verification or an audit."""
    try:
        fields = msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=dict[str, Any])
        if "transitions" in fields:
            return _of_an_audit(which, fields)
        return report_drawing(which, msgspec.convert(fields, Report))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a report as --json writes it: {error}") from None


def _of_an_audit(which: Lifecycle, fields: dict[str, Any]) -> Drawing:
    from ..conformance.audit import AuditReport

    if which != "job":
        raise InputError("an audit says nothing of workers: draw it with `diagram job`")
    report = msgspec.convert(fields, AuditReport)
    for move in report.transitions:
        if not {move.source, move.target} <= set(JOB_STATES):
            raise msgspec.ValidationError(f"{move.source!r} to {move.target!r} is not a move between job states")
    return audit_drawing(report)
