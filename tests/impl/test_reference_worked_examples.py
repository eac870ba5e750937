"""Every worked example and table of the specification, on each form of the reference, through its adapter."""

import pytest
from conversation import conversation_in_process

from queuespec.adapters.reference import HOUR, Batched, Reference


class Scene:
    """Settles after every call, so that what has not happened by then will not."""

    def __init__(self, talk):
        self._talk = talk
        self.returns = {}
        self.started = []

    def do(self, op, **fields):
        call = self._talk.send(op, **fields)
        for line in self._talk.settle():
            assert line.get("error") != "adapter", line
            if "event" in line:
                self.started.append(line["job"])
            else:
                self.returns[line["id"]] = line
        return call

    def error(self, op, **fields):
        return self.returns[self.do(op, **fields)].get("error")

    def finish(self, job, outcome="ok"):
        self.do("finish", job=job, outcome=outcome, value="v")

    def see(self, *fields):
        seen = self.returns[self.do("observe")]
        return tuple(seen[field] for field in fields)

    def state(self, job):
        return self.see("jobs")[0][job]


@pytest.fixture(params=["memory", "batched", "redis"])
def scene(request, monkeypatch):
    adapter = Batched if request.param == "batched" else Reference
    if request.param == "redis":
        monkeypatch.setenv("QUEUESPEC_REDIS_URL", request.getfixturevalue("redis_url"))
        from queuespec.adapters.reference_redis import OnRedis as adapter
    with conversation_in_process(adapter) as talk:
        talk.call("reset", concurrency=1)
        yield Scene(talk)


@pytest.fixture
def three_jobs(scene):
    """One slot, three jobs, job 1 running. They arrive together, so the batched form holds 2 and 3 in a batch."""
    scene.do("pause")
    for job in "123":
        scene.do("add", job=job)
    scene.do("resume")
    assert scene.started == ["1"]
    return scene


def test_pause_then_wait_returns_when_job_1_ends_and_wait_until_idle_only_after_a_resume_and_the_rest(three_jobs):
    scene = three_jobs
    scene.do("pause")
    wait = scene.do("wait")
    assert wait not in scene.returns
    scene.finish("1")
    assert wait in scene.returns
    assert scene.see("status", "processing", "pending") == ("paused", 0, 2)

    idle = scene.do("wait_until_idle")
    scene.do("resume")
    scene.finish("2")
    assert idle not in scene.returns
    scene.finish("3")
    assert idle in scene.returns
    assert scene.see("status", "pending") == ("idle", 0)


def test_stop_and_wait_lets_job_1_end_and_leaves_two_pending(three_jobs):
    scene = three_jobs
    call = scene.do("stop_and_wait")
    assert call not in scene.returns
    assert scene.see("status", "context") == ("stopping", "cancelled")
    scene.finish("1")
    assert scene.returns[call] == {"id": call}
    assert scene.see("status", "pending") == ("stopped", 2)
    assert scene.started == ["1"]


def test_wait_and_stop_runs_all_three(three_jobs):
    scene = three_jobs
    calls = {scene.do("wait_and_stop"), scene.do("wait_until_stopped")}
    for job in "123":
        assert not calls & scene.returns.keys()
        scene.finish(job)
    assert calls <= scene.returns.keys()
    assert scene.see("status", "pending") == ("stopped", 0)


def test_stopping_a_worker_leaves_wait_until_paused_blocked(three_jobs):
    call = three_jobs.do("wait_until_paused")
    three_jobs.do("stop")
    three_jobs.finish("1")
    assert call not in three_jobs.returns


def test_restart_blocks_until_the_running_job_ends_and_makes_a_new_context(three_jobs):
    call = three_jobs.do("restart")
    assert call not in three_jobs.returns
    three_jobs.finish("1")
    assert three_jobs.returns[call] == {"id": call}
    assert three_jobs.see("status", "context") == ("running", "live")


