"""Running programs on several copies of an adapter at once, where it says that they cannot meet."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

lazy import psutil

from ..target import Command
from .connection import Target
from .link import Link

FIRST_ADAPTERS = 3
"""Two adapters work while the lines of a third are judged."""
MOST_ADAPTERS = 12
SECONDS_BETWEEN_STARTS = 0.4
IDLE_SHARE = 0.25
"""More adapters are started while the machine's cores are idle for more than this share of the time."""
JUDGING_SHARE = 0.5
"""But not if the checker works for more than this share of it, since it could hardly judge more."""


class AdapterPool:
    def __init__(self, target: Target) -> None:
        self.first, self._target = Link(target), target
        self._is_parallel = self.first.hello.parallel and isinstance(target, Command)
        self._pool = ThreadPoolExecutor(2 * MOST_ADAPTERS, "queuespec-adapter")
        self._others = [self._pool.submit(Link, target) for _ in range((FIRST_ADAPTERS - 1) * self._is_parallel)]
        self._stopping = threading.Event()
        self._measured_at = time.monotonic()
        self._own_time = time.process_time()
        self._cpu_times: tuple[float, float] | None = None

    def each[T](self, items: Iterable[T], work: Callable[[Link, T], object]) -> None:
        """Do the work for every item, on whichever adapter is free. The first exception ends it."""
        source, lock = iter(items), threading.Lock()
        joined: list[Future[None]] = []

        def serve(link: Link) -> None:
            try:
                while not self._stopping.is_set():
                    with lock:
                        if (item := next(source, None)) is None:
                            return
                        self._grow()
                        while len(joined) < len(self._others) and (other := self._others[len(joined)]).done():
                            joined.append(self._pool.submit(serve, other.result()))
                    work(link, item)
            except BaseException:
                self._stopping.set()
                raise

        serve(self.first)
        for each in joined:
            each.result()

    def _grow(self) -> None:
        """Overlap the waiting: start half as many again, if the cores are idle or the tests sleep on a real clock."""
        room = MOST_ADAPTERS - 1 - len(self._others)
        if not (self._is_parallel and room) or time.monotonic() < self._measured_at + SECONDS_BETWEEN_STARTS:
            return
        hello = self.first.hello
        sleeps = "advance" not in hello.ops and "timers" in hello.features()
        if (self._was_idle() or sleeps) and all(other.done() for other in self._others):
            more = min(room, (len(self._others) + 2) // 2)
            self._others += [self._pool.submit(Link, self._target) for _ in range(more)]

    def _was_idle(self) -> bool:
        """Since this was last asked."""
        now, own_time, before = time.monotonic(), time.process_time(), self._cpu_times
        was_judging = own_time - self._own_time > JUDGING_SHARE * (now - self._measured_at)
        self._measured_at, self._own_time, self._cpu_times = now, own_time, None
        if was_judging:
            return False

        times = psutil.cpu_times()
        self._cpu_times = idle, total = times.idle + getattr(times, "iowait", 0), sum(times)
        return before is not None and idle - before[0] > IDLE_SHARE * (total - before[1])

    def close(self) -> None:
        self._stopping.set()
        links = [self.first, *(other.result() for other in self._others if not other.exception())]
        for closing in [self._pool.submit(link.close) for link in links]:
            closing.result()
        self._pool.shutdown()
