"""Reading back what `--json` wrote."""

from collections.abc import Generator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError


@contextmanager
def saved_report(path: str | PathLike[str]) -> Generator[dict[str, Any]]:
    """The file's fields. If the block cannot convert them to a report, that too is an `InputError`."""
    try:
        yield msgspec.json.decode(Path(path).read_text("utf-8-sig"), type=dict[str, Any])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a report as --json writes it: {error}") from None
