"""What an adapter says that the checker ignores: misspelt names, and options that it can never use."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator

from ...model import ADAPTER_OPS, OPS, RULES, Hello
from ...model.features.observations import READINGS
from ..protocol.programs import ADD_FIELDS, RESET_FIELDS
from ..report import Line
from ..wording import near_miss
from .applicability import Needs, in_words, least_lacking, requirements

MOST_NAMES = 10
"""Unknown names that are reported from one place."""
_ENVELOPE = ("id", "t", "protocol")
_OPS = sorted({*OPS, *ADAPTER_OPS})
_RESET_FIELDS = (*RESET_FIELDS, "concurrency", "auto_run", "priority")
_USED_WITH: dict[str, Needs] = {
    "strategy": ("queues", "queue"),
    "workers": ("subscribe",),
    "lease": ("crash",),
    "retry_delay": ("max_retry",),
}
"""Options that no rule names among its needs."""


def hello_warnings(answer: Line, hello: Hello) -> list[str]:
    misplaced = {*hello.add_fields} & {*RESET_FIELDS} | {*hello.reset_fields} & {*ADD_FIELDS}
    return [
        *_unknown(hello.ops, _OPS, "the adapter has {}, which is no op, so it is never called"),
        *_unknown(answer, Hello.__struct_fields__, "the adapter declares {}, which is no field of hello"),
        *_unknown(hello.add_fields, ("job", *ADD_FIELDS), "add takes {}, which is no field of add"),
        *_unknown(hello.reset_fields, _RESET_FIELDS, "reset takes {}, which is no field of reset"),
        *(warning for option, warning in _unused(hello) if option not in misplaced),
    ]


def observe_warnings(keys: Collection[str]) -> list[str]:
    return list(_unknown(keys, READINGS, "observe returns {}, which is no field of observe, so it is not judged"))


def noting_observed_keys(lines: Iterable[tuple[int, Line]], keys: dict[str, None]) -> Iterator[tuple[int, Line]]:
    """Pass numbered lines on, and add to `keys` those of each answer to `observe`."""
    asked = None
    for numbered in lines:
        line = numbered[1]
        if line.get("op") == "observe":
            asked = line.get("id")
        elif asked is not None and line.get("id") == asked and len(keys) < 10 * MOST_NAMES:
            keys.update(dict.fromkeys(line))
            asked = None
        yield numbered


def keys_observed_in(lines: Iterable[Line]) -> dict[str, None]:
    keys: dict[str, None] = {}
    deque(noting_observed_keys(enumerate(lines), keys), maxlen=0)
    return keys


def _unknown(names: Iterable[str], known: Collection[str], sentence: str) -> Iterator[str]:
    """A name that begins with `x_` is the adapter's own."""
    unknown = [name for name in map(str, names) if name not in (*known, *_ENVELOPE) and not name.startswith("x_")]
    for name in unknown[:MOST_NAMES]:
        meant = near_miss(name, known)
        advice = f"Did you mean {meant}?" if meant else "Remove it, or begin its name with x_ if it is your own."
        if name in (*ADD_FIELDS, *RESET_FIELDS):
            advice = f"It is a field of {'add' if name in ADD_FIELDS else 'reset'}."
        yield f"{sentence.format(repr(name[:80]))}. {advice}"


def _unused(hello: Hello) -> Iterator[tuple[str, str]]:
    features = hello.features()
    ways = [way for rule in RULES.values() for way in requirements(rule)]
    flags = (field for field in Hello.__struct_fields__ if getattr(hello, field))
    for option in dict.fromkeys((*hello.add_fields, *hello.reset_fields, *flags, *hello.ops)):
        uses = [_USED_WITH[option]] if option in _USED_WITH else [way for way in ways if option in way]
        if option not in ADAPTER_OPS and (lacking := least_lacking(uses, features)):
            yield option, f"the adapter declares {option}, but no rule can test it without {in_words(lacking, hello)}"
