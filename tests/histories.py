"""Writing short histories by hand.

Each piece between semicolons is one of: `OP [JOB] [FIELD=JSON…]`, a call that returns at once; `+OP …`, one that stays
open; `-OP [JOB] …`, the return of the oldest such call; `JOB!`, a start; or `quiet`. A return's fields follow `->`.
"""

import json

from queuespec.model import OPS


def history(text, **hello):
    described = {"name": "by hand", "ops": ["reset", "settle", *sorted(OPS)], "profile": "reference", **hello}
    lines, unanswered = [{"id": 0, "op": "hello", "protocol": 1}, {"id": 0, **described}], []
    for piece in filter(None, map(str.strip, text.split(";"))):
        if piece.endswith("!"):
            lines.append({"event": "started", "job": piece[:-1]})
        elif piece == "quiet":
            lines.append({"quiet": 5.0})
        else:
            made, _, said = piece.lstrip("+-").partition("->")
            op, *words = made.split()
            if not piece.startswith("-"):
                defaults = {"reset": {"concurrency": 1}, "finish": {"outcome": "ok"}}.get(op, {})
                lines.append({"id": len(lines), "op": op, **defaults, **_fields(words)})
                unanswered.append(lines[-1])
            if not piece.startswith("+"):
                calls = unanswered if piece.startswith("-") else unanswered[-1:]
                call = next(
                    c for c in calls if c["op"] == op and c.get("job") == _fields(words).get("job", c.get("job"))
                )
                unanswered.remove(call)
                lines.append({"id": call["id"], **_fields(said.split())})
    return lines


def _fields(words):
    pairs = (word.split("=", 1) if "=" in word else ("job", word) for word in words)
    return {
        name: json.loads(value) if value[0] in '{["-0123456789' or value in ("true", "false") else value
        for name, value in pairs
    }
