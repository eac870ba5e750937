"""Making a queue that polls both quick and exactly settleable, by changing only how long its threads sleep."""

import threading
import time
from collections.abc import Callable


class Bell:
    """A poller naps until the bell rings, and whoever changes what pollers look at rings it.

    So when every thread naps there is nothing left to find, which `settle_threads` can see.
    """

    def __init__(self) -> None:
        self._rung = threading.Condition()
        self._rings = 0
        self._poller = threading.local()

    def ring(self, *_: object, **__: object) -> None:
        with self._rung:
            self._rings += 1
            self._rung.notify_all()

    def ringing[**P, T](self, change: Callable[P, T]) -> Callable[P, T]:
        def change_then_ring(*args: P.args, **kwargs: P.kwargs) -> T:
            try:
                return change(*args, **kwargs)
            finally:
                self.ring()

        return change_then_ring

    def nap(self, *_: object) -> None:
        """Return once the bell has rung since this thread's last nap, and so perhaps after its last look."""
        with self._rung:
            self._rung.wait_for(lambda: self._rings != getattr(self._poller, "rings", None))
            self._poller.rings = self._rings


class NappingTime:
    """Stands in for the `time` module in a module of a library: any sleep but one of no length is a nap."""

    def __init__(self, nap: Callable[[], None]) -> None:
        self._nap = nap

    def sleep(self, seconds: float) -> None:
        if seconds:
            self._nap()

    def __getattr__(self, name: str) -> object:
        return getattr(time, name)
