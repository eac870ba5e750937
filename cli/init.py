"""`queuespec init`: scaffold an adapter."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from ..conformance.wording import plain


def init(
    language: Annotated[str, Argument(metavar="python|node|go", help="The language of your queue.")],
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="Where to write it.")] = Path("queuespec-adapter"),
) -> None:
    """Write a working adapter for you to edit.

    It wraps a tiny sample queue and passes as it stands. No existing file is ever overwritten.
    """
    from ..adapters import scaffold

    made = scaffold(language, folder)
    lines = [f"Wrote {path}" for path in made.files]
    lines += ["", "Check the sample queue:", ""]
    if folder != Path():
        lines.append(f"    cd {shlex.quote(str(folder))}")
    lines += [f"    {made.check}", "", f"Then put your queue in its place, at the REPLACE marks in {made.adapter}."]
    print(plain("\n".join(lines)))
