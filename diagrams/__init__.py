"""Pictures and pages, drawn from the model's tables and from histories.

A lifecycle is first a `Drawing`, which `render` turns into a file's content. A page is one string of HTML.
"""

from .crash_page import crash_page
from .drawing import Drawing
from .formats import FORMATS, format_of, render
from .histories import history_page, history_svg
from .lifecycles import attempt_drawing, audit_drawing, model_drawing, report_drawing
from .pages import audit_page, comparison_page, report_page, waits_page
from .saved import saved_report_drawing

__all__ = [
    "FORMATS",
    "Drawing",
    "attempt_drawing",
    "audit_drawing",
    "audit_page",
    "comparison_page",
    "crash_page",
    "format_of",
    "history_page",
    "history_svg",
    "model_drawing",
    "render",
    "report_drawing",
    "report_page",
    "saved_report_drawing",
    "waits_page",
]
