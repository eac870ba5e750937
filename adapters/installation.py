"""Installing a target's library into the user's cache, once."""

import atexit
import hashlib
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ..conformance.errors import InputError
from ..conformance.files import cache_folder
from ..conformance.target import Command

DRAFT_PREFIX = ".draft-"
ABANDONED_AFTER = 24 * 3600
"""Seconds after which a draft must be that of a run that was killed."""

Version = str | Path
"""A release, or the folder of a checkout."""


class Library(Protocol):
    """A queue's library, with the adapter that drives it."""

    @property
    def name(self) -> str: ...

    def pinned_version(self) -> str: ...

    def ingredients(self) -> Iterable[bytes]:
        """Everything but the version that an installation depends on. When any of it changes, a new one is made."""
        ...

    def install(self, folder: Path, version: Version) -> None:
        """Fill an empty folder, which will then be renamed."""

    def command(self, folder: Path, arguments: Sequence[str]) -> Command: ...

    def environment(self, folder: Path) -> dict[str, str]:
        """The variables with which a deployment's commands find this installation."""
        ...


def installed(library: Library, version: Version, say: Callable[[str], None]) -> Path:
    """The folder that holds this release.

    It appears by one rename, complete, and never changes afterwards. So an interrupted run leaves nothing that a later
    one would trust, and runs at the same time need no lock: the slower one throws its copy away.

    A checkout may have changed, so it is installed anew each time, into a folder that is removed at exit.
    """
    fingerprint = hashlib.sha256(b"\0".join(library.ingredients())).hexdigest()[:12]
    targets = cache_folder().absolute() / "targets"
    folder = targets / f"{library.name}-{version}-{fingerprint}"
    try:
        if isinstance(version, Path):
            folder = targets / f"{DRAFT_PREFIX}{secrets.token_hex(6)}"
            say(f"Installing {library.name} from {version}")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            _install(library, version, folder)
        elif not folder.is_dir():
            say(f"Installing {library.name} {version} into {folder} (first use only)")
            _install(library, version, folder)
    except OSError as error:
        raise InputError(f"cannot install into {folder}: {error.strerror}. QUEUESPEC_CACHE moves the cache") from error
    return folder


def _install(library: Library, version: Version, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    for draft in folder.parent.glob(f"{DRAFT_PREFIX}*"):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_AFTER:
                shutil.rmtree(draft)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=folder.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, library.name)
        draft.mkdir()
        try:
            library.install(draft, version)
        except subprocess.CalledProcessError as error:
            tool = Path(error.cmd[0]).name
            ending = "\n".join(f"  {line[:300]}" for line in error.output.strip().splitlines()[-12:])
            raise InputError(f"cannot install {library.name} {version}. {tool} said:\n{ending}") from error
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
