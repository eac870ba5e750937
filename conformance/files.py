"""Where results go on disk, and writing them whole or not at all."""

import os
from pathlib import Path
from tempfile import TemporaryFile

lazy from platformdirs import user_cache_path

from .errors import InputError


def cache_folder() -> Path:
    """The user's cache for installed targets and planned tours. `QUEUESPEC_CACHE` moves it."""
    return Path(os.environ.get("QUEUESPEC_CACHE") or user_cache_path("queuespec"))


def refuse_unwritable(path: Path, *, folder: bool = False) -> None:
    """Say before a long run that its result could not be written. Nothing is made."""
    try:
        if not folder and path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not folder and path.exists() and not path.is_file():
            return
        within = path.resolve() if folder else path.resolve().parent
        TemporaryFile(dir=next(each for each in (within, *within.parents) if each.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content`, so that no reader and no interruption ever finds half of it."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/stdout, is not ours to replace.
            path.write_bytes(data)
            return
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".{real.name}.{os.urandom(4).hex()}")
        try:
            draft.write_bytes(data)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
