import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from queuespec.adapters.reference import Reference
from queuespec.conformance import check
from queuespec.conformance.protocol.schema import generated_files
from queuespec.conformance.runner import connection
from queuespec.model import OPS

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "docs/protocol.schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_generated_files_are_those_of_the_model():
    Draft202012Validator.check_schema(SCHEMA)
    for path, text in generated_files().items():
        assert path.read_text() == text, "run python -m queuespec.conformance.protocol.schema"


def test_the_schema_takes_every_kind_of_line_in_a_real_check(monkeypatch, pairs_only):
    kinds = {}

    def note(line):
        kinds[(*line, *(line.get(field) for field in ("op", "error", "outcome", "status")))] = json.dumps(line)

    class Overheard(connection.Session):
        def __init__(self, adapter, emit):
            super().__init__(adapter, lambda line: (note(line), emit(line)))

        def submit(self, calls):
            for call in calls:
                note(call)
            super().submit(calls)

    monkeypatch.setattr(connection, "Session", Overheard)
    check(Reference, seed=1)
    lines = [*map(json.loads, kinds.values())]
    assert {line.get("op") for line in lines} >= OPS
    for line in lines:
        VALIDATOR.validate(line)


def test_the_schema_takes_the_histories_that_the_docs_hold():
    example = re.search(r"(?s)```json\n(.*?)```", (ROOT / "docs/protocol.md").read_text())[1]
    saved = [file.read_text() for folder in ("docs", "diagrams") for file in (ROOT / folder).rglob("*.jsonl")]
    assert saved
    for line in "".join([example, *saved]).splitlines():
        VALIDATOR.validate(json.loads(line))


@pytest.mark.parametrize(
    "line",
    [
        {},
        {"id": 1, "op": "add"},
        {"id": 1, "op": "add", "job": "a", "delay": -1},
        {"id": 1, "op": "finish", "job": "a", "outcome": "fine"},
        {"id": "1"},
        {"id": 1, "status": "asleep"},
        {"id": 0, "name": "q", "ops": ["reset", "add"]},
        {"event": "started"},
    ],
)
def test_the_schema_refuses_a_wrong_line(line):
    assert not VALIDATOR.is_valid(line)
