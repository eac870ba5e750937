"""Known failures: faults that a queue's maintainers accept for now, each with a reason.

One rule can be broken by several faults, so an entry is not a rule's name. It holds the calls that show its fault.
They are made again in every check, which tells exactly when the fault is gone.
"""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
lazy import tomlkit

from ...model import RULES, Call
from ...model.delivery import DELIVERY_RULES, FAULT_KINDS, PLACES
from ..errors import InputError
from ..files import write_whole
from ..protocol.programs import Program, calls_in, is_race, programs_in, validated_call
from ..protocol.wire import ProtocolError
from ..report import OWN, Failure, Line
from ..toml_file import TomlFile
from ..wording import suggestion

VERSION = 1
_HEADER = f"# Failures that `--known` accepts. `--accept REASON` adds to them.\nversion = {VERSION}\n"
_PLAIN_WORK = frozenset(("add", "finish"))
_CALL_FIELDS = [field for field in Call.__struct_fields__ if field not in ("id", "t", "value")]
_OPTIONS = [field for field in _CALL_FIELDS if field not in ("op", "job", "concurrency", "outcome", "seconds")]


class _File(msgspec.Struct):
    version: int
    known: list[dict[str, Any]] = []


class _Table(msgspec.Struct):
    rule: str
    reason: str
    intermittent: bool = False
    calls: list[Line | list[Line]] = []
    assertion: str = ""
    fault: str = ""
    at: str = ""


@dataclass(frozen=True, eq=False)
class Known:
    rule: str
    reason: str
    intermittent: bool
    program: Program
    """What shows the fault. Empty for a rule of the user's own, whose faults are told apart by `assertion`."""
    assertion: str
    place: str
    fault: str = ""
    at: str = ""
    """For a crash test, which has no calls: the kind of fault, and its point."""

    def describes(self, failure: Failure) -> bool:
        """Whether a failure needs just what this fault needs. A rare one shrinks badly, so it may hold more."""
        if self.fault:  # Every fault at one request shows the same weakness.
            trial = failure.history[0]
            is_same_fault = trial["fault"] == self.fault or (bool(self.at) and self.at not in PLACES)
            return failure.rule == self.rule and is_same_fault and self.at in ("", trial["at"])
        if failure.rule != self.rule or not self.program:
            return failure.rule == self.rule and failure.expected == self.assertion
        ours, theirs = _features_used(self.program), _features_used(_program_of(failure))
        rare = self.intermittent and failure.reproduced < failure.replays
        return ours == theirs or (rare and ours - _PLAIN_WORK <= theirs)


def read_known(path: Path) -> list[Known]:
    file = TomlFile(path)
    if "version" not in file.fields:
        raise file.error(1, f"a list of known failures must begin with version = {VERSION}")
    if (version := file.fields["version"]) != VERSION:
        raise file.error(file.line_of("version"), f"this release reads version = {VERSION}, and not {version!r}")
    tables = file.table(file.fields, _File).known
    starts = file.lines_matching(r"^\s*\[\[")
    if len(starts) != len(tables):
        starts = [file.line_of("known")] * len(tables)
    return [_entry(file, file.table(table, _Table, start), start) for table, start in zip(tables, starts, strict=True)]


def add_known(path: Path, failures: Iterable[Failure]) -> None:
    """Add failures to a list, which is made if need be. What it holds already, comments included, stays as it is."""
    before = path.read_bytes() if path.exists() else _HEADER.encode()
    added = "".join(f"\n{_entry_text(failure)}" for failure in failures).encode()
    if b"\r\n" in before:
        added = added.replace(b"\n", b"\r\n")
    try:
        tomllib.loads((before + added).decode("utf-8-sig"))
    except ValueError:
        raise InputError(f"cannot add to {path}: each entry in it must be a table headed [[known]]") from None
    write_whole(path, before + added)


def _entry(file: TomlFile, table: _Table, start: int) -> Known:
    is_own = table.rule.startswith(OWN)
    if not is_own and table.rule not in (rules := RULES | DELIVERY_RULES):
        raise file.error(
            file.line_of("rule", start), f"{table.rule[:80]!r} is no rule. {suggestion(table.rule, rules)}"
        )
    if not table.reason.strip():
        raise file.error(start, "this entry needs a reason")
    place = f"{file.path}, line {start}"
    if table.rule in DELIVERY_RULES:
        if table.fault not in (kinds := (*FAULT_KINDS, "none")):
            problem = f"this entry needs a `fault`, to say which failure it accepts. {suggestion(table.fault, kinds)}"
            raise file.error(start, problem)
        return Known(table.rule, table.reason, table.intermittent, [], "", place, table.fault, table.at)
    if not (table.assertion if is_own else table.calls):
        needed = "assertion" if is_own else "calls"
        raise file.error(start, f"this entry needs `{needed}`, to say which fault it accepts. --accept writes them")
    try:
        program = [tuple(map(_call, step if isinstance(step, list) else [step])) for step in table.calls if step]
        if not is_own and [at for at, call in enumerate(calls_in(program)) if call.op == "reset"] != [0]:
            raise ProtocolError("the first call, and no other, must be reset")
    except ProtocolError as error:
        raise file.error(file.line_of("calls", start), error) from None
    return Known(table.rule, table.reason, table.intermittent, [] if is_own else program, table.assertion, place)


def _call(line: Line) -> Call:
    if stray := next((field for field in line if field not in _CALL_FIELDS), None):
        raise ProtocolError(f"{stray[:80]!r} is no field of a call. {suggestion(stray, _CALL_FIELDS)}")
    return validated_call({**line, "id": -1}, "reset")


def _program_of(failure: Failure) -> Program:
    return programs_in(failure.history)[2][0]


def _features_used(program: Program) -> set[str]:
    """The ops, options and outcomes that a program uses, and whether it races."""
    calls = list(calls_in(program))
    options = {field for call in calls for field in msgspec.to_builtins(call) if field in _OPTIONS}
    outcomes = {call.outcome for call in calls if call.outcome and call.outcome != "ok"}
    return {*(call.op for call in calls), *options, *outcomes, *("race" for step in program if is_race(step))}


def _entry_text(failure: Failure) -> str:

    def inline(call: Call) -> object:
        table = tomlkit.inline_table()
        table.update(msgspec.json.decode(msgspec.json.encode(call)))  # pyright: ignore[reportUnknownMemberType]
        return table

    entry: dict[str, object] = {"rule": failure.rule, "reason": failure.known}
    if failure.reproduced < max(failure.replays, 1):
        entry["intermittent"] = True
    if failure.rule.startswith(OWN):
        entry["assertion"] = failure.expected
    elif failure.rule in DELIVERY_RULES:
        entry |= {key: failure.history[0][key] for key in ("fault", "at")}
    else:
        entry["calls"] = steps = tomlkit.array().multiline(True)
        for step in _program_of(failure):
            calls = [inline(call) for call in step]
            steps.append(calls if len(calls) > 1 else calls[0])  # pyright: ignore[reportUnknownMemberType]
    return tomlkit.dumps({"known": [entry]})  # pyright: ignore[reportUnknownMemberType]
