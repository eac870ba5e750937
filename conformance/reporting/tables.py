"""Tables, as aligned text and as Markdown."""

import re
from collections.abc import Sequence

from ..wording import one_line

Cells = Sequence[str]


def text_table(heads: Cells, rows: Sequence[Cells]) -> str:
    lines = [[one_line(cell) for cell in line] for line in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)


def markdown_table(heads: Cells, rows: Sequence[Cells]) -> str:
    """The cells are Markdown already: see `escaped`."""
    head, *body = ("| " + " | ".join(line) + " |" for line in (heads, *rows))
    return "\n".join((head, "|---" * len(heads) + "|", *body))


def escaped(text: str) -> str:
    """Text that stays text in a cell of Markdown. An underscore inside a word is harmless."""
    return re.sub(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", one_line(text))
