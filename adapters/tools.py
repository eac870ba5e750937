"""Finding and running the programs that targets need."""

import os
import shutil
import subprocess
from pathlib import Path

from ..conformance.errors import InputError

REMEDIES = {
    "node": "Install Node.js 26 or later",
    "npm": "Install Node.js 26 or later, with npm",
    "go": "Install Go 1.27 or later",
    "pip": "Run `python -m ensurepip`, or install uv",
}


def find_tool(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError(f"this target needs {name}, which is not on PATH. {REMEDIES[name]}")


def run_tool(*argv: str, folder: Path, **env: str) -> None:
    """Run quietly. A failure raises `CalledProcessError` with all that the tool printed."""
    subprocess.run(
        argv,
        cwd=folder,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=True,
    )
