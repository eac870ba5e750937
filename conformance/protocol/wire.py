"""One line of the protocol: decoding it, its limits, and what its fields must be."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ...model import (
    ADAPTER_OPS,
    CHOICES,
    JOB_STATES,
    OPERATIONS,
    PROFILES,
    STATUSES,
    Answer,
    Call,
    Choices,
    Hello,
    profile,
)
from ..report import Line
from ..wording import suggestion

LONGEST_LINE = 1 << 20
"""In bytes."""
DEEPEST_NESTING = 32


_decode = msgspec.json.Decoder(dict[str, Any]).decode
encode = msgspec.json.Encoder().encode


class ProtocolError(Exception):
    """A line that no adapter or checker may send. Whoever read it says where it came from."""


def decode(raw: bytes | str) -> Line:
    if len(raw) > LONGEST_LINE:
        raise ProtocolError(f"the line is longer than the limit of {LONGEST_LINE:,} bytes")
    try:
        line = _decode(raw)
    except RecursionError:
        raise ProtocolError(f"the line nests deeper than the limit of {DEEPEST_NESTING}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        text = raw if isinstance(raw, str) else raw.decode(errors="replace")
        raise ProtocolError(f"not a JSON object ({error}): {text.strip()[:120]!r}") from None
    if len(raw) > 2 * DEEPEST_NESTING and _brackets(raw) > DEEPEST_NESTING and _nests_past(line, DEEPEST_NESTING):
        raise ProtocolError(f"the line nests deeper than the limit of {DEEPEST_NESTING}")
    return line


def _brackets(raw: bytes | str) -> int:
    return raw.count(b"{") + raw.count(b"[") if isinstance(raw, bytes) else raw.count("{") + raw.count("[")


def _nests_past(value: Any, depth: int) -> bool:
    members: Iterable[object] = value.values() if hasattr(value, "values") else value
    inner: list[Any] = [each for each in members if type(each) in (dict, list)]
    return bool(inner) and (depth <= 1 or any(_nests_past(each, depth - 1) for each in inner))


def typed[T](line: Line, kind: type[T]) -> T:
    try:
        return msgspec.convert(line, kind)
    except msgspec.ValidationError as error:
        raise ProtocolError(str(error).replace("`$.", "`")) from None


def as_call(line: Line) -> Call:
    call = typed(line, Call)
    if "id" not in line:
        raise ProtocolError(f"the {call.op} call has no id")
    for field in operation.fields if (operation := OPERATIONS.get(call.op)) else ():
        if line.get(field) is None:
            raise ProtocolError(f"the {call.op} call has no {field}")
    return call


_PLAIN_RETURN = Answer()


def as_answer(op: str, line: Line) -> Answer:
    if len(line) == 1 + ("t" in line):
        return _PLAIN_RETURN
    error = line.get("error")
    if error == "adapter" or (error is not None and op in ADAPTER_OPS):
        raise ProtocolError(f"the adapter failed in {op}: {line.get('message', error)}")
    if op != "observe":
        return typed({field: line[field] for field in ("error", "result", "failure") if field in line}, Answer)
    answer = typed(line, Answer)
    if answer.status is not None:
        _one_of(answer.status, STATUSES, "status")
    for state in set(answer.jobs.values()) if answer.jobs else ():
        _one_of(state, JOB_STATES, "job state")
    return answer


def as_hello(line: Line) -> tuple[Hello, Choices]:
    """The target's description, and its choices: fixed where it or its profile says so, and otherwise open."""
    as_answer("hello", line)
    hello = typed(line, Hello)
    _one_of(hello.profile, tuple(PROFILES), "profile")
    declared = {name: ("off", "on")[v] if isinstance(v, bool) else v for name, v in hello.choices.items()}
    for name, value in declared.items():
        _one_of(name, tuple(CHOICES), "choice")
        _one_of(value, CHOICES[name].values, f"value of {name}")
    for op in (*hello.lag, *hello.undefined):
        _one_of(op, tuple(OPERATIONS), "op")
    for word in (word for words in hello.undefined.values() for word in words):
        _one_of(word, (*STATUSES, *JOB_STATES, *OPERATIONS), "status, job state or op")
    if any(low > high for low, high in hello.backoffs):
        raise ProtocolError("each of backoffs must be [shortest, longest], in that order")
    return hello, profile(hello.profile, declared)


def _one_of(value: str, known: tuple[str, ...], what: str) -> None:
    if value not in known:
        raise ProtocolError(f"{value[:80]!r} is no {what}. {suggestion(value, known)}")
