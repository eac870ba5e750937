"""Running programs on several copies of an adapter at once, where it says that they cannot meet."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ..target import Command
from .connection import Target
from .link import Link

T = TypeVar("T")

ADAPTERS_WITH_SETTLE = 3
"""Two adapters work while the lines of a third are judged."""
ADAPTERS_WITHOUT = 4
"""These mostly wait."""


class AdapterPool:
    def __init__(self, target: Target) -> None:
        self.first = Link(target)
        hello = self.first.hello
        wanted = ADAPTERS_WITH_SETTLE if hello.is_exact else ADAPTERS_WITHOUT
        self._count = wanted if hello.parallel and isinstance(target, Command) else 1
        self._pool = ThreadPoolExecutor(2 * self._count, "queuespec-adapter")
        self._others = [self._pool.submit(Link, target) for _ in range(self._count - 1)]
        self._stopping = threading.Event()

    def each(self, items: Iterable[T], work: Callable[[Link, T], object]) -> None:
        """Do the work for every item, on whichever adapter is free. The first exception ends it."""
        source, lock = iter(items), threading.Lock()
        joined: list[Future[None]] = []

        def serve(link: Link) -> None:
            try:
                while not self._stopping.is_set():
                    with lock:
                        item = next(source, None)
                    if item is None:
                        return
                    if link is self.first:
                        let_in_those_that_have_started()
                    work(link, item)
            except BaseException:
                self._stopping.set()
                raise

        def let_in_those_that_have_started() -> None:
            while len(joined) < len(self._others) and (other := self._others[len(joined)]).done():
                joined.append(self._pool.submit(serve, other.result()))

        serve(self.first)
        for each in joined:
            each.result()

    def close(self) -> None:
        self._stopping.set()
        links = [self.first, *(other.result() for other in self._others if not other.exception())]
        for closing in [self._pool.submit(link.close) for link in links]:
            closing.result()
        self._pool.shutdown()
