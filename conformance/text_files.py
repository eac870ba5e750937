"""Opening a user's log or history, which may be gzipped."""

import gzip
import io
import zlib
from collections.abc import Generator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import Any, BinaryIO, TextIO, cast

from .errors import InputError

_GZIP = b"\x1f\x8b"


@contextmanager
def open_text(source: str | PathLike[str] | BinaryIO, what: str, errors: str = "strict") -> Generator[TextIO]:
    """UTF-8 text from a path, or from a stream, which stays open. `what` is its name in messages."""
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(open(source, "rb", 0)) if isinstance(source, str | PathLike) else source
            buffered = io.BufferedReader(cast(Any, raw))
            stack.callback(buffered.detach)
            stream = gzip.GzipFile(fileobj=buffered) if buffered.peek(2).startswith(_GZIP) else buffered
            text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors)
            stack.callback(text.detach)
            yield text
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"cannot read {what}: its gzip data is damaged or incomplete ({error})") from None
    except OSError as error:
        raise InputError(f"cannot read {error.filename or what}: {error.strerror}") from None
