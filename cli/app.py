"""The `queuespec` command: its subcommands, and the exit code of an error."""

import signal
import sys

import typer

from ..conformance.errors import QueuespecError
from .audit import audit
from .check import check
from .diagram import diagram
from .explore import explore
from .histories import replay, verify
from .init import init
from .terminal import plain
from .timeline import timeline

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def queuespec() -> None:
    """Hold a job queue to an executable specification.

    Exit codes: 0 conforms, 1 a rule is broken, 2 bad usage, bad input or a broken adapter, 3 inconclusive.
    """


app.command()(check)
app.command()(replay)
app.command()(verify)
app.command()(init)
app.command()(audit)
app.command()(explore)
app.command()(diagram)
app.command()(timeline)


def main() -> None:
    for ending in (signal.SIGTERM, signal.SIGHUP):  # Like Ctrl-C, these must stop adapters and keep what was found.
        signal.signal(ending, signal.default_int_handler)
    try:
        app(prog_name="queuespec")
    except QueuespecError as error:
        print(f"error: {plain(str(error))}", file=sys.stderr)
        sys.exit(2)
