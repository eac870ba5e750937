"""Numbers and users' text, made fit to stand in a picture."""

import re
from collections.abc import Sequence
from itertools import takewhile

_UNDRAWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def drawable(text: str) -> str:
    """Spell out what XML forbids, and what would reorder the text around it."""
    return _UNDRAWABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def distinct_ends(names: Sequence[str], most: int = 24) -> list[str]:
    """Long names less the whole words that they all begin with, so that what tells them apart is kept."""
    if len(names) < 2 or max(map(len, names)) <= most:
        return list(names)
    columns = zip(*(name[:-1] for name in names), strict=False)
    prefix = "".join(column[0] for column in takewhile(lambda column: len({*column}) == 1, columns))
    shared = len(re.sub(r"[^\W_]*$", "", prefix))
    return [f"…{name[shared:]}" if shared > 1 else name for name in names]


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60), ("s", 1)):
        if seconds >= length:
            return f"{round(seconds / length, 1):,g} {unit}"
    return f"{round(seconds * 1000, 2):g} ms"
