"""The examples that the specification was written from, played on the model."""

from itertools import count

from queuespec.model import OPS, Call, Hello, initial, profile, react
from queuespec.model.core.state import find

HOUR = 3600


class Played:
    def __init__(self):
        hello = Hello("example", tuple(OPS), retry_delay=HOUR)
        self.state = initial(hello, Call("reset", concurrency=1), profile("reference"))
        self.started, self.returned, self.path = [], [], []
        self._ids = count()

    def call(self, op, job="", **fields):
        reaction = react(self.state, Call(op, next(self._ids), job=job, **fields))
        self.state = reaction.state
        self.started += reaction.started
        self.returned += [call.op for call, error in reaction.returned if error is None]
        self.path += [row.target for row, _ in reaction.taken if row.graph == "job"]

    def finish(self, job, outcome="ok"):
        self.call("finish", job, outcome=outcome)

    def counts(self):
        return self.state.worker.status, len(self.state.store.pending), len(self.state.worker.slots)


def three_jobs_with_the_first_running():
    queue = Played()
    for job in "123":
        queue.call("add", job)
    assert queue.started == ["1"]
    return queue


def test_wait_on_a_pausing_worker_returns_when_the_running_job_ends():
    queue = three_jobs_with_the_first_running()
    queue.call("pause")
    queue.call("wait")
    assert "wait" not in queue.returned
    queue.finish("1")
    assert "wait" in queue.returned
    assert queue.counts() == ("paused", 2, 0)


def test_wait_until_idle_on_a_paused_worker_returns_only_after_resume_and_the_backlog():
    queue = three_jobs_with_the_first_running()
    queue.call("pause")
    queue.finish("1")
    queue.call("wait_until_idle")
    queue.call("resume")
    queue.finish("2")
    assert "wait_until_idle" not in queue.returned
    queue.finish("3")
    assert "wait_until_idle" in queue.returned
    assert queue.counts() == ("idle", 0, 0)


def test_stop_and_wait_lets_the_running_job_end_and_keeps_the_rest():
    queue = three_jobs_with_the_first_running()
    queue.call("stop_and_wait")
    assert "stop_and_wait" not in queue.returned
    queue.finish("1")
    assert "stop_and_wait" in queue.returned
    assert queue.counts() == ("stopped", 2, 0)


def test_wait_and_stop_runs_all_three_first():
    queue = three_jobs_with_the_first_running()
    queue.call("wait_and_stop")
    queue.call("wait_until_stopped")
    for job in "123":
        assert not {"wait_and_stop", "wait_until_stopped"} & set(queue.returned)
        queue.finish(job)
    assert {"wait_and_stop", "wait_until_stopped"} <= set(queue.returned)
    assert queue.counts() == ("stopped", 0, 0)


def test_a_delayed_job_is_scheduled_for_the_whole_delay_and_deleted_on_success():
    queue = Played()
    queue.call("add", "a", delay=24 * HOUR)
    queue.call("advance", seconds=24 * HOUR - 1)
    assert queue.path == ["scheduled"]
    queue.call("advance", seconds=1)
    queue.finish("a")
    assert queue.path == ["scheduled", "pending", "active", "deleted"]


def test_a_job_that_keeps_failing_is_retried_and_then_archived():
    queue = Played()
    queue.call("add", "a", max_retry=2)
    for outcome in ("error", "panic", "error"):
        queue.finish("a", outcome)
        queue.call("advance", seconds=HOUR)
    assert queue.path == [*["pending", "active", "retry"] * 2, "pending", "active", "archived"]


def test_a_job_with_no_options_begins_in_pending():
    queue = Played()
    queue.call("add", "a")
    queue.finish("a")
    assert queue.path == ["pending", "active", "deleted"]


def test_a_retained_job_is_completed_for_its_retention_and_then_deleted():
    queue = Played()
    queue.call("add", "a", retention=2 * HOUR)
    queue.finish("a")
    queue.call("advance", seconds=2 * HOUR - 1)
    assert find(queue.state, "a").state == "completed"
    queue.call("advance", seconds=1)
    assert queue.path == ["pending", "active", "completed", "deleted"]
