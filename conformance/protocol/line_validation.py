"""What a line must be for its history to be told or drawn, even where nothing has judged it."""

from typing import Any

from msgspec import Struct

from ..report import Line
from .wire import typed


class _DrawableLine(Struct):
    """The fields that the telling looks into. It shows any other as text, whatever that holds."""

    id: int | float | str | bool | None = None
    op: str | None = None
    queues: list[dict[str, Any]] | dict[str, Any] | int | float | str | bool | None = None


def validate_line(line: Line) -> None:
    """Raise `ProtocolError` if it is not."""
    typed(line, _DrawableLine)
