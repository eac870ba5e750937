"""The queue model holds, and would not with a wrong row."""

import json
import random
import subprocess
import sys
from dataclasses import replace

import msgspec
import pytest

from queuespec.cli.explore import describe
from queuespec.model import CALLS, PROFILES, STEPS, TRANSITIONS, WAITS, Model
from queuespec.model.core.state import Slot, move, with_store, with_worker
from queuespec.model.explorer import SCENES, Bounds, Sometimes, explore
from queuespec.model.explorer.environment import Environment
from queuespec.model.explorer.properties import PROPERTIES

SMALL = Bounds(jobs=2)


def run(*arguments):
    command = [sys.executable, "-m", "queuespec", "explore", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


def planted(trigger, source, scene, **wrong):
    """Explore one scene with every row for a trigger and a source changed."""
    tables = {"calls": CALLS, "steps": STEPS, "waits": WAITS}
    changed = {
        name: [replace(row, **wrong) if (row.trigger, row.source) == (trigger, source) else row for row in table]
        for name, table in tables.items()
    }
    return explore(SMALL, scenes=[scene], profiles=["reference"], **changed)


def always(state, subject):
    return True


def never(state, subject):
    return False


def copy_to_line(state, job, target):
    return move(state, msgspec.structs.replace(job, state="new"), target)


def start_one(state, call, target):
    job = msgspec.structs.replace(state.store.pending[0], state="active") if state.store.pending else None
    slots = (*state.worker.slots, Slot(job)) if job else state.worker.slots
    return with_worker(with_store(state, pending=state.store.pending[1:]), slots=slots)


WRONG_ROWS = [
    # Calls
    ("no job is lost", "add", "new", "worker", {"target": "deleted"}),
    ("no job is in two states", "run_now", "archived", "admin", {"effect": copy_to_line}),
    ("no job starts over the limit", "resume", "running", "worker", {"effect": start_one}),
    ("no job starts while halted", "pause", "pausing", "worker", {"effect": start_one}),
    ("the status obeys the calls", "pause", "running", "worker", {"target": "running"}),
    ("the status obeys the calls", "stop", "paused", "worker", {"target": "idle"}),
    ("no job runs while idle, paused or stopped", "pause", "running", "worker", {"target": "paused"}),
    ("no deadlock", "start", "stopped", "worker", {"effect": None, "errors": ("stopped",)}),
    # Steps
    ("no job is lost", "error", "active", "retries", {"target": "deleted"}),
    ("no job is lost", "due", "scheduled", "cancelling", {"target": "deleted"}),
    ("attempts are at most retries + 1", "error", "active", "retries", {"target": "retry"}),
    ("pausing and stopping end", "no job runs", "pausing", "worker", {"required": never}),
    ("a job on a running worker reaches a final state", "due", "retry", "retries", {"required": never}),
    ("a job on a running worker reaches a final state", "lease lost", "active", "crashes", {"required": never}),
    # Waits
    ("no wait returns without its condition", "wait", "running", "worker", {"when": always}),
    ("no wait returns without its condition", "wait_job", "retry", "job-waits", {"when": always}),
    ("a wait whose condition stays true returns", "wait", "paused", "worker", {"when": never}),
]


def test_the_default_run_proves_every_property_and_takes_every_row(tmp_path):
    done = run("--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert done.returncode == 0, done.stdout
    assert set(report["properties"].values()) == {"pass"}
    assert report["rows_taken"] == len(TRANSITIONS)
    assert {scene["profile"] for scene in report["scenes"]} == {*PROFILES, "any"}
    assert report["bounds"].items() >= {"jobs": 4, "slots": 2, "blocked": 1}.items()


@pytest.mark.parametrize(("broken", "trigger", "source", "scene", "wrong"), WRONG_ROWS)
def test_a_wrong_row_breaks_a_property(broken, trigger, source, scene, wrong):
    report = planted(trigger, source, scene, **wrong)
    assert report.verdict == "fail"
    assert any(failure.property.startswith(broken) for failure in report.failures)


def test_every_property_has_a_wrong_row_that_breaks_it():
    names = [each.name for each in PROPERTIES if not isinstance(each, Sometimes)]
    assert [name for name in names if not name.startswith(tuple(broken for broken, *_ in WRONG_ROWS))] == []


def test_a_failure_reads_as_its_shortest_trace():
    lines = list(describe(planted("pause", "running", "worker", target="paused")))
    steps = [line.split()[1] for line in lines if " | " in line]
    assert steps in (["add", "start", "(take:", "pause"], ["start", "add", "(take:", "pause"])


def test_a_lasso_says_what_goes_on_for_ever():
    looping = "\n".join(describe(planted("wait", "paused", "worker", when=never)))
    standing = "\n".join(describe(planted("no job runs", "pausing", "worker", required=never)))
    assert "and then, for ever:\n  3  pause" in looping
    assert "pausing, limit 2\n     and nothing more need ever happen" in standing


def test_a_row_that_another_hides_leaves_the_run_inconclusive():
    hidden = replace(CALLS[-1], guard="hidden")
    report = explore(Bounds(jobs=1, slots=1), profiles=["reference"], calls=[*CALLS, hidden])
    assert report.verdict == "inconclusive"
    assert hidden.id in report.rows_missed["reference"]


def test_a_profile_shares_an_exploration_only_if_no_choice_tells_them_apart():
    runs = explore(SMALL, scenes=["context", "cancelling"], profiles=["reference", "varmq"]).scenes
    assert [run.same_as for run in runs] == [None, "reference", None, None]


@pytest.mark.parametrize("scene", ["batches", "admin", "topics", "crashes"])
def test_worlds_with_one_key_have_the_same_future(scene):
    """Otherwise the search, which expands only the first of them, would prove nothing of the others."""
    system = Environment(Model(), SCENES[scene], Bounds(jobs=3), SCENES[scene].choices_under("common"))
    draw, futures, compared = random.Random(0), {}, 0
    for _ in range(10):
        snapshot = next(system.initial())
        for _ in range(200):
            edges = list(system.edges(snapshot))
            future = {(edge.action.op, edge.fair, system.key(edge.state)) for edge in edges}
            first, known = futures.setdefault(system.key(snapshot), (snapshot, future))
            assert known == future
            compared += first.state != snapshot.state
            snapshot = draw.choice(edges).state
    assert compared > 100


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [(["--max-states", 10], 3, "past --max-states"), (["--profile", "asinq"], 2, "Did you mean asynq?")],
)
def test_a_state_limit_is_inconclusive_and_a_wrong_name_is_bad_usage(arguments, code, text):
    done = run(*arguments)
    assert done.returncode == code
    assert text in done.stdout + done.stderr


@pytest.mark.parametrize(("kind", "known"), [("scene", "retries"), ("profile", "reference")])
def test_from_python_a_wrong_name_is_refused_before_any_search(kind, known):
    searched = []
    with pytest.raises(ValueError, match=f"no {kind} is named 'typo'. Use one of: .*{known}"):
        explore(SMALL, progress=searched.append, **{f"{kind}s": [known, "typo"]})
    assert searched == []
