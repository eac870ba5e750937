"""The scenes that tours walk. Each is a kind of situation, and none is written for one queue or one bug."""

from collections.abc import Iterator

from ...driving.programs import Times
from .corners import corners
from .crowds import crowds
from .haste import haste
from .medleys import medleys
from .scene import ALMOST_DUE, NEW, NEWEST, TIMED_OUT, Scene
from .traces import traces

__all__ = ["ALMOST_DUE", "NEW", "NEWEST", "TIMED_OUT", "Scene", "scenes"]


def scenes(times: Times) -> Iterator[Scene]:
    yield from corners(times.delay)
    yield from traces(times)
    yield from haste(times.delay)
    yield from crowds(times)
    yield from medleys(times)
