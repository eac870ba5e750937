"""Requests, options and outcomes as Redis holds them: msgpack, and never pickle."""

from functools import lru_cache

import msgspec

from .errors import EncodingError, JobFailed
from .job import Outcome, describe, is_failure
from .options import Options
from .redis_values import pack_value, unpack_value

pack = msgspec.msgpack.Encoder().encode
unpack = msgspec.msgpack.Decoder().decode

_RETURNED_NONE = b"R" + pack_value(None)


@lru_cache(maxsize=256)
def pack_options(options: Options) -> bytes:
    """In Python a bool passes for a number, but msgpack would not give it back as one."""
    fields: dict[str, object] = msgspec.to_builtins(options)
    return pack({name: int(value) if isinstance(value, bool) else value for name, value in fields.items()})


@lru_cache(maxsize=256)
def unpack_options(packed: bytes) -> Options:
    return msgspec.msgpack.decode(packed, type=Options)


def pack_outcome(outcome: Outcome) -> bytes:
    """A letter for the kind, then the result or the text of the error. A job that was cancelled has no bytes at all."""
    result, error = outcome
    if result is None and error is None:
        return _RETURNED_NONE
    if is_failure(error):
        return b"F" + describe(error).encode(errors="backslashreplace")
    try:
        return b"R" + pack_value(result, "result")
    except EncodingError as unstorable:  # The job's work is done, so failing it would only have it done again.
        return b"E" + f"the job succeeded, but {unstorable}".encode(errors="backslashreplace")


def unpack_outcome(packed: bytes) -> Outcome | None:
    kind, body = packed[:1], packed[1:]
    if kind == b"E":
        raise EncodingError(body.decode())
    if kind == b"F":
        return None, JobFailed(body.decode())
    return (unpack_value(body, "result"), None) if kind == b"R" else None
