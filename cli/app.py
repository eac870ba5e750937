"""The `queuespec` command: its subcommands, and how it ends."""

import gc
import os
import signal
import sys
import threading
from typing import Annotated, Any, NoReturn
lazy from importlib.metadata import version

import typer
from typer.core import TyperGroup

from ..conformance.errors import QueuespecError
from ..conformance.garbage import seldom_collecting
from ..conformance.wording import plain
from .audit import audit
from .check import check
from .compare import compare
from .crashtest import crashtest
from .diagram import diagram
from .explore import explore
from .histories import replay, verify
from .init import init
from .rules import rules
from .terminal import EXIT_CODES, ignore_broken_pipes
from .timeline import timeline

TIME_TO_EXIT = 3.0
"""Seconds for which the threads of a queue that was checked in this process may keep it alive."""


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            for ending in (signal.SIGTERM, signal.SIGHUP):  # Like Ctrl-C, these stop adapters and keep what was found.
                signal.signal(ending, signal.default_int_handler)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            return super().invoke(ctx)
        except KeyboardInterrupt:
            print("interrupted, with no verdict", file=sys.stderr)
            raise typer.Exit(EXIT_CODES["inconclusive"]) from None


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"queuespec {version('queuespec')}")
        raise typer.Exit


@app.callback()
def queuespec(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, description="Show the release and exit.")
    ] = False,
) -> None:
    """Hold a job queue to an executable specification.

    \b
    queuespec check            see a check, of queuespec's own queue
    queuespec crashtest celery see where a real deployment loses a job
    queuespec init python      start on yours (or node, or go)

    Exit codes: 0 conforms, 1 a rule is broken, 2 bad usage, bad input or a broken adapter, 3 inconclusive.
    """


for command in (init, check, crashtest, replay, verify, compare, rules, audit, explore, diagram, timeline):
    app.command()(command)


def run() -> NoReturn:
    ignore_broken_pipes()
    code = 0
    try:
        with seldom_collecting():
            app(prog_name="queuespec")
    except QueuespecError as error:
        print(f"error: {plain(str(error))}", file=sys.stderr)
        code = 2
    except SystemExit as leaving:
        if not isinstance(leaving.code, int):
            raise
        code = leaving.code
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    last_resort = threading.Timer(TIME_TO_EXIT, os._exit, [code])
    last_resort.daemon = True
    last_resort.start()
    gc.freeze()  # Collecting at exit only makes the user wait.
    sys.exit(code)
