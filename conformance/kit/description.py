"""Reading what an adapter serves from its class."""

import inspect
from collections.abc import Callable
from typing import Any

from .adapter import Adapter
from .gates import Gates, Line

WAITS = (
    *("wait", "wait_until_idle", "wait_until_paused", "wait_until_stopped", "wait_job"),
    *("wait_and_pause", "pause_and_wait", "wait_and_stop", "stop_and_wait"),
)
OPS = (
    *("reset", "add", "start", "pause", "resume", "stop", "restart", "tune", *WAITS),
    *("cancel", "purge", "run_now", "archive", "delete", "close_queue"),
    *("subscribe", "unsubscribe", "publish", "close_topic", "cancel_context"),
    *("observe", "settle", "advance", "crash"),
)
DECLARATIONS = (
    *("name", "profile", "choices", "add_fields", "reset_fields", "panic", "skip_retry", "revoke"),
    *("results", "retry_delay", "timer_resolution", "lease", "parallel"),
)


class Description:
    """The ops of an adapter class, and the fields that each takes."""

    def __init__(self, adapter_class: type[Adapter]) -> None:
        own_ops = [name for name in dir(adapter_class) if name.startswith("x_")]
        methods = {op: method for op in (*OPS, *own_ops) if callable(method := getattr(adapter_class, op, None))}
        self._class = adapter_class
        self._fields = {op: _fields(method) for op, method in {**methods, "finish": Gates.finish}.items()}
        self.blocking = frozenset((*WAITS, "restart", *adapter_class.blocking))
        self.is_async = any(map(inspect.iscoroutinefunction, (*methods.values(), adapter_class.close)))

    def hello(self) -> Line:
        name = self._class.__name__
        for op, field in (("reset", "concurrency"), ("add", "job")):
            if field not in self._fields.get(op, ()):
                raise TypeError(f"{name} needs a method `{op}(self, {field})`")
        if "start" in self._fields and "auto_run" not in self._fields["reset"]:
            raise TypeError(f"{name} serves `start`, so its `reset` must take `auto_run`")
        return {
            "name": name,
            "ops": list(self._fields),
            "chains": True,
            "add_fields": [field for field in self._fields["add"] if field != "job"],
            "reset_fields": [field for field in self._fields["reset"] if field not in ("concurrency", "auto_run")],
            **{key: value for key in DECLARATIONS if (value := getattr(self._class, key)) is not None},
        }

    def invoke(self, adapter: Adapter | None, call: Line) -> Any:
        op = call["op"]
        if op == "hello":
            return self.hello()
        if op not in self._fields:
            raise LookupError(f"{self._class.__name__} does not serve `{op}`")
        if adapter is None:
            raise LookupError(f"`{op}` came before any `reset`")
        method = getattr(adapter.kit.gates if op == "finish" else adapter, op)
        return method(**{field: call[field] for field in self._fields[op] if field in call})


def _fields(method: Callable[..., object]) -> list[str]:
    parameters = [*inspect.signature(method).parameters.values()][1:]
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
