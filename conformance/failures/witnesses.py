"""A failing run as a history that stands alone, and the folder where such witnesses are kept."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count, product
from pathlib import Path
from string import ascii_lowercase
from tempfile import mkdtemp

from ...model import OPS_MAKING_A_JOB, Choices
from ...model.features.topics import renamed
from ..errors import InputError
from ..files import write_whole
from ..protocol.history import dump_history, read_history
from ..protocol.programs import Program, programs_in
from ..report import Line


def standalone(opening: list[Line], lines: list[Line], choices: Choices) -> list[Line]:
    """One instance's lines after `hello`, with the choices written in, ids from 0, times from 0 and jobs from `a`."""
    letters = ("".join(word) for length in count(1) for word in product(ascii_lowercase, repeat=length))
    names = {line["job"]: next(letters) for line in lines if line.get("op") in OPS_MAKING_A_JOB}
    ids = {line["id"]: number for number, line in enumerate((line for line in lines if "op" in line), 1)}

    def tidied(line: Line) -> Line:
        line = {**line, "t": round(line["t"] - lines[0]["t"], 6)}
        if "id" in line:
            line["id"] = ids.get(line["id"], line["id"])
        if isinstance(line.get("job"), str):
            line["job"] = renamed(line["job"], names)
        if jobs := line.get("jobs"):
            line["jobs"] = {renamed(name, names): state for name, state in jobs.items()}
        return line

    return [opening[0], {**opening[1], "choices": dict(choices)}, *map(tidied, lines)]


def both_ways(one: list[Line], other: list[Line], choice: str) -> list[Line]:
    """Two histories that need different values of a choice, as one that leaves it open.

    Either alone is right, so a queue that has been fixed to make one of them must pass.
    """
    hello, answer, *lines = other
    choices = {name: value for name, value in answer["choices"].items() if name != choice}
    return [hello, {**answer, "choices": choices}, *one[2:], *lines]


def without_observations(lines: list[Line]) -> list[Line]:
    """The lines less every `observe` that they do not end in."""
    ids = {line["id"] for line in lines if line.get("op") == "observe"} - {lines[-1].get("id")}
    return [line for line in lines if "event" in line or line.get("id") not in ids]


class Witnesses:
    """The saved witnesses of one target."""

    def __init__(self, folder: Path, target: str) -> None:
        self._folder = folder / (re.sub(r"[^\w.@-]+", "-", target).strip(".-")[:60] or "target")
        self.notes: list[str] = []

    def programs(self) -> Iterator[Program]:
        for file in sorted(self._folder.glob("*.jsonl")):
            yield from programs_in(file)[2]

    def save(self, name: str, history: list[Line]) -> Path | None:
        """Write a witness. A folder that cannot be written must not cost the verdict, so a temporary one is next."""
        try:
            return self._write(name, history)
        except InputError as error:
            self.notes = [f"{error}. The next check will not try its failures first: set --witnesses to keep them"]
        with suppress(OSError, InputError):
            self._folder = Path(mkdtemp(prefix="queuespec-"))
            return self._write(name, history)
        return None

    def _write(self, name: str, history: list[Line]) -> Path:
        """It replaces only a witness that makes the same calls."""
        files = (self._folder / f"{name}{f'-{number}' * (number > 1)}.jsonl" for number in count(1))
        ops = _ops(history)
        file = next(file for file in files if not file.exists() or _ops(line for _, line in read_history(file)) == ops)
        write_whole(file, dump_history(history))
        return file


def _ops(history: Iterable[Mapping[str, object]]) -> list[object]:
    return [line["op"] for line in history if line.get("op") not in (None, "settle", "observe")]
