"""Turning how an op ended into its return line."""

import traceback
from pathlib import Path
from typing import cast

from .adapter import Refused
from .gates import Line


def returned(call: Line, result: object) -> Line:
    return {**cast(Line, result), "id": call["id"]} if isinstance(result, dict) else {"id": call["id"]}


def raised(call: Line, error: BaseException) -> Line:
    if isinstance(error, Refused):
        return {"id": call["id"], "error": str(error)}
    return {"id": call["id"], "error": "adapter", "message": described(error)}


def described(error: BaseException) -> str:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    file = Path(frame.f_code.co_filename)
    where = "" if file.parent == Path(__file__).parent else f" ({file.name}, line {line})"
    return f"{type(error).__name__}: {error}{where}"
