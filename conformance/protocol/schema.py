"""What is generated from the model's operations: the protocol's JSON schema, and the Python kit's list of ops.

`python -m queuespec.conformance.protocol.schema` writes both again, in a checkout.
"""

import json
from pathlib import Path
from typing import Any

import msgspec

from ...model import BLOCKING_OPS, JOB_STATES, OPERATIONS, PROFILES, STATUSES, TRANSITIONS, Answer, Call, Hello

Schema = dict[str, Any]

_SECONDS: Schema = {"type": "number", "minimum": 0}
_SAID_BY_THE_KIT = ("ops", "chains", "pipelining")
_KIT_HEADER = '"""The protocol\'s ops. `python -m queuespec.conformance.protocol.schema` writes this from the model."""'


def _fields_of(kind: type) -> Schema:
    """Defaults are left out, since a side that omits a field may mean something else by that."""
    _, parts = msgspec.json.schema_components([kind], ref_template="#/$defs/{name}")
    fields: dict[str, Schema] = parts[kind.__name__]["properties"]
    return {name: {key: value for key, value in each.items() if key != "default"} for name, each in fields.items()}


def _without(*fields: str) -> Schema:
    return {"anyOf": [{"required": [field]} for field in fields]}


def schema() -> Schema:
    op = {"$ref": "#/$defs/op"}
    errors = dict.fromkeys(("adapter", *(error for each in TRANSITIONS for error in each.errors)))
    hello = _fields_of(Hello) | {
        "ops": {"items": op, "allOf": [{"contains": {"const": name}} for name in ("reset", "add", "finish")]},
        "profile": {"enum": [*PROFILES]},
    }
    kinds: Schema = {
        "call": {
            "description": "From the checker",
            "required": ["id", "op"],
            "properties": _fields_of(Call) | {"op": op, "protocol": {"const": 1}, "burst": {"type": "integer"}},
            "allOf": [
                {"if": {"properties": {"op": {"const": name}}}, "then": {"required": [*each.fields]}}
                for name, each in OPERATIONS.items()
                if each.fields
            ],
        },
        "return": {
            "description": "From the adapter, with the id of its call",
            "required": ["id"],
            "not": _without("op", "event"),
            "properties": _fields_of(Answer)
            | {
                "id": {"type": "integer"},
                "error": {"enum": [*errors]},
                "message": {"type": "string"},
                "status": {"enum": [*STATUSES]},
                "jobs": {"type": "object", "additionalProperties": {"enum": [*JOB_STATES]}},
            },
            "if": {"required": ["ops"]},
            "then": {"description": "What hello returns", "required": ["name"], "properties": hello},
        },
        "event": {
            "description": "From the adapter. slept is in a history only, where the checker waited for a real timer",
            "required": ["event"],
            "not": _without("op"),
            "properties": {"event": {"type": "string"}, "job": {"type": "string"}, "seconds": _SECONDS},
            "if": {"properties": {"event": {"enum": sorted({each.event for each in TRANSITIONS if each.event})}}},
            "then": {"required": ["job"]},
        },
        "quiet": {
            "description": "In a history only: the checker waited so long in silence",
            "required": ["quiet"],
            "not": _without("id", "event"),
            "properties": {"quiet": _SECONDS},
        },
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "One line of the queuespec adapter protocol, version 1",
        "description": "Generated from the model. protocol.md gives the meaning. Unknown fields are ignored.",
        "type": "object",
        "properties": {"t": _SECONDS},
        "oneOf": [{"$ref": f"#/$defs/{kind}"} for kind in kinds],
        "$defs": {
            "op": {"anyOf": [{"enum": [*OPERATIONS]}, {"type": "string", "pattern": "^x_"}]},
            "QueueSpec": msgspec.json.schema_components([Call])[1]["QueueSpec"],
            **kinds,
        },
    }


def _kit_module() -> str:
    lists = {
        "OPS": [name for name in OPERATIONS if name not in ("hello", "finish")],
        "BLOCKING_OPS": [name for name in OPERATIONS if name in BLOCKING_OPS],
        "DECLARATIONS": [field for field in Hello.__struct_fields__ if field not in _SAID_BY_THE_KIT],
    }
    tuples = (f"{name} = (\n" + "".join(f'    "{each}",\n' for each in items) + ")\n" for name, items in lists.items())
    return f"{_KIT_HEADER}\n\n{''.join(tuples)}"


def generated_files() -> dict[Path, str]:
    conformance = Path(__file__).parents[1]
    return {
        conformance.parent / "docs" / "protocol.schema.json": json.dumps(schema(), indent=1) + "\n",
        conformance / "kit" / "operations.py": _kit_module(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
