"""How to start an adapter that runs as a program of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Command:
    """A program that speaks the adapter protocol on its stdin and stdout."""

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    """Variables added to the checker's own environment."""
    name: str | None = None
    """What users type to name this target, where that is shorter than `-- ARGV`."""
    folder: Path | None = None
    """Where it runs, if not in the checker's own folder."""
    release: str | None = None
    """The release of the queue that it runs, for reports to name."""
