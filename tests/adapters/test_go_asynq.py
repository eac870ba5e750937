"""Real Asynq, through its adapter, follows the job lifecycle that the model's `asynq` profile describes."""

import shutil

import pytest
import redis
from go_driver import driving, needs_go

from queuespec.adapters import open_target

pytestmark = [needs_go, pytest.mark.skipif(not shutil.which("redis-server"), reason="install redis-server")]

HOUR = 3600


@pytest.fixture(scope="module")
def command():
    with open_target("asynq") as command:
        yield command


@pytest.fixture
def asynq(command):
    with driving(command) as driver:
        driver.do("reset", concurrency=1)
        yield driver


def bring_to(asynq, state):
    """Put job `a` in a state, and pause the queue so that it stays wherever it is moved next."""
    if state == "pending":
        asynq.do("pause")
    asynq.do(
        "add",
        job="a",
        delay=HOUR * (state == "scheduled"),
        max_retry=int(state == "retry"),
        retention=HOUR * (state == "completed"),
    )
    if outcome := {"retry": "error", "archived": "error", "completed": "ok", "deleted": "ok"}.get(state):
        asynq.finish("a", outcome)
    asynq.await_state("a", state)
    if state != "pending":
        asynq.do("pause")


def test_a_delayed_job_is_scheduled_then_pending_then_active_then_deleted(asynq):
    asynq.do("pause")
    asynq.do("add", job="a", delay=24 * HOUR)
    asynq.do("add", job="sooner", delay=23 * HOUR)
    asynq.do("advance", seconds=23 * HOUR)
    asynq.await_state("sooner", "pending")
    assert asynq.state("a") == "scheduled"
    asynq.do("delete", job="sooner")
    asynq.do("advance", seconds=HOUR)
    asynq.await_state("a", "pending")
    asynq.do("resume")
    asynq.await_state("a", "active")
    asynq.finish("a")
    asynq.await_state("a", "deleted")


@pytest.mark.parametrize("outcome", ["error", "panic"])
def test_n_retries_give_one_more_attempt_and_then_the_archive(asynq, outcome):
    asynq.do("add", job="a", max_retry=2)
    for _ in range(2):
        asynq.finish("a", outcome)
        asynq.await_state("a", "retry")
        asynq.do("advance", seconds=3 * HOUR)
    asynq.finish("a", outcome)
    asynq.await_state("a", "archived")
    assert asynq.call("observe")["failed"] == 3


def test_a_retained_job_is_completed_until_its_retention_ends(asynq):
    bring_to(asynq, "completed")
    asynq.do("advance", seconds=HOUR)
    asynq.await_state("a", "deleted")


@pytest.mark.parametrize(("outcome", "state", "failed"), [("skip_retry", "archived", 1), ("revoke", "deleted", 0)])
def test_skip_retry_and_revoke_override_retries_and_retention(asynq, outcome, state, failed):
    asynq.do("add", job="a", max_retry=2, retention=HOUR)
    asynq.finish("a", outcome)
    asynq.await_state("a", state)
    counts = asynq.call("observe")
    assert (counts["completed"], counts["failed"]) == (1, failed)


@pytest.mark.parametrize(("op", "goal"), [("run_now", "pending"), ("archive", "archived"), ("delete", "deleted")])
@pytest.mark.parametrize("state", ["scheduled", "retry", "pending", "active", "archived", "completed", "deleted"])
def test_the_inspector_moves_any_job_that_is_not_active_gone_or_there_already(asynq, state, op, goal):
    bring_to(asynq, state)
    error = "not_found" if state == "deleted" else "wrong_state" if state in ("active", goal) else None
    assert asynq.call(op, job="a").get("error") == error
    assert asynq.state("a") == (state if error else goal)


def test_jobs_that_fall_due_or_are_run_now_join_the_back(asynq):
    bring_to(asynq, "retry")
    asynq.do("add", job="b", delay=9 * HOUR)
    asynq.do("add", job="c")
    asynq.do("advance", seconds=3 * HOUR)
    asynq.await_state("a", "pending")
    asynq.do("run_now", job="b")
    asynq.do("resume")
    for job in "cab":
        assert asynq.next_started() == job
        asynq.do("finish", job=job, outcome="ok")


def test_an_exhausted_job_that_is_run_again_gets_one_attempt(asynq):
    asynq.do("add", job="a", max_retry=1)
    for state in ("retry", "archived"):
        asynq.finish("a", "error")
        asynq.await_state("a", state)
        asynq.do("run_now", job="a")
    asynq.finish("a", "error")
    asynq.await_state("a", "archived")


def test_a_needless_pause_or_resume_is_refused(asynq):
    assert asynq.call("resume") == {"error": "running"}
    asynq.do("pause")
    assert asynq.call("pause") == {"error": "paused"}


def test_a_key_is_held_until_deletion_and_then_belongs_to_the_next_job(asynq):
    asynq.do("add", job="a", key="k")
    asynq.finish("a", "error")
    asynq.await_state("a", "archived")
    assert asynq.call("add", job="b", key="k") == {"error": "refused"}
    asynq.do("delete", job="a")
    asynq.do("add", job="c", key="k", delay=HOUR)
    assert asynq.call("delete", job="a") == {"error": "not_found"}
    assert asynq.call("observe")["jobs"] == {"a": "deleted", "c": "scheduled"}


def test_a_crash_counts_as_a_failure_of_each_running_job(asynq):
    asynq.do("reset", concurrency=2)
    asynq.do("add", job="a", max_retry=1)
    asynq.do("add", job="b")
    assert {asynq.next_started(), asynq.next_started()} == {"a", "b"}
    asynq.do("crash")
    asynq.await_state("a", "retry")
    asynq.await_state("b", "archived")
    asynq.do("advance", seconds=3 * HOUR)
    asynq.finish("a")
    asynq.await_state("a", "deleted")


def test_resume_frees_all_queues_at_once_so_the_best_rank_goes_first(asynq):
    for turn in range(30):
        asynq.do("reset", concurrency=1, queues=[{"name": "low"}, {"name": "high", "rank": 1}])
        asynq.do("pause")
        asynq.do("add", job=f"low{turn}")
        asynq.do("add", job=f"high{turn}", queue="high")
        asynq.do("resume")
        assert asynq.next_started() == f"high{turn}"


def test_the_adapter_leaves_a_users_redis_as_it_found_it(command):
    with redis.Redis.from_url(command.env["QUEUESPEC_REDIS_URL"]) as server:
        server.sadd("asynq:queues", "default")
        server.rpush("asynq:{default}:pending", "theirs")
        before = {key: server.dump(key) for key in server.scan_iter()}
        with driving(command) as asynq:
            for state in ("scheduled", "retry", "pending", "active", "archived", "completed"):
                asynq.do("reset", concurrency=1)
                asynq.seen.clear()
                bring_to(asynq, state)
            asynq.do("crash")
            asynq.do("purge")
        assert sorted(before) == [b"asynq:queues", b"asynq:{default}:pending"]
        assert {key: server.dump(key) for key in server.scan_iter()} == before
