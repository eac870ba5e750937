"""A drawing in Graphviz's language."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

import graphviz  # pyright: ignore[reportMissingTypeStubs]

from ..model import STATUSES
from .drawing import BEGINNING, Arrow, Box, Drawing, Mark
from .palette import LIGHT
from .wording import drawable, shortened

_FONT = "Helvetica,Arial,sans-serif"


class _Plan(NamedTuple):
    """Hints for the layout. The states and arrows themselves come from the drawing."""

    order: tuple[str, ...]
    """From left to right."""
    spine: tuple[str, ...] = ()
    """The states that go in one straight line."""
    hanging: tuple[str, ...] = ()
    """The states that go straight below the one before, as long as only one arrow leads to them."""


_WORKER = _Plan(STATUSES, STATUSES)
_JOB = _Plan(
    order=(BEGINNING, "scheduled", "pending", "retry", "active", "completed", "archived", "deleted"),
    spine=(BEGINNING, "pending", "active", "completed", "deleted"),
    hanging=("scheduled", "archived"),
)
_CROWDED_JOB = _Plan((BEGINNING, "scheduled", "pending", "active", "retry", "completed", "archived", "deleted"))
"""With the administrative moves, a straight line would only force more arrows to cross."""
_CROWD = 15


def dot_source(drawing: Drawing) -> str:
    """With one labelled edge for each arrow, which is the form to edit or to parse."""
    graph = _empty_graph(drawing)
    for box in drawing.boxes:
        graph.node(box.state, **_box_style(box))
    for arrow in drawing.arrows:
        graph.edge(arrow.source, arrow.target, _table(_label(arrow)), arrowhead=arrow.head, **_stroke(arrow))
    return graph.source


def layout_source(drawing: Drawing) -> str:
    """With no edge labels, since dot runs other edges through them.

    A label is a node in the middle of its arrow, or, for a loop, part of its state's box.
    """
    job = _JOB if len(drawing.arrows) < _CROWD else _CROWDED_JOB
    plan = {"worker": _WORKER, "job": job, "attempt": _Plan(tuple(box.state for box in drawing.boxes))}[drawing.which]
    graph = _empty_graph(drawing)
    for box in drawing.boxes:
        loops = [arrow for arrow in drawing.arrows if arrow.source == arrow.target == box.state]
        graph.node(box.state, group="spine" * (box.state in plan.spine), **_box_style(box, loops))
    # Of two arrows between neighbours the first is the straight one: a worker's call, or a job's own move.
    arrows = sorted(drawing.arrows, key=lambda arrow: arrow.unprompted == (plan is _WORKER))
    arrows = [arrow for arrow in arrows if arrow.source != arrow.target]
    straight = set(pairwise(plan.spine))
    for arrow in arrows:
        hangs = arrow.target in plan.hanging and sum(other.target == arrow.target for other in arrows) == 1
        _add_arrow(graph, arrow, plan, (arrow.source, arrow.target) in straight, hangs)
        straight.discard((arrow.source, arrow.target))
    return graph.source


def _add_arrow(graph: Any, arrow: Arrow, plan: _Plan, is_straight: bool, hangs: bool) -> None:
    middle = f"{arrow.source} to {arrow.target}, {'unprompted' if arrow.unprompted else 'by a call'}"
    fill = LIGHT["red_wash" if arrow.mark is Mark.BROKEN else "panel"]
    shape = {"style": "rounded,filled", "color": fill, "width": "0", "height": "0", "margin": "0.08,0.03"}
    graph.node(middle, _table(_label(arrow)), group="spine" * is_straight, **shape)
    stroke = _stroke(arrow) | {"weight": "20" if is_straight else "2" if arrow.unprompted else "1"}
    if hangs:
        with graph.subgraph(graph_attr={"rank": "same"}) as column:
            column.edge(arrow.source, middle, dir="none", **stroke)
            column.edge(middle, arrow.target, arrowhead=arrow.head, **stroke)
    elif plan.order.index(arrow.source) < plan.order.index(arrow.target):
        graph.edge(arrow.source, f"{middle}:w", dir="none", **stroke)
        graph.edge(f"{middle}:e", arrow.target, arrowhead=arrow.head, **stroke)
    else:
        graph.edge(arrow.target, f"{middle}:w", dir="back", arrowtail=arrow.head, **stroke)
        graph.edge(f"{middle}:e", arrow.source, dir="none", **stroke)


def _empty_graph(drawing: Drawing) -> Any:
    graph: Any = graphviz.Digraph(drawing.which)
    graph.attr(label=_heading(drawing), labelloc="t", labeljust="l", fontname=_FONT, bgcolor=LIGHT["paper"], pad="0.2")
    graph.attr(rankdir="LR", nodesep="0.3", ranksep="0.28", mclimit="20")
    graph.attr("node", fontname=_FONT, shape="box", width="1.05", height="0.6")
    graph.attr("edge", fontname=_FONT, arrowsize="0.8")
    return graph


def _box_style(box: Box, loops: Sequence[Arrow] = ()) -> dict[str, str]:
    if box.state == BEGINNING:
        return {"shape": "point", "width": "0.18", "height": "0.18", "color": LIGHT["ink"]}
    colour = "ink" if box.reached else "faint"
    lines = [_text(box.state, colour, "b", 15), *(_text(remark, "faint", size=11) for remark in box.remarks)]
    return {
        "label": _table([*lines, *(line for loop in loops for line in _label(loop))]),
        "style": "rounded,filled,dashed" if box.optional else "rounded,filled",
        "color": LIGHT[loops[0].colour if loops else colour],
        "penwidth": str(loops[0].weight if loops else 1),
        "fillcolor": LIGHT["blue_wash" if box.reached else "paper"],
    }


def _stroke(arrow: Arrow) -> dict[str, str]:
    style = "dashed" if arrow.unprompted else "solid"
    return {"style": style, "color": LIGHT[arrow.colour], "penwidth": str(arrow.weight)}


def _label(arrow: Arrow) -> list[str]:
    return [
        _text(line, label.mark.colour if label.mark else arrow.colour, "i" if arrow.unprompted else "b")
        for label in arrow.labels
        for line in label.lines
    ]


def _heading(drawing: Drawing) -> str:
    key = [
        _text("solid: a call", "ink" if drawing.key else "blue", "b"),
        _text("dashed: unprompted", "ink", "i"),
        _text("in brackets: a guard", "ink"),
        *(_text(f"{mark.sign} {meaning}", mark.colour) for mark, meaning in drawing.key),
    ]
    cells = '<td width="16"></td>'.join(f"<td>{entry}</td>" for entry in key)
    title = _text(shortened(drawing.title, 80), "ink", "b", 18)
    rows = f'<tr><td colspan="{2 * len(key)}" align="left" height="30">{title}</td></tr><tr>{cells}<td></td></tr>'
    return f'<<table border="0" cellspacing="0" cellpadding="0">{rows}<tr><td height="20"></td></tr></table>>'


def _table(lines: Iterable[str]) -> str:
    rows = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="0">{rows}</table>>'


def _text(text: str, colour: str, face: str = "", size: int = 13) -> str:
    text = escape(drawable(text)).replace("\\", "\\\\")  # Graphviz would put the graph's name in place of \G.
    return f'<font color="{LIGHT[colour]}" point-size="{size}">{f"<{face}>{text}</{face}>" if face else text}</font>'
