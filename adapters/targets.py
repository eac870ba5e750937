"""The bundled targets, and turning a name such as `rq@1.10.0` into a command."""

import os
import re
import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..conformance.errors import InputError
from ..conformance.stores import Store, store_environment
from ..conformance.target import Command
from ..conformance.wording import suggestion
from .installation import Library, Version, installed
from .libraries import GoModule, NpmPackage, PythonPackage

_RELEASE = re.compile(r"v?(\d[0-9A-Za-z.+-]{0,63})")


@dataclass(frozen=True)
class Target:
    description: str
    library: Library | None = None
    """What must be installed first. None for the reference, which is part of queuespec."""
    arguments: tuple[str, ...] = ()
    """For the library's command. Without a library, the first names the module of this package to run."""
    stores: tuple[Store, ...] = ()

    @property
    def version(self) -> str | None:
        """The release that is checked unless another is asked for."""
        return self.library.pinned_version() if self.library else None


_REDIS: tuple[Store, ...] = ("redis",)
_BULLMQ = NpmPackage("bullmq")

TARGETS = {
    "reference": Target("queuespec's own queue, in memory", arguments=("reference",)),
    "reference-batched": Target("queuespec's own queue, taking jobs in batches", arguments=("reference", "batched")),
    "reference-pool": Target("queuespec's own queue, with its opt-in features", arguments=("reference", "pool")),
    "reference-redis": Target("queuespec's own queue, on Redis", arguments=("reference_redis",), stores=_REDIS),
    "p-queue": Target("p-queue (Node)", NpmPackage("p-queue"), ("adapter.mjs",)),
    "bullmq": Target("BullMQ (Node), pausing the queue", _BULLMQ, ("adapter.mjs",), stores=_REDIS),
    "bullmq-worker": Target("BullMQ (Node), pausing the worker", _BULLMQ, ("worker-adapter.mjs",), stores=_REDIS),
    "varmq": Target("VarMQ (Go)", GoModule("varmq", "github.com/goptics/varmq")),
    "asynq": Target("Asynq (Go)", GoModule("asynq", "github.com/hibiken/asynq"), stores=_REDIS),
    "rq": Target("RQ (Python)", PythonPackage("rq", "3.1.0", ("setuptools",)), stores=_REDIS),
    "dramatiq": Target("Dramatiq (Python)", PythonPackage("dramatiq", "2.2.1"), stores=_REDIS),
    "huey": Target("Huey (Python)", PythonPackage("huey", "3.6.3"), stores=_REDIS),
    "celery": Target("Celery (Python), threads pool", PythonPackage("celery", "5.7.0"), stores=_REDIS),
    "pond": Target("pond (Go)", GoModule("pond", "github.com/alitto/pond/v2")),
    "river": Target("River (Go)", GoModule("river", "github.com/riverqueue/river"), stores=("postgres",)),
}


def to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def open_target(
    spelling: str, *, redis_url: str | None = None, folder: Path = Path(), say: Callable[[str], None] = to_stderr
) -> Generator[Command]:
    """The command for `NAME`, `NAME@VERSION` or `NAME@PATH`, which works until the block ends.

    The library is installed on first use, and `say` is told so. Each store that a target needs is a private server,
    unless `redis_url` names one. A relative PATH starts from `folder`.
    """
    name, version = parse_spelling(spelling, {name: each.library for name, each in TARGETS.items()}, "target", folder)
    target = TARGETS[name]
    with store_environment(target.stores, redis_url) as env:
        if library := target.library:
            command = library.command(installed(library, version or library.pinned_version(), say), target.arguments)
        else:
            module, *arguments = target.arguments
            command = Command([sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments])
        spelt = f"{name}@{version}" if version else name
        release = None if isinstance(version, Path) else version or target.version
        yield Command(command.argv, {**command.env, **env}, name=spelt, release=release)


def parse_spelling(
    spelling: str, libraries: Mapping[str, Library | None], kind: str, folder: Path = Path()
) -> tuple[str, Version | None]:
    """The name, which must be a key of `libraries`, and the release or checkout if one is given."""
    typed, at, version = spelling.strip().partition("@")
    name = typed.lower()
    if name not in libraries:
        raise InputError(f"there is no {kind} named {typed!r}. {suggestion(name, libraries)}")
    if not at:
        return name, None
    if not (library := libraries[name]):
        raise InputError(f"{name} is part of queuespec and has no other release: leave out @{version}")
    if release := _RELEASE.fullmatch(version):
        return name, release[1]
    if version and os.path.isdir(checkout := folder / os.path.expanduser(version)):
        return name, checkout.resolve()
    example = f"{name}@{library.pinned_version()}"
    raise InputError(f"{version!r} is neither a folder nor a release of {name}: give an exact one, such as {example}")
