"""Arguments and terminal output. Each command imports its work lazily, so that `--help` is quick."""

import signal

lazy from .app import run

__all__ = ["main"]


def main() -> None:
    """An interrupt is held back during the imports, until there is a command to end tidily."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    run()
