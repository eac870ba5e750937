"""The templates. Every value is escaped unless it is marked as markup, which only our own drawings are."""

from functools import cache
from pathlib import Path
from typing import Any

lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..conformance import wording as shared
from . import lanes, palette, timeline_layout, wording
from .drawing import Drawing
from .formats import render
from .lifecycles import report_drawing


def filled(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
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
        "AXIS_WIDTH": timeline_layout.AXIS_WIDTH,
    }
    environment.filters |= {
        "counted": shared.counted,
        "additions_text": shared.additions_text,
        "combinations_text": shared.combinations_text,
        "coverage_text": shared.coverage_text,
        "known_rules": shared.known_rules,
        "rarity": shared.rarity,
        "rule_outcomes": shared.rule_outcomes,
        "rules_by_reason": shared.rules_by_reason,
        "rules_that_apply": shared.rules_that_apply,
        "target_title": shared.target_title,
        "duration": wording.duration,
        "shortened": wording.shortened,
        "failure_rows": timeline_layout.failure_rows,
        "witness_rows": timeline_layout.witness_rows,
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
