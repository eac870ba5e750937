"""Speaking the protocol over stdin and stdout."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from .adapter import Adapter
from .gates import Emit, Line
from .session import Session


def serve(adapter_class: type[Adapter]) -> NoReturn:
    """Be the adapter program for `adapter_class`, and exit when stdin closes. Prints go to stderr from here on."""
    session = Session(adapter_class, *_take_stdout())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    try:
        for line in sys.stdin.buffer:
            if line.strip():
                session.submit([json.loads(line)])
    except KeyboardInterrupt:
        status = 130
    except ValueError:
        traceback.print_exc()
        status = 2
    for interruption in (signal.SIGINT, signal.SIGTERM):  # Closing is brief, and may have a store to clean up.
        signal.signal(interruption, signal.SIG_IGN)
    if stacks := session.stacks_if_stuck():
        print(stacks, file=sys.stderr, flush=True)
    session.close()
    sys.stderr.flush()
    os._exit(status)  # An ordinary exit would wait for any thread that the queue has left behind.


def _take_stdout() -> tuple[Emit, Callable[[], None]]:
    """Keep the real stdout for the protocol, out of the reach of `print`, C libraries and child processes."""
    wire = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout.flush()
    sys.stdout = sys.stderr
    unwritten: list[str] = []
    encode = json.JSONEncoder(separators=(",", ":"), default=str).encode

    def emit(line: Line) -> None:
        unwritten.append(f"{encode(line)}\n")

    def flush() -> None:
        data = "".join(unwritten).encode()
        unwritten.clear()
        with suppress(BrokenPipeError):
            wire.write(data)
            wire.flush()

    return emit, flush
