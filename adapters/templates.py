"""Writing a working adapter or deployment, around a sample queue, for users to make their own."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..conformance.errors import InputError
from ..conformance.files import write_whole
from .libraries import GO, NODE, NODE_KIT, files_in


@dataclass(frozen=True)
class Scaffold:
    files: list[Path]
    adapter: Path
    """The file to edit."""
    check: str
    """The command that checks it, from its folder."""


def _python_files() -> dict[str, str]:
    return _texts(Path(__file__).parent / "python" / "template")


def _node_files() -> dict[str, str]:
    return {**_texts(NODE / "template"), NODE_KIT.name: NODE_KIT.read_text("utf-8")}


def _go_files() -> dict[str, str]:
    files = _texts(GO / "template")
    files["go.mod"] = files["go.mod"].replace("../kit", "./kit")
    return files | {f"kit/{name}": text for name, text in _texts(GO / "kit").items()}


def _deployment_files() -> dict[str, str]:
    """Its commands name our own interpreter in full, unless that is what `python` means here."""
    files = _texts(Path(__file__).parent / "deployments" / "template")
    if Path(shutil.which("python") or "").parent != Path(sys.executable).parent:
        opening = json.dumps(f"{shlex.quote(sys.executable)} ", ensure_ascii=False).removesuffix('"')
        files["deployment.toml"] = files["deployment.toml"].replace('"python ', opening)
    return files


_TEMPLATES: dict[str, tuple[Callable[[], dict[str, str]], str, str]] = {
    "python": (_python_files, "adapter.py", "queuespec check adapter:MyAdapter"),
    "node": (_node_files, "adapter.mjs", "queuespec check -- node adapter.mjs"),
    "go": (_go_files, "main.go", "queuespec check -- go run ."),
    "deployment": (_deployment_files, "deployment.toml", "queuespec crashtest deployment.toml"),
}


def scaffold(language: str, folder: Path) -> Scaffold:
    """Write the template of this name into `folder`: all of it, or nothing if a file is in the way."""
    if language.lower() not in _TEMPLATES:
        raise InputError(f"there is no template for {language!r}. The templates are {', '.join(_TEMPLATES)}")
    read_files, adapter, check = _TEMPLATES[language.lower()]
    files = {folder / name: text for name, text in read_files().items()}
    if taken := next(filter(os.path.lexists, files), None):
        raise InputError(f"{taken} exists already, so nothing was written. Move it, or name another folder")
    written: list[Path] = []
    try:
        for path, text in files.items():
            write_whole(path, text)
            written.append(path)
    except BaseException:
        for path in written:
            path.unlink()
        raise
    return Scaffold(written, folder / adapter, check)


def _texts(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in files_in(folder)}
