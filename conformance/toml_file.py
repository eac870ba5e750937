"""Reading a TOML file that people edit, so that each mistake is named with its line."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from .errors import InputError
from .wording import suggestion

LARGEST_FILE = 4_000_000
"""In characters."""


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(LARGEST_FILE + 1)
            if len(text) > LARGEST_FILE:
                raise InputError(f"{path} is longer than the limit of {LARGEST_FILE:,} characters")
            self.fields = tomllib.loads(text)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text") from None
        except RecursionError:
            raise InputError(f"{path} nests too deeply to be read") from None
        except ValueError as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None
        self._lines = text.split("\n")

    def lines_matching(self, pattern: str) -> list[int]:
        """`tomllib` keeps no positions, so they are found in the text."""
        return [number for number, line in enumerate(self._lines, 1) if re.search(pattern, line.partition("#")[0])]

    def line_of(self, key: str, start: int = 1) -> int:
        """Where a key is first set, or first heads a table, from line `start` on."""
        lines = self.lines_matching(rf"""(^|[.\[{{,])\s*["']?{re.escape(key)}["']?\s*[=.\]]""")
        return next((number for number in lines if number >= start), start)

    def error(self, line: int, problem: object) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def table[T: msgspec.Struct](self, fields: Any, kind: type[T], start: int = 1) -> T:
        """The table that begins at line `start`, as a `kind`."""
        types = {field.name: field.type for field in msgspec.structs.fields(kind)}
        key = None
        try:
            for key, value in msgspec.convert(fields, dict[str, Any]).items():
                if key not in types:
                    raise self.error(self.line_of(key, start), f"{key[:80]!r} is no key. {suggestion(key, types)}")
                msgspec.convert(value, types[key])
            key = None
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError as error:
            problem = str(error).replace("Object missing required field", "this table needs").replace("object", "table")
            raise self.error(
                self.line_of(key, start) if key else start, f"{key}: {problem}" if key else problem
            ) from None
