"""The deployment file: the commands that run a queue, and what it promises."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from ...model.delivery import Guarantee
from ..errors import InputError
from ..toml_file import TomlFile
from ..wording import suggestion

VERSION = 1

StoreKind = Literal["redis", "postgres"]
Command = str | list[str]

_PLACEHOLDERS = {
    "worker": (),
    "setup": (),
    "enqueue": ("job",),
    "enqueue_delayed": ("job", "seconds"),
    "state": ("job",),
    "cancel": ("job",),
}
"""Those that each command must have. Any command may also have `{store_url}`."""
_PLACEHOLDER = re.compile(r"\{(job|seconds|store_url)\}")
_SHELL_OPERATORS = frozenset(("&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"))


class _File(Struct):
    version: int
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    store: StoreKind
    worker: Command
    enqueue: Command
    retries: Annotated[int, Meta(ge=0, le=100)]
    recovery: Annotated[float, Meta(gt=0, le=3600)]
    setup: Command | None = None
    enqueue_delayed: Command | None = None
    state: Command | None = None
    cancel: Command | None = None
    guarantee: Guarantee = "at-least-once"
    renews_leases: bool = True


@dataclass(frozen=True)
class Deployment:
    file: Path
    name: str
    store: StoreKind
    commands: Mapping[str, list[str]]
    retries: int
    recovery: float
    guarantee: Guarantee
    renews_leases: bool
    env: Mapping[str, str]
    """The whole environment of its processes, but for the two URLs."""

    def argv(self, command: str, **values: str) -> list[str]:
        return [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self.commands[command]]


def read_deployment(path: str | PathLike[str], env: Mapping[str, str] | None = None) -> Deployment:
    """`env` goes on top of this process's environment."""
    file = TomlFile(Path(path))
    if "version" not in file.fields:
        raise file.error(1, f"a deployment file must begin with version = {VERSION}")
    if (version := file.fields["version"]) != VERSION:
        raise file.error(file.line_of("version"), f"this release reads version = {VERSION}, and not {version!r}")
    for key, values in {"store": get_args(StoreKind), "guarantee": get_args(Guarantee)}.items():
        if (value := file.fields.get(key, values[0])) not in values:
            raise file.error(file.line_of(key), f"{str(value)[:80]!r} is no {key}. {suggestion(str(value), values)}")
    fields = file.table(file.fields, _File)
    environment = {**os.environ, **(env or {})}
    for variable in ("no_proxy", "NO_PROXY"):
        environment[variable] = ",".join(filter(None, (environment.get(variable), "127.0.0.1")))
    commands = {
        key: _argv(file, key, command, environment)
        for key in _PLACEHOLDERS
        if (command := getattr(fields, key)) is not None
    }
    return Deployment(
        file.path.absolute(),
        fields.name,
        fields.store,
        commands,
        fields.retries,
        fields.recovery,
        fields.guarantee,
        fields.renews_leases,
        environment,
    )


def _argv(file: TomlFile, key: str, command: Command, env: Mapping[str, str]) -> list[str]:
    def refusal(problem: object) -> InputError:
        return file.error(file.line_of(key), f"{key}: {problem}")

    try:
        argv = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise refusal(str(error).lower()) from None
    if not argv or not argv[0]:
        raise refusal("the command is empty")
    if any("\0" in word for word in argv):
        raise refusal("a command cannot hold a NUL character")
    if isinstance(command, str) and (operator := next((word for word in argv if word in _SHELL_OPERATORS), None)):
        raise refusal(f"commands run without a shell, so {operator} has no meaning. Use sh -c '...' or a script")
    used, needed = {name for word in argv for name in _PLACEHOLDER.findall(word)}, set(_PLACEHOLDERS[key])
    if missing := needed - used:
        raise refusal(f"the command needs {{{min(missing)}}}")
    if stray := used - needed - {"store_url"}:
        raise refusal(f"{{{min(stray)}}} has no value in this command")
    folder = file.path.absolute().parent
    search = os.pathsep.join(str(folder / each) for each in os.get_exec_path(env))
    if not shutil.which(folder / argv[0] if os.sep in argv[0] else argv[0], path=search):
        raise refusal(f"{argv[0][:200]!r} is not " + ("an executable file" if os.sep in argv[0] else "on PATH"))
    return argv
