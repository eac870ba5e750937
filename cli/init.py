"""`queuespec init`: scaffold an adapter or a deployment."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..conformance.wording import plain
lazy from ..adapters import scaffold


def init(
    template: Annotated[
        str,
        Argument(
            metavar="python|node|go|deployment", description="The language of an adapter, or a file for crashtest."
        ),
    ],
    folder: Annotated[
        Path | None, Argument(metavar="[FOLDER]", description="Where to write it.", show_default=False)
    ] = None,
) -> None:
    """Write a working adapter or deployment for you to edit.

    It wraps a tiny sample queue and passes as it stands. No existing file is ever overwritten.
    """
    folder = folder or Path("queuespec-deployment" if template.lower() == "deployment" else "queuespec-adapter")
    made = scaffold(template, folder)
    lines = [f"Wrote {path}" for path in made.files]
    lines += ["", "Check the sample queue:", ""]
    if folder != Path():
        lines.append(f"    cd {shlex.quote(str(folder))}")
    lines += [f"    {made.check}", "", f"Then put your queue in its place, at the REPLACE marks in {made.adapter}."]
    print(plain("\n".join(lines)))
