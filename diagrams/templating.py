"""The templates. Every value is escaped unless it is marked as markup, which only our own drawings are."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import lanes, palette, strips, wording
from .drawing import Drawing
from .formats import render
from .lifecycles import report_drawing

if TYPE_CHECKING:
    from jinja2 import Environment


def filled(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment: Any = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_drawable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "palette": palette,
        "LANE_HEIGHT": lanes.LANE_HEIGHT,
        "TEXT_HEIGHT": lanes.TEXT_HEIGHT,
        "AXIS_WIDTH": strips.AXIS_WIDTH,
    }
    environment.filters |= {
        "counted": wording.counted,
        "duration": wording.duration,
        "shortened": wording.shortened,
        "failure_strips": strips.failure_strips,
        "witness_strips": strips.witness_strips,
        "report_drawing": report_drawing,
        "svg": _svg,
        "number": "{:,}".format,
        "percent": "{:.2%}".format,
    }
    return environment


def _svg(drawing: Drawing) -> str:
    return render(drawing, "svg").decode()


def _drawable(value: object) -> object:
    return wording.drawable(value) if type(value) is str else value
