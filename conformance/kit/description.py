"""Reading what an adapter serves from its class."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

from ..wording import near_miss
from .adapter import Adapter
from .gates import Gates, Line
from .operations import BLOCKING_OPS, DECLARATIONS, OPS


class Description:
    """The ops of an adapter class, and the fields that each takes."""

    def __init__(self, adapter_class: type[Adapter]) -> None:
        own_ops = [name for name in dir(adapter_class) if name.startswith("x_")]
        methods = {op: method for op in (*OPS, *own_ops) if callable(method := getattr(adapter_class, op, None))}
        self._class = adapter_class
        self._fields = {op: _fields(method) for op, method in {**methods, "finish": Gates.finish}.items()}
        self.blocking = frozenset((*BLOCKING_OPS, *adapter_class.blocking))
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
            "ops": [*self._fields, *self._misspelt(OPS, methods=True)],
            "chains": True,
            "pipelining": not self.is_async and self.blocking.isdisjoint(("settle", "observe")),
            "add_fields": [field for field in self._fields["add"] if field != "job"],
            "reset_fields": [field for field in self._fields["reset"] if field not in ("concurrency", "auto_run")],
            **{key: value for key in DECLARATIONS if (value := getattr(self._class, key)) is not None},
            **dict.fromkeys(self._misspelt(DECLARATIONS, methods=False)),
        }

    def _misspelt(self, known: tuple[str, ...], methods: bool) -> list[str]:
        """Members that nearly have a name which the class lacks. They go into `hello`, for the checker to warn of.

        One that the class's own code uses is not a misspelling.
        """
        members = dict(inspect.getmembers_static(self._class))
        functions = [inspect.unwrap(member) for member in members.values() if inspect.isroutine(member)]
        used = {name for function in functions for name in _names_in(getattr(function, "__code__", None))}
        lacking = [name for name in known if members.get(name) is None]
        own = sorted(members.keys() - {*dir(Adapter), *OPS, *used})
        return [
            name
            for name in own
            if not name.startswith(("_", "x_")) and callable(members[name]) == methods and near_miss(name, lacking)
        ]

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


def _names_in(code: object) -> list[str]:
    """The attributes and globals that a function's code, or code nested in it, refers to."""
    if not isinstance(code, CodeType):
        return []
    return [*code.co_names, *(name for inner in code.co_consts for name in _names_in(inner))]


def _fields(method: Callable[..., object]) -> list[str]:
    parameters = [*inspect.signature(method).parameters.values()][1:]
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
