"""The bundled targets, and turning a name such as `rq@1.10.0` into a command."""

import re
import sys
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ..conformance.errors import InputError
from ..conformance.stores import private_redis, reachable_redis
from ..conformance.target import Command
from ..conformance.wording import suggestion
from .installation import Library, installed
from .libraries import GoModule, NpmPackage, PythonPackage

_RELEASE = re.compile(r"v?(\d[0-9A-Za-z.+-]{0,63})")


@dataclass(frozen=True)
class Target:
    description: str
    library: Library | None = None
    """What must be installed first. None for the reference, which is part of queuespec."""
    arguments: tuple[str, ...] = ()
    """For the library's command. Without a library, the first names the module of this package to run."""
    needs_redis: bool = False

    @property
    def version(self) -> str | None:
        """The release that is checked unless another is asked for."""
        return self.library.pinned_version() if self.library else None


_BULLMQ = NpmPackage("bullmq")

TARGETS = {
    "reference": Target("queuespec's own queue, in memory", arguments=("reference",)),
    "reference-batched": Target("queuespec's own queue, taking jobs in batches", arguments=("reference", "batched")),
    "reference-redis": Target("queuespec's own queue, on Redis", arguments=("reference_redis",), needs_redis=True),
    "p-queue": Target("p-queue (Node)", NpmPackage("p-queue"), ("adapter.mjs",)),
    "bullmq": Target("BullMQ (Node), pausing the queue", _BULLMQ, ("adapter.mjs",), needs_redis=True),
    "bullmq-worker": Target("BullMQ (Node), pausing the worker", _BULLMQ, ("worker-adapter.mjs",), needs_redis=True),
    "varmq": Target("VarMQ (Go)", GoModule("varmq", "github.com/goptics/varmq")),
    "asynq": Target("Asynq (Go)", GoModule("asynq", "github.com/hibiken/asynq"), needs_redis=True),
    "rq": Target("RQ (Python)", PythonPackage("rq", "3.1.0"), needs_redis=True),
    "dramatiq": Target("Dramatiq (Python)", PythonPackage("dramatiq", "2.2.1"), needs_redis=True),
    "huey": Target("Huey (Python)", PythonPackage("huey", "3.6.1"), needs_redis=True),
    "celery": Target("Celery (Python), threads pool", PythonPackage("celery", "5.7.0"), needs_redis=True),
    "pond": Target("pond (Go)", GoModule("pond", "github.com/alitto/pond/v2")),
}


def to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def open_target(
    spelling: str, *, redis_url: str | None = None, say: Callable[[str], None] = to_stderr
) -> Generator[Command]:
    """The command for `NAME` or `NAME@VERSION`, which works until the block ends.

    The library is installed on first use, and `say` is told so. A target that needs Redis gets a private server,
    unless `redis_url` names one.
    """
    name, version = parse_spelling(spelling, {name: each.library for name, each in TARGETS.items()}, "target")
    target = TARGETS[name]
    with ExitStack() as stack:
        env: dict[str, str] = {}
        if target.needs_redis:
            url = reachable_redis(redis_url) if redis_url else stack.enter_context(private_redis())
            env["QUEUESPEC_REDIS_URL"] = url
        if library := target.library:
            folder = installed(library, version or library.pinned_version(), say)
            command = library.command(folder, target.arguments)
        else:
            module, *arguments = target.arguments
            command = Command([sys.executable, "-P", "-m", f"{__package__}.{module}", *arguments])
        yield Command(command.argv, {**command.env, **env}, name=f"{name}@{version}" if version else name)


def parse_spelling(spelling: str, libraries: Mapping[str, Library | None], kind: str) -> tuple[str, str | None]:
    """The name, which must be a key of `libraries`, and the release if one is given."""
    typed, at, version = spelling.strip().partition("@")
    name = typed.lower()
    if name not in libraries:
        raise InputError(f"there is no {kind} named {typed!r}. {suggestion(name, libraries)}")
    if not at:
        return name, None
    if not (library := libraries[name]):
        raise InputError(f"{name} is part of queuespec and has no other release: leave out @{version}")
    if not (release := _RELEASE.fullmatch(version)):
        example = f"{name}@{library.pinned_version()}"
        raise InputError(f"{version!r} is not a release of {name}: give an exact one, such as {example}")
    return name, release[1]
