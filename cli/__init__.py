"""Arguments and terminal output. Each command imports its work when it runs, so that `--help` is quick."""

from .app import main

__all__ = ["main"]
