"""A drawing as a file of each kind. The Graphviz that lays it out is the one inside pygraphviz's wheel."""

import os
import re
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

lazy import pygraphviz  # pyright: ignore[reportMissingTypeStubs]

from ..conformance.errors import InputError
from .drawing import Drawing
from .mermaid import mermaid_source
from .palette import PICTURES_IN_THE_DARK
from .wording import drawable
lazy from .dot import dot_source, layout_source

FORMATS = ("svg", "png", "pdf", "dot", "mmd")


def format_of(path: Path, formats: Sequence[str] = FORMATS) -> str:
    extension = path.suffix.lower().lstrip(".")
    if extension not in formats:
        raise InputError(f"cannot tell what to draw from the name {path}: end it in .{', .'.join(formats)}")
    return extension


def render(drawing: Drawing, file_format: str = "svg") -> bytes:
    """The content of a file, given one of `FORMATS`."""
    match file_format:
        case "mmd":
            return mermaid_source(drawing).encode()
        case "dot":
            return dot_source(drawing).encode()
        case "svg":
            return _tidied(_laid_out(layout_source(drawing), "svg").decode(), drawing.title).encode()
        case "png" | "pdf":
            return _laid_out(layout_source(drawing), file_format)
        case _:
            raise InputError(f"there is no format {file_format!r}. The formats are {', '.join(FORMATS)}")


def _laid_out(source: str, file_format: str) -> bytes:
    graph: Any = pygraphviz.AGraph(string=source)
    with _stderr_silenced():
        return graph.draw(format=file_format, prog="dot", args="-Gdpi=144" if file_format == "png" else "")


@contextmanager
def _stderr_silenced() -> Generator[None]:
    """The wheel's fontconfig is older than many systems' settings for it, and warns of them on every run."""
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as stderr:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


def _tidied(svg: str, title: str) -> str:
    """Give it a name and dark colours. Drop the ids, so that a page can hold several, and the edges' tooltips."""
    svg = re.sub(r"<!--.*?-->\n", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'<g id="\w+"', "<g", svg)
    svg = re.sub(r'(<g class="(?:edge|graph)"[^>]*>\n)<title>.*</title>\n', r"\1", svg)
    return svg.replace(
        ">", f' role="img">\n<title>{escape(drawable(title))}</title><style>{PICTURES_IN_THE_DARK}</style>', 1
    )
