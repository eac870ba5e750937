"""How a library is pinned, installed and started, for each language."""

import importlib.util
import json
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..conformance.errors import InputError
from ..conformance.target import Command
from .installation import Version
from .tools import find_tool, run_tool

NODE = Path(__file__).parent / "node"
NODE_KIT = NODE / "queuespec-kit.mjs"
GO = Path(__file__).parent / "go"


@dataclass(frozen=True)
class PythonPackage:
    """Installed in a folder that goes first on the adapter's path, so that it hides any release that the user has."""

    name: str
    pin: str
    companions: tuple[str, ...] = ()
    """Other packages that its adapter needs."""

    def pinned_version(self) -> str:
        return self.pin

    def ingredients(self) -> Iterable[bytes]:
        return [
            f"{sys.implementation.cache_tag} {sysconfig.get_platform()}".encode(),
            *map(str.encode, self.companions),
        ]

    def install(self, folder: Path, version: Version) -> None:
        wanted = f"{self.name} @ {version.as_uri()}" if isinstance(version, Path) else f"{self.name}=={version}"
        argv = (*_pip_install(), "--quiet", "--target", str(folder), wanted, "redis[hiredis]", *self.companions)
        # uv would reuse its last build of a checkout, unless that checkout's metadata had changed.
        run_tool(*argv, folder=folder, **({"UV_NO_CACHE": "1"} if isinstance(version, Path) else {}))

    def command(self, folder: Path, arguments: Sequence[str]) -> Command:
        adapter = f"{__package__}.python.{self.name}_adapter"
        return Command([sys.executable, "-P", "-m", adapter, *arguments], self.environment(folder))

    def environment(self, folder: Path) -> dict[str, str]:
        return {"PYTHONPATH": str(folder)}


@dataclass(frozen=True)
class NpmPackage:
    """Pinned by node/NAME/package.json. The first argument names the adapter's file."""

    name: str

    def pinned_version(self) -> str:
        return json.loads((NODE / self.name / "package.json").read_bytes())["dependencies"][self.name]

    def ingredients(self) -> Iterable[bytes]:
        return [source.read_bytes() for source in self._sources()]

    def install(self, folder: Path, version: Version) -> None:
        find_tool("node")
        for source in self._sources():
            shutil.copyfile(source, folder / source.name)
        quietly = ("--no-audit", "--no-fund", "--loglevel=error")
        if isinstance(version, Path):
            _require_mention(version / "package.json", rf'"name"\s*:\s*"{re.escape(self.name)}"', self.name)
        options = ("--ignore-scripts", "--install-links", *quietly)
        run_tool(find_tool("npm"), "install", *options, f"{self.name}@{version}", folder=folder)

    def command(self, folder: Path, arguments: Sequence[str]) -> Command:
        return Command([find_tool("node"), str(folder / arguments[0]), *arguments[1:]])

    def environment(self, folder: Path) -> dict[str, str]:
        return {"NODE_PATH": str(folder / "node_modules")}

    def _sources(self) -> list[Path]:
        return [NODE_KIT, *files_in(NODE / self.name)]


@dataclass(frozen=True)
class GoModule:
    """Pinned by NAME/go.mod in `parent`, and built into one program."""

    name: str
    path: str
    parent: Path = GO
    program: str = "adapter"

    def pinned_version(self) -> str:
        words = (self.parent / self.name / "go.mod").read_text().split()
        return words[words.index(self.path) + 1].removeprefix("v")

    def ingredients(self) -> Iterable[bytes]:
        return [source.read_bytes() for source in self._sources()]

    def install(self, folder: Path, version: Version) -> None:
        go = partial(run_tool, find_tool("go"), folder=folder / self.name, GOWORK="off")
        for source in self._sources():
            copy = folder / source.parent.name / source.name
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, copy)
        words = (folder / self.name / "go.mod").read_text().split()
        modules = [word for word in words if f"{word}/".startswith(f"{self.path}/")]
        if isinstance(version, Path):
            _require_mention(version / "go.mod", rf"(?m)^module {re.escape(self.path)}\s*$", self.name)
            folders = {module: version / module.removeprefix(self.path).lstrip("/") for module in modules}
            go("mod", "edit", *(f"-replace={name}={path}" for name, path in folders.items() if path.is_dir()))
        elif version != self.pinned_version():
            go("get", *(f"{module}@v{version}" for module in modules))
        go("build", "-mod=mod", "-buildvcs=false", "-o", str(folder / self.program), ".")

    def command(self, folder: Path, arguments: Sequence[str]) -> Command:
        return Command([str(folder / self.program), *arguments])

    def environment(self, folder: Path) -> dict[str, str]:
        return path_with(folder)

    def _sources(self) -> list[Path]:
        return [*files_in(GO / "kit"), *files_in(self.parent / self.name)]


def path_with(folder: Path) -> dict[str, str]:
    """The environment in which the programs of this folder are found first."""
    return {"PATH": os.pathsep.join([str(folder), *os.get_exec_path()])}


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file())


def _require_mention(manifest: Path, pattern: str, name: str) -> None:
    """npm and Go would install any package under the name that we ask for."""
    if not (manifest.is_file() and re.search(pattern, manifest.read_text(errors="replace"))):
        raise InputError(f"{manifest.parent} is not a checkout of {name}: it has no {manifest.name} that names it")


def _pip_install() -> list[str]:
    """The command that installs for this interpreter. Environments made by uv or pipx have no pip of their own."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-warn-conflicts"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--compile-bytecode", "--python", sys.executable]
    return [find_tool("pip"), "--python", sys.executable, "install"]
