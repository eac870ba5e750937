"""The worker: its statuses, its waits and its counts."""

import logging
import os
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from typing import Any, get_args

from .attempt import Handler, check_handler
from .batches import MAX_BATCH
from .clock import Clock
from .context import Context
from .deadlocks import refuse_in_own_handler
from .errors import Refused, StoreError
from .lifecycle import on_exit, on_fork
from .memory_store import MemoryStore
from .options import check_whole
from .queues import Queue, Topic
from .shutdown import Shutdown, jobs_left
from .slots import Counters, Slots
from .sources import Strategy
from .status import ALLOWED_IN, STATUS, Call, Mode, OnStop, Status, refusal
from .store import Store
from .waits import Wait

MAX_CONCURRENCY = 10_000

log = logging.getLogger(__package__)


class Worker:
    """Runs `handler(payload)` for each job of its queues and subscriptions, at most `concurrency` at a time.

    Any thread may call any method. A call that the status does not allow raises `Refused`. A wait that outlasts its
    `timeout`, in real seconds, raises `TimeoutError`. A wait by one of the worker's own handlers raises `Deadlock`.
    """

    def __init__(
        self,
        handler: Handler,
        concurrency: int = 1,
        *,
        auto_run: bool = True,
        strategy: Strategy = "rank",
        prefetch: int = 1,
        store: Store[Any] | None = None,
        clock: Clock | None = None,
        context: Context | None = None,
        finish_at_exit: bool = True,
        on_stop: OnStop = "keep",
    ) -> None:
        check_handler(handler)
        if store and clock:
            raise ValueError("a worker uses its store's clock: give the clock to the store")
        check_whole("prefetch", prefetch, 1, MAX_BATCH)
        if on_stop not in get_args(OnStop):
            raise ValueError(f"on_stop must be one of {', '.join(get_args(OnStop))}, not {on_stop!r}")
        self._on_stop = on_stop
        self.store = store or MemoryStore(clock=clock)
        self.context = Context()
        """Cancelled from a stop until the next start, which makes a new one. Handlers may read it."""
        self._parent = context or Context()
        self._lock = self.store.lock
        self._mode: Mode = "new"
        self._waiters: dict[Wait, Callable[[], bool]] = {}
        self._subscriptions: dict[str, str] = {}
        self._slots = Slots(handler, self.store, strategy, prefetch, self._check_waiters, self._fail_waiters)
        self._slots.limit = _limit(concurrency)
        self._shutdown = Shutdown(self, self._slots, self._halt, self._wait_at_exit) if finish_at_exit else None
        if self._shutdown:
            on_exit(self._shutdown)
        on_fork(self, Worker._after_fork)
        self._parent.on_cancel(self._stop_if_cancelled)
        if auto_run:
            self.start()

    # Sources

    def bind_queue(self, name: str | None = None, *, capacity: int | None = None, rank: float | None = None) -> Queue:
        """Serve the store's queue of that name. Without a name: `default`, then `default-2` and so on."""
        with self._lock:
            bound = self._slots.sources.sort_keys
            if name is None:
                name = f"default-{len(bound) + 1}" if "default" in bound else "default"
            queue = Queue(self.store, name, capacity=capacity)
            self._slots.sources.add(name, rank)
        return queue

    def subscribe(self, topic: Topic, name: str | None = None) -> None:
        """Get a job for each payload published from now on. Only a subscription with a `name` outlives its process."""
        if topic.store is not self.store:
            raise ValueError("a worker and its topic must share a store: give both the same one")
        if self._on_stop != "keep":
            raise ValueError('a topic outlives its subscribers, so only a worker with on_stop="keep" can subscribe')
        queue = f"{topic.address}/{name or os.urandom(8).hex()}"
        with self._lock:
            if topic.address in self._subscriptions:
                raise Refused("subscribe", "subscribed")
            self.store.subscribe(topic.address, queue, is_durable=bool(name))
            self._subscriptions[topic.address] = queue
            self._slots.sources.add(queue, None, topic.address)

    def unsubscribe(self, topic: Topic) -> None:
        """Drop the unread payloads. Jobs that are in a batch still run."""
        with self._lock:
            if topic.address not in self._subscriptions:
                raise Refused("unsubscribe", "not_subscribed")
            self.store.unsubscribe(topic.address, self._subscriptions[topic.address])
            self._slots.sources.remove(self._subscriptions.pop(topic.address))

    # Status and counts

    @property
    def status(self) -> Status:
        with self._lock:
            return STATUS[self._mode][bool(self._slots.running)]

    @property
    def concurrency(self) -> int:
        return self._slots.limit

    @property
    def pending(self) -> int:
        """Jobs that are ready and not started: in a source, in a batch or parked."""
        with self._lock:
            return self._slots.pending()

    @property
    def processing(self) -> int:
        with self._lock:
            return len(self._slots.running)

    @property
    def counters(self) -> Counters:
        with self._lock:
            return self._slots.counters()

    # Calls that change the status. None of them interrupts a job.

    def start(self) -> None:
        with self._lock:
            self._check("start")
            if self._is_retired():
                raise Refused("start", "stopped")
            self._enter("work")
            self.context = Context()  # No job can start before this, because the lock is held.
            self._stop_if_cancelled()

    def pause(self) -> None:
        with self._lock:
            self._check("pause")
            self._enter("pause")

    def resume(self) -> None:
        with self._lock:
            self._check("resume")
            self._enter("work")

    def stop(self) -> None:
        """Unless `on_stop` is `keep`, this is final: later adds are refused, and pending jobs run or are deleted."""
        with self._lock:
            self._check("stop")
            if self._on_stop == "keep":
                self._enter("stop")
            elif not self._is_retired():
                self._retire()

    def restart(self, timeout: float | None = None) -> None:
        refuse_in_own_handler(self._slots, "restart")
        self.stop_and_wait(timeout)
        self.start()

    def tune(self, concurrency: int) -> None:
        """Change the limit. Below 1 means the number of CPUs."""
        with self._lock:
            self._check("tune")
            if _limit(concurrency) == self._slots.limit:
                raise Refused("tune", "same_concurrency")
            self._slots.limit = _limit(concurrency)
            self._slots.wake()

    def crash(self) -> None:
        """Die as a killed process would, for tests. Running jobs stay active until their leases expire."""
        with self._lock:
            self._waiters.clear()
            self._slots.abandon()
            self._enter("stop")

    # Waits. Each uses the current status, not the status at the time of the call.

    def wait(self, timeout: float | None = None) -> None:
        """Block until no job is running and, unless the worker is paused or stopped, none is pending."""
        self._until(self._is_done, timeout)

    def wait_until_idle(self, timeout: float | None = None) -> None:
        """Block until the worker has the status `idle` and no pending job."""
        self._until(lambda: self._mode == "work" and self._is_drained(), timeout)

    def wait_until_paused(self, timeout: float | None = None) -> None:
        self._until(lambda: self.status == "paused", timeout)

    def wait_until_stopped(self, timeout: float | None = None) -> None:
        self._until(lambda: self.status == "stopped", timeout)

    # Two calls in a row. Another thread's call may come between the two.

    def wait_and_pause(self, timeout: float | None = None) -> None:
        self.wait(timeout)
        self.pause()

    def pause_and_wait(self, timeout: float | None = None) -> None:
        refuse_in_own_handler(self._slots, "pause_and_wait")
        self.pause()
        self.wait_until_paused(timeout)

    def wait_and_stop(self, timeout: float | None = None) -> None:
        self.wait(timeout)
        self.stop()

    def stop_and_wait(self, timeout: float | None = None) -> None:
        refuse_in_own_handler(self._slots, "stop_and_wait")
        self.stop()
        self.wait_until_stopped(timeout)

    def _check(self, call: Call) -> None:
        if self.status not in ALLOWED_IN[call]:
            raise Refused(call, refusal(self.status))

    def _enter(self, mode: Mode) -> None:
        if mode in ("work", "drain"):
            self._slots.open()  # First, because it can fail.
        else:
            self._slots.close()
        self._mode = mode
        self._slots.is_stopping = mode == "stop"
        if mode in ("drain", "stop"):
            self.context.cancel()
        self._check_waiters()

    def _halt(self) -> None:
        """Stop, and leave the pending jobs where they are, whatever `on_stop` says."""
        with self._lock:
            if self._mode != "new":
                self._enter("stop")

    def _retire(self) -> None:
        self.store.retire(self._slots.wake)
        try:
            for queue in self._stopped_queues() if self._on_stop == "drop" else ():
                self.store.purge(queue, only_pending=True)
        finally:
            self._enter("drain" if self._on_stop == "drain" else "stop")

    def _is_retired(self) -> bool:
        return self._slots.wake in self.store.retired

    def _stopped_queues(self) -> list[str]:
        return [*filter(self.store.is_stopped, self._slots.sources.sort_keys)]

    def _release(self) -> None:
        """The worker has stopped. If that is for good, a wait for a job that it leaves in memory may never end."""
        if self._slots.release_threads() and not self.store.is_shared:
            for queue in self._stopped_queues():
                if left := jobs_left(self._slots, queue):
                    log.warning("queue %r has stopped, and these jobs wait for a new worker: %s", queue, left)

    def _stop_if_cancelled(self) -> None:
        if self._parent.cancelled:
            with suppress(Refused):  # If it has not started yet, `start` will stop it.
                self.stop()

    def _is_drained(self) -> bool:
        return not self._slots.running and not self._slots.pending()

    def _is_done(self) -> bool:
        return self._is_drained() if self._mode in ("work", "drain") else not self._slots.running

    def _until(self, condition: Callable[[], bool], timeout: float | None) -> None:
        refuse_in_own_handler(self._slots, "a wait")
        with self._waiting(condition) as wait:
            self.store.block(wait, timeout)

    def _wait_at_exit(self, timeout: float | None) -> None:
        """As `wait`, but it also works on a closed store, whose jobs may still be running."""
        with self._waiting(self._is_done) as wait:
            wait.block(timeout)

    @contextmanager
    def _waiting(self, condition: Callable[[], bool]) -> Generator[Wait]:
        wait = Wait()
        try:
            with self._lock:
                self._waiters[wait] = condition
                self._check_waiters()
            yield wait
        finally:
            with self._lock:
                self._waiters.pop(wait, None)

    def _check_waiters(self) -> None:
        """End the waits whose conditions hold. This runs at each change, so none misses a condition that is brief."""
        if self._slots.running:
            return  # No wait ends while a job is running.
        if self._mode == "stop":
            self._release()
        try:
            if self._mode == "drain" and not self._slots.pending():
                self._enter("stop")
            for wait, condition in self._waiters.items():
                if condition():
                    wait.end()
        except StoreError:
            self._slots.try_again()

    def _fail_waiters(self, error: Exception) -> None:
        for wait in self._waiters:
            wait.end(error=error)

    def _after_fork(self) -> None:
        """In memory the child's copy goes on, with the jobs that the child adds. On Redis it is stopped."""
        with self._lock:
            self._waiters.clear()
            if self.store.is_shared:
                while self._subscriptions:
                    self._slots.sources.remove(self._subscriptions.popitem()[1])
            if self._mode != "new":
                self.store.leave_jobs_to_parent()
                self._slots.release_threads()
                self._slots.reset()
                self.context = Context()  # The old one's callbacks are the parent's.
                self._enter("stop" if self.store.is_shared else self._mode)


def _limit(concurrency: int) -> int:
    check_whole("concurrency", concurrency, -MAX_CONCURRENCY, MAX_CONCURRENCY)
    return concurrency if concurrency >= 1 else os.cpu_count() or 1
