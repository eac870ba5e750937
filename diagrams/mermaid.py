"""A drawing as a Mermaid flowchart. Mermaid's state diagrams have only one kind of line."""

import re
from collections.abc import Iterable, Iterator

from .drawing import BEGINNING, Drawing
from .palette import LIGHT
from .wording import drawable


def mermaid_source(drawing: Drawing) -> str:
    return "flowchart LR\n" + "".join(f"  {statement}\n" for statement in _statements(drawing))


def _statements(drawing: Drawing) -> Iterator[str]:
    key = ("solid: a call", "dotted: unprompted", *(f"{mark.sign} {meaning}" for mark, meaning in drawing.key))
    yield f"key[{_quoted([drawing.title, *key])}]"
    yield "style key fill:none,stroke:none"
    for box in drawing.boxes:
        yield f'{box.state}((" "))' if box.state == BEGINNING else f"{box.state}({_quoted([box.state, *box.remarks])})"
        if box.optional:
            yield f"style {box.state} stroke-dasharray:5 4"
    for index, arrow in enumerate(drawing.arrows):
        label = _quoted(line for label in arrow.labels for line in label.lines)
        yield f"{arrow.source} {'-.->' if arrow.unprompted else '-->'}|{label}| {arrow.target}"
        if arrow.mark:
            yield f"linkStyle {index} stroke:{LIGHT[arrow.colour]},stroke-width:{arrow.weight}px"


def _quoted(lines: Iterable[str]) -> str:
    """All punctuation that could be Mermaid, Markdown or HTML goes in as Mermaid's character references."""
    safe = (re.sub(r"""["#$%&*:;<>\\`{|}~]""", lambda found: f"#{ord(found[0])};", drawable(line)) for line in lines)
    return f'"{"<br/>".join(safe)}"'