def test_a_job_delayed_by_a_day_is_scheduled_then_pending_then_active_then_deleted(scene):
    scene.do("pause")
    scene.do("add", job="a", delay=24 * HOUR)
    scene.do("advance", seconds=24 * HOUR - 1)
    assert (scene.state("a"), scene.see("pending")) == ("scheduled", (0,))
    scene.do("advance", seconds=1)
    assert scene.state("a") == "pending"
    scene.do("resume")
    assert scene.state("a") == "active"
    scene.finish("a")
    assert scene.state("a") == "deleted"


@pytest.mark.parametrize("delay", [24 * HOUR, 0])
@pytest.mark.parametrize("failure", ["error", "panic"])
@pytest.mark.parametrize(("last", "end"), [("ok", "deleted"), ("error", "archived")])
def test_a_failed_job_is_retried_until_it_succeeds_or_runs_out(scene, delay, failure, last, end):
    scene.do("add", job="a", delay=delay, max_retry=2)
    scene.do("advance", seconds=delay)
    for _ in range(2):
        scene.finish("a", failure)
        assert scene.state("a") == "retry"
        scene.do("advance", seconds=HOUR)
    scene.finish("a", last)
    assert (scene.started, scene.state("a")) == (["a"] * 3, end)


def test_a_job_with_two_hours_of_retention_is_completed_for_that_long(scene):
    scene.do("add", job="a", retention=2 * HOUR)
    scene.finish("a")
    scene.do("advance", seconds=2 * HOUR - 1)
    assert scene.state("a") == "completed"
    scene.do("advance", seconds=1)
    assert scene.state("a") == "deleted"


RUNNING_A = [("add", {"job": "a"})]
WAYS_TO = {
    "initiated": [("reset", {"concurrency": 1, "auto_run": False})],
    "idle": [],
    "running": RUNNING_A,
    "pausing": [*RUNNING_A, ("pause", {})],
    "paused": [("pause", {})],
    "stopping": [*RUNNING_A, ("stop", {})],
    "stopped": [("stop", {})],
}
CALL_TABLE = {
    "start": "idle !running !running !pausing !paused !stopping idle",
    "pause": "!not_running paused pausing pausing paused !stopping !stopped",
    "resume": "!not_running idle running !pausing idle !stopping !stopped",
    "stop": "!not_running stopped stopping stopping stopped stopping stopped",
    "tune": "!not_running idle running !pausing !paused !stopping !stopped",
}


@pytest.mark.parametrize("call", CALL_TABLE)
def test_each_cell_of_the_call_table_holds(scene, call):
    for status, cell in zip(WAYS_TO, CALL_TABLE[call].split(), strict=True):
        for op, fields in [("reset", {"concurrency": 1}), *WAYS_TO[status]]:
            scene.do(op, **fields)
        expected = (cell[1:], status) if cell.startswith("!") else (None, cell)
        assert (scene.error(call, concurrency=2), *scene.see("status")) == expected


def _bring_to(scene, state):
    scene.do("reset", concurrency=1)
    if state == "pending":
        scene.do("pause")
    scene.do("add", job="a", delay=HOUR * (state == "scheduled"), max_retry=1, retention=HOUR)
    if outcome := {"retry": "error", "archived": "skip_retry", "completed": "ok", "deleted": "revoke"}.get(state):
        scene.finish("a", outcome)
    scene.do("pause")
    assert scene.state("a") == state


STATES = ["scheduled", "retry", "pending", "active", "archived", "completed", "deleted"]
INSPECTOR_TABLE = {
    "run_now": "pending pending !wrong_state !wrong_state pending pending !not_found",
    "archive": "archived archived archived !wrong_state !wrong_state archived !not_found",
    "delete": "deleted deleted deleted !wrong_state deleted deleted !not_found",
    "cancel": "deleted deleted deleted !job_active !job_closed !job_closed !job_closed",
}


@pytest.mark.parametrize("call", INSPECTOR_TABLE)
def test_each_cell_of_the_inspector_table_holds(scene, call):
    for state, cell in zip(STATES, INSPECTOR_TABLE[call].split(), strict=True):
        _bring_to(scene, state)
        expected = (cell[1:], state) if cell.startswith("!") else (None, cell)
        assert (scene.error(call, job="a"), scene.state("a")) == expected
