"""Writing short histories by hand.

Each piece between semicolons is one of: `OP [JOB] [FIELD=JSON…]`, a call that returns at once; `+OP …`, one that stays
open; `-OP [JOB] …`, the return of the oldest such call; `JOB!`, a start; `JOB?`, its handler is told to
stop; or `quiet`. A return's fields follow `->`.
"""

import json

from queuespec.model import OPS

_EVENTS = {"!": "started", "?": "cancelled"}
_DEFAULTS = {"reset": {"concurrency": 1}, "finish": {"outcome": "ok"}}


def history(text, **hello):
    described = {"name": "by hand", "ops": ["reset", "settle", *sorted(OPS)], "profile": "reference", **hello}
    lines, open_calls = [{"id": 0, "op": "hello", "protocol": 1}, {"id": 0, **described}], []
    for piece in filter(None, map(str.strip, text.split(";"))):
        first, *others = piece.split()
        if first[-1] in _EVENTS:
            lines.append({"event": _EVENTS[first[-1]], "job": first[:-1], **_fields(others)})
        elif piece == "quiet":
            lines.append({"quiet": 5.0})
        else:
            made, _, said = piece.lstrip("+-").partition("->")
            op, *words = made.split()
            fields = _fields(words)
            if piece.startswith("-"):
                call = _take_oldest(open_calls, op, fields.get("job"))
            else:
                call = {"id": len(lines), "op": op, **_DEFAULTS.get(op, {}), **fields}
                lines.append(call)
            if piece.startswith("+"):
                open_calls.append(call)
            else:
                lines.append({"id": call["id"], **_fields(said.split())})
    return lines


def _take_oldest(open_calls, op, job):
    call = next(call for call in open_calls if call["op"] == op and job in (None, call.get("job")))
    open_calls.remove(call)
    return call


def _fields(words):
    pairs = (word.split("=", 1) if "=" in word else ("job", word) for word in words)
    return {
        name: json.loads(value) if value[0] in '{["-0123456789' or value in ("true", "false") else value
        for name, value in pairs
    }
