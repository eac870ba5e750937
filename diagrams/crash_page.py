"""The HTML report of a crash test."""

from ..conformance.crashtest import CrashReport
from ..conformance.crashtest.narration import sentence
from ..conformance.crashtest.outcome import EFFECTS
from ..conformance.crashtest.witness import parts_of
from ..model.delivery import DELIVERY_RULES
from .crash_timeline import timeline_of
from .templating import filled


def crash_page(report: CrashReport) -> str:
    """The verdict, what each fault does to a job, each failure as a timeline, and the rules."""
    return filled(
        "crash.html.jinja",
        report=report,
        timelines=[timeline_of(parts_of(failure)[1]) for failure in report.failures],
        effects=EFFECTS,
        rules=DELIVERY_RULES,
        sentence=sentence,
    )
