"""What happens to clocks, stores and workers when the process forks or exits."""

import atexit
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol
from weakref import WeakKeyDictionary, WeakSet

log = logging.getLogger(__package__)


class ExitHook(Protocol):
    def finish(self, is_last_thread: bool) -> int:
        """Block until the work that must end before the exit has ended. Return the number of attempts made so far."""
        ...

    def unfinished(self) -> list[str]:
        """A message for each queue whose jobs the exit drops."""
        ...


_locks: WeakSet[Any] = WeakSet()
_fork_hooks: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()
_exit_hooks: WeakKeyDictionary[ExitHook, None] = WeakKeyDictionary()
_reported: set[str] = set()
_is_interrupted = False


def fork_safe[T](lock: T) -> T:
    """Have this lock released in a forked child, where the thread that held it no longer exists."""
    _locks.add(lock)
    return lock


def on_fork[T](instance: T, method: Callable[[T], None]) -> None:
    """Call `method(instance)` in a forked child, which has none of its parent's other threads."""
    _fork_hooks[instance] = method


def on_exit(hook: ExitHook) -> None:
    """The hook lasts as long as something else refers to it."""
    _exit_hooks[hook] = None


def _after_fork() -> None:
    for lock in _locks:
        lock._at_fork_reinit()
    for instance, method in reversed([*_fork_hooks.items()]):  # A worker, then its store, then its clock.
        method(instance)


def _before_exit() -> None:
    global _is_interrupted
    this_thread = threading.current_thread()
    is_last_thread = all(thread.daemon or thread is this_thread for thread in threading.enumerate())
    try:
        before, attempts = None, 0
        while attempts != before and not _is_interrupted:  # A handler may give work to a worker that had finished.
            before, attempts = attempts, sum(hook.finish(is_last_thread) for hook in _live_exit_hooks())
    except KeyboardInterrupt:
        _is_interrupted = True
    if is_last_thread:
        messages = {message for hook in _live_exit_hooks() for message in hook.unfinished()}
        for message in sorted(messages - _reported):
            log.error("%s", message)
        _reported.update(messages)


def _live_exit_hooks() -> list[ExitHook]:
    return [hook for reference in _exit_hooks.keyrefs() if (hook := reference())]


os.register_at_fork(after_in_child=_after_fork)

# The exit hook runs twice. First when the main thread ends: handlers can then still start threads and use executors,
# and a child of `multiprocessing` runs no later hook. Then again once every other non-daemon thread has ended.
atexit.register(_before_exit)
with suppress(RuntimeError):  # The main thread has ended already.
    import concurrent.futures.thread  # noqa: F401  # pyright: ignore[reportUnusedImport]

    # Hooks run newest first, so this one runs before that module's, which shuts down every executor.
    _register: Callable[[Callable[[], None]], None] = vars(threading)["_register_atexit"]
    _register(_before_exit)
