"""The calls that a target can be sent, derived from the model's operations and the target's `hello`."""

from itertools import product
from typing import Any

from msgspec import inspect
from msgspec.structs import replace

from ...model import OPERATIONS, OPS, OPS_MAKING_A_JOB, PASSIVE_OPS, Call, Hello, QueueSpec
from ...model.core.operations import in_any_status
from ..protocol.programs import DEFAULTS, RESET_FIELDS, Times, fit

QUEUES = (QueueSpec("q1"), QueueSpec("q2", rank=1), QueueSpec("q3"))
Options = dict[str, tuple[Any, ...]]
"""Fields of a call, each with the values to try."""

_TYPES = {field.name: field.type for field in inspect.type_info(Call).fields}  # pyright: ignore
_VALUES: Options = {
    "capacity": (1, 2),
    "priority": (1, 2, 3, 9),
    "queue": tuple(queue.name for queue in QUEUES),
    "queues": (QUEUES[:2], QUEUES),
    "workers": (2,),
    "worker": (1,),
}
"""For the fields whose type does not say which values are worth trying."""
_FILLED_IN_LATER = ("job", "seconds")


def action(call: Call) -> str:
    """What combinations are made of: an operation, or for `finish` an outcome."""
    return f"{call.op} {call.outcome}" if call.outcome else call.op


def options_of(call: Call) -> list[str]:
    """The optional fields that a call sets."""
    fields = (*RESET_FIELDS, "auto_run", "priority") if call.op == "reset" else OPERATIONS[call.op].options
    return [field for field in fields if getattr(call, field) != getattr(DEFAULTS, field)]


def _only_sets_something(call: Call) -> bool:
    """Whether it takes a new value, or else moves no job and no worker, and is not the adapter's own work."""
    operation = OPERATIONS[call.op]
    return bool(call.concurrency) or (operation.targets is in_any_status and "by_adapter" not in operation.traits)


class Alphabet:
    def __init__(self, hello: Hello) -> None:
        self.hello, self.times = hello, Times.of(hello)
        self.calls = [call for op in OPERATIONS if op in OPS and op != "observe" for call in self._forms(op)]
        """Each served op with each value of the fields that it must have. No job is named, and no time."""
        self.actions = list(dict.fromkeys(map(action, self.calls)))
        self.waits = [call for call in self.calls if call.op in PASSIVE_OPS]
        self.setting_calls = [call for call in self.calls if _only_sets_something(call)]
        self.job_options = self._served(Call("add", delay=1), {f: self.values(f) for f in OPERATIONS["add"].options})
        self.timer_options = [field for field, values in self.job_options.items() if values[0] == self.times.delay]
        self.full_job = replace(Call("add", key="k", max_retry=1), **dict.fromkeys(self.timer_options, self.times.even))
        """One with a key, a retry and every timer."""
        settings = {field: self.values(field) for field in RESET_FIELDS} | {"auto_run": (False,), "priority": (True,)}
        self.settings = self._served(Call("reset"), settings)
        """The options of `reset`."""

    def values(self, field: str) -> tuple[Any, ...]:
        return _VALUES.get(field) or self._values_of_type(_TYPES[field])  # pyright: ignore

    def sets_real_timer(self, field: str) -> bool:
        return self.hello.sets_real_timer(replace(Call("add"), **{field: self.job_options[field][0]}))

    def variants(self, call: Call, reset: Call) -> list[Call]:
        """The call as it is, and aimed at each other worker or queue that the instance has."""
        others = {"worker": range(1, reset.workers), "queue": [queue.name for queue in reset.queues]}
        fields = () if call.op in OPS_MAKING_A_JOB else OPERATIONS[call.op].options
        return [call, *(replace(call, **{field: value}) for field in fields for value in others.get(field, ()))]

    def _forms(self, op: str) -> list[Call]:
        fields = [field for field in OPERATIONS[op].fields if field not in _FILLED_IN_LATER]
        calls = (
            replace(Call(op), **dict(zip(fields, each, strict=True))) for each in product(*map(self.values, fields))
        )
        return [call for call in calls if fit(call, self.hello)]

    def _served(self, call: Call, options: Options) -> Options:
        def as_sent(field: str, value: object) -> object:
            return getattr(fit(replace(call, **{field: value}), self.hello), field)

        sent = {field: dict.fromkeys(as_sent(field, value) for value in values) for field, values in options.items()}
        kept = {f: tuple(value for value in values if value != getattr(DEFAULTS, f)) for f, values in sent.items()}
        return {field: values for field, values in kept.items() if values}

    def _values_of_type(self, kind: inspect.Type) -> tuple[Any, ...]:
        match kind:
            case inspect.UnionType():
                return self._values_of_type(kind.types[0])
            case inspect.LiteralType():
                return kind.values
            case inspect.FloatType():
                return self.times.delay, 2 * self.times.delay
            case inspect.IntType():
                return 1, 2, 3
            case inspect.BoolType():
                return (True,)
            case _:
                return ("k",)
