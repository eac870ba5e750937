"""Payloads and results as msgpack. A value comes back equal to what was given, or it is refused.

A type that msgpack lacks is stored as an extension, which holds the type's name and its parts. Only the types listed
here can be named, so reading a value never imports or runs anything.
"""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from msgspec import msgpack

from .errors import EncodingError

MAX_BYTES = 64 * 2**20
EXTENSION_CODE = 113
EXTENSION_MARK = b"queuespec"
"""Release 0.1.0 stored a user's own `Ext` unchanged, and it may have the same code."""

_SCALARS: set[type] = {type(None), bool, int, float, str, bytes, bytearray}
_DICTS: set[type] = {dict, OrderedDict, defaultdict, Counter}


def _time_parts(value: time) -> list[Any]:
    return [value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold]


def _zone_key(zone: ZoneInfo) -> list[Any]:
    if not zone.key:
        raise TypeError("its time zone has no name")
    return [zone.key]


# For each type: how to take a value apart, and how to build it again from the list of its parts.
_EXTENSIONS: dict[type, tuple[Callable[[Any], list[Any]], Callable[[list[Any]], Any]]] = {
    tuple: (list, tuple),
    set: (list, set),
    frozenset: (list, frozenset),
    Decimal: (lambda value: [str(value)], lambda parts: Decimal(*parts)),
    UUID: (lambda value: [value.bytes], lambda parts: UUID(bytes=parts[0])),
    date: (lambda value: [value.year, value.month, value.day], lambda parts: date(*parts)),
    time: (_time_parts, lambda parts: time(*parts[:-1], fold=parts[-1])),
    datetime: (lambda value: [value.date(), value.timetz()], lambda parts: datetime.combine(*parts)),
    timedelta: (lambda value: [value.days, value.seconds, value.microseconds], lambda parts: timedelta(*parts)),
    timezone: (lambda value: [*value.__getinitargs__()], lambda parts: timezone(*parts)),
    ZoneInfo: (_zone_key, lambda parts: ZoneInfo(*parts)),
}
_BUILDERS = {kind.__name__: build for kind, (_, build) in _EXTENSIONS.items()}


class _Extension:
    """Stands in for an `Ext`, which cannot be a dict's key."""

    def __init__(self, data: bytes) -> None:
        self.ext = msgpack.Ext(EXTENSION_CODE, EXTENSION_MARK + data)


def pack_value(value: Any, what: str = "payload") -> bytes:
    try:
        packed = _encode(_to_msgpack(value))
        if type(value) not in _SCALARS:
            _decode(packed)  # Or a value that is nested too deeply would fail only once it reached a worker.
    except Exception as error:
        raise EncodingError(f"the {what} cannot be stored: {error}") from None
    if len(packed) > MAX_BYTES:
        raise EncodingError(f"the {what} takes {len(packed):,} bytes, and the limit is {MAX_BYTES:,}")
    return packed


def unpack_value(packed: bytes, what: str = "payload") -> Any:
    try:
        return _decode(packed)
    except Exception as error:
        raise EncodingError(f"the stored {what} cannot be read: {error!r}") from None


def _to_msgpack(value: Any) -> Any:
    """Types must match exactly: a subclass, such as an `IntEnum`, would come back as its base."""
    kind: type = value.__class__
    if kind in _SCALARS:
        return value
    if kind is list:
        return [item if item.__class__ in _SCALARS else _to_msgpack(item) for item in value]
    if kind in _DICTS:
        return {_to_msgpack(key): _to_msgpack(item) for key, item in value.items()}
    if kind in _EXTENSIONS:
        return _Extension(_encode([kind.__name__, _to_msgpack(_EXTENSIONS[kind][0](value))]))
    raise TypeError(
        f"a value of type {kind.__name__} would not come back the same. Convert it first, to a dict or a str, say"
    )


def _from_extension(code: int, view: memoryview) -> Any:
    data = bytes(view)
    if code != EXTENSION_CODE or not data.startswith(EXTENSION_MARK):
        return msgpack.Ext(code, data)
    name, parts = _decode(data.removeprefix(EXTENSION_MARK))
    return _BUILDERS[name](parts)


_encode = msgpack.Encoder(enc_hook=lambda extension: extension.ext).encode
_decode = msgpack.Decoder(ext_hook=_from_extension).decode
