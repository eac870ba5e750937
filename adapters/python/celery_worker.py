"""A Celery worker on a thread of this process, on a clock that only the adapter moves."""

import threading
from datetime import UTC, datetime
from importlib import import_module
from typing import Any

from .polling import Bell
from .store import PREFIX, client

hub: Any = import_module("kombu.asynchronous.hub")
timer: Any = import_module("kombu.asynchronous.timer")
transport: Any = import_module("kombu.transport.redis")
state: Any = import_module("celery.worker.state")

bell = Bell()


class Clock:
    def __init__(self) -> None:
        self.seconds = datetime(2030, 1, 1, tzinfo=UTC).timestamp()

    def time(self) -> float:
        return self.seconds

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.seconds, UTC)


clock = Clock()


class Worker(threading.Thread):
    """It skips the steps at start-up that only talk to other workers."""

    def __init__(self, app: Any, concurrency: int) -> None:
        super().__init__(daemon=True)
        state.should_stop = None
        hub.set_event_loop(None)
        alone = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
        self._controller = app.WorkController(pool_cls="threads", concurrency=concurrency, **alone)

    def run(self) -> None:
        self._controller.start()

    def stop(self) -> None:
        """Begin a warm shutdown, as Celery's handler of SIGTERM does."""
        state.should_stop = 0
        bell.ring()


class _Poller:
    """The poller of the worker's event loop. It naps in place of waiting on its sockets."""

    def __init__(self) -> None:
        self._poller = _new_poller()

    def poll(self, _timeout: float) -> list[tuple[int, int]]:
        if events := self._poller.poll(0):
            return events
        # By its second answer, Redis has sent the worker everything that earlier commands caused.
        client.ping()
        client.ping()
        if not (events := self._poller.poll(0)):
            bell.nap()
        return events or []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._poller, name)


def _close_channel(channel: Any) -> None:
    """Closing waits for the channel's blocking pop to time out, so make it time out now."""
    if channel._in_poll:
        for each in client.client_list():
            if each["name"] == PREFIX and each["cmd"] == "brpop":
                client.client_unblock(each["id"])
    _close_channel_slowly(channel)


def _use_our_clock() -> None:
    """Kombu's timer binds the system's clock in default arguments."""
    for function in (timer.to_timestamp, timer.Timer.enter_at, timer.Timer.enter_after, timer.Timer.__iter__):
        function.__defaults__ = tuple(clock.time if each is timer.monotonic else each for each in function.__defaults__)
    timer.monotonic = timer._time = clock.time


_use_our_clock()
_new_poller, hub.poll = hub.poll, _Poller
_close_channel_slowly, transport.Channel.close = transport.Channel.close, _close_channel
hub.Hub.call_soon = bell.ringing(hub.Hub.call_soon)
transport.Channel.basic_publish = bell.ringing(transport.Channel.basic_publish)
