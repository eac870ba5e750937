"""The class that users extend."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar
lazy import asyncio

from .gates import Gates

PATIENCE = 20.0
"""How many seconds `Adapter.until` polls before it gives up."""

Threads = Collection[threading.Thread]
Wait = Callable[[Threads], bool]
"""Given the queue's threads, says whether one particular wait of one of them is still going on."""


class Refused(Exception):
    """Raise this in an op to return one of the protocol's errors, such as `Refused("stopped")`."""

    def __init__(self, error: str = "refused") -> None:
        super().__init__(error)


class Adapter:
    """One instance of a queue under test. Each method that is named after an op of the protocol serves that op.

    The kit makes a new object for every `reset`, so nothing on `self` outlives the queue that it belongs to. A method
    is passed the fields that its signature names, and a dict that it returns holds the result fields. Only `reset` and
    `add` are required. Set an inherited op to None to stop serving it. If any op is `async def`, all of them run on
    the kit's event loop.
    """

    # What `hello` returns. None leaves the protocol's default, or what the class itself shows.
    name: ClassVar[str | None] = None
    profile: ClassVar[str | None] = None
    choices: ClassVar[Mapping[str, str] | None] = None
    add_fields: ClassVar[Sequence[str] | None] = None
    reset_fields: ClassVar[Sequence[str] | None] = None
    panic: ClassVar[bool | None] = None
    skip_retry: ClassVar[bool | None] = None
    revoke: ClassVar[bool | None] = None
    results: ClassVar[bool | None] = None
    retry_delay: ClassVar[float | None] = None
    backoffs: ClassVar[Sequence[Sequence[float]] | None] = None
    max_recoveries: ClassVar[int | None] = None
    priorities: ClassVar[int | None] = None
    reserves: ClassVar[int | None] = None
    lag: ClassVar[Mapping[str, float] | None] = None
    undefined: ClassVar[Mapping[str, Sequence[str]] | None] = None
    timer_resolution: ClassVar[float | None] = None
    lease: ClassVar[float | None] = None
    parallel: ClassVar[bool | None] = None

    blocking: ClassVar[Collection[str]] = ()
    """Ops that may block until a later call, besides the waits and `restart`. Each such call gets a thread."""

    kit: Bookkeeping
    """Set by the kit before `reset`."""

    def handle(self, job: str) -> str:
        """The queue's handler: report the start, block until `finish`, then return the value or raise `JobFailed`."""
        opened = threading.Event()
        gate = self.kit.gates.enter(job, opened.set)
        opened.wait()
        return gate.result()

    async def handle_async(self, job: str, *, cancellable: bool = True) -> str:
        """`handle`, for a handler on any asyncio loop.

        If its task is cancelled, that is reported. The handler then ends with `CancelledError`, or with
        `cancellable=False` goes on waiting for `finish`.
        """
        loop, opened = asyncio.get_running_loop(), asyncio.Event()
        gate = self.kit.gates.enter(job, lambda: loop.is_closed() or loop.call_soon_threadsafe(opened.set))
        while not opened.is_set():
            try:
                await opened.wait()
            except asyncio.CancelledError:
                self.report_cancelled(job)
                if cancellable or self.kit.gates.released:
                    raise
        return gate.result()

    def report_cancelled(self, job: str) -> None:
        """Call this, from any thread, when the queue tells a running handler to stop. It still waits for `finish`."""
        self.kit.gates.report_cancelled(job)

    def close(self) -> object:
        """Discard the queue. Called before the next `reset` and at exit, when no handler is held any more."""

    @property
    def open_calls(self) -> int:
        """How many blocking calls have yet to write their return. `settle` waits until the queue holds them all."""
        return len(self.kit.callers)

    @staticmethod
    def until(condition: Callable[[], object], what: str = "the queue to settle") -> None:
        """Poll until `condition` holds: eagerly at first, then ever more gently."""
        began = time.monotonic()
        while not condition():
            waited = time.monotonic() - began
            if waited > PATIENCE:
                raise TimeoutError(f"waited {PATIENCE:.0f} s for {what}")
            time.sleep(min(waited / 8, 0.01))


class Bookkeeping:
    """What the kit knows about one instance."""

    def __init__(self, gates: Gates) -> None:
        self.gates = gates
        self.callers: set[threading.Thread] = set()
        """The kit's threads that are serving a call of this instance."""
        self.strangers = set(threading.enumerate())
        """Threads older than the instance, and so not its queue's."""
        self.waits: dict[threading.Thread, Wait] = {}
        """The last wait in which `settle_threads` saw each thread."""
