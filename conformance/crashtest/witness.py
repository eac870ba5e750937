"""A failed trial as a file: a header that says how to repeat it, and then a line for each event."""

import re
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import msgspec

from ..errors import InputError
from ..files import write_whole
from ..report import Failure, Line
from .outcome import Event
from .trial import Trial

VERSION = 1
_LONGEST_HEADER = 100_000


class Header(msgspec.Struct):
    crashtest: int
    deployment: str
    rule: str
    fault: str
    at: str
    """With `fault`, what a list of known failures calls this one."""
    trial: Trial


def history_of(header: Header, events: Sequence[Event]) -> list[Line]:
    return msgspec.json.decode(msgspec.json.encode([header, *events]))


def parts_of(failure: Failure) -> tuple[Header, list[Event]]:
    return msgspec.convert(failure.history[0], Header), msgspec.convert(failure.history[1:], list[Event])


def save(failure: Failure, folder: Path) -> Path:
    header, _ = parts_of(failure)
    name = f"{header.rule}-{header.fault}-{crc32(header.at.encode()):08x}.jsonl"
    path = folder / ("crashtest-" + re.sub(r"[^\w.@-]+", "-", header.deployment)) / name
    write_whole(path, msgspec.json.Encoder().encode_lines(failure.history))
    return path


def is_witness(path: Path) -> bool:
    """Whether a file is a failed trial, and not a check's history. A pipe is left unread."""
    try:
        return path.is_file() and "crashtest" in msgspec.json.decode(_first_line(path), type=Line)
    except OSError, ValueError, RecursionError:
        return False


def read_header(path: Path) -> Header:
    try:
        fields = msgspec.json.decode(_first_line(path), type=Line)
        if (version := fields.get("crashtest", VERSION)) != VERSION:
            raise InputError(f"{path}, line 1: this release reads crashtest = {VERSION}, and not {version!r}")
        return msgspec.convert(fields, Header)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line 1: this is not a trial that crashtest saved: {error}") from None


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8-sig") as file:
        return file.readline(_LONGEST_HEADER)
