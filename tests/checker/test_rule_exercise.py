"""A rule passes only if the history could have broken it."""

import pytest
from histories import history

from queuespec.conformance import verify

EVERYTHING = {"add_fields": ["delay", "priority"], "results": True}

# A rule, a history that does not test it, and how to go on so that it does.
CASES = [
    ("add.refused-when-closed", "close_queue; settle", "add a -> error=refused"),
    ("purge.deletes-waiting-jobs", "purge; settle", "pause; add a; purge; resume; settle"),
    ("purge.deletes-waiting-jobs", "pause; add a; purge; settle", "observe -> pending=0"),
    ("purge.deletes-waiting-jobs", "add a delay=5; purge; settle", "wait_job a"),
    ("crash.loses-nothing", "crash; add a; a!; finish a; settle", "pause; add b; crash; b!"),
    ("order.fifo", "pause; add a; add b; settle", "resume; a!"),
    ("order.fifo", "pause; add a; add b; purge; resume; add c; c!", "add d; add e; finish c; d!"),
    ("order.priority", "pause; add a priority=2; add b priority=1; settle", "resume; b!"),
    ("wait.returns-when-drained", "add a; a!; +wait; settle", "finish a; -wait"),
    ("wait.not-early", "wait; settle", "add a; a!; +wait; settle"),
    ("stop_and_wait.in-stages", "add a; a!; +stop_and_wait; settle", "finish a; -stop_and_wait"),
    ("wait_job.reports-result", "add a; a!; finish a value=v; settle", "wait_job a -> result=v"),
    ("success.ends-job", "add a; a!; finish a", "settle"),
    ("context.stops-worker", "cancel_context; settle", "add a; settle"),
    ("publish.reaches-subscribers", "subscribe; settle", "publish a; a@0!"),
    ("count.lifetime", "crash; observe -> submitted=7", "reset; observe -> submitted=0"),
]


@pytest.mark.parametrize(("rule", "untested", "test"), CASES)
def test_a_rule_passes_only_once_it_is_tested(rule, untested, test):
    before, after = (verify(history(f"reset; {text}", **EVERYTHING)) for text in (untested, f"{untested}; {test}"))
    assert (before.verdict, after.verdict) == ("pass", "pass")
    assert (before.rules[rule], after.rules[rule]) == ("not_exercised", "pass")


def test_a_history_with_no_job_passes_no_rule_about_jobs():
    report = verify(history("reset; close_queue; purge; crash; settle"))
    assert [rule for rule, verdict in report.rules.items() if verdict == "pass"] == ["call.returns"]


@pytest.mark.parametrize("text", ["reset; +add a", "reset; +pause; +wait", "reset; settle", "reset; observe"])
def test_a_history_in_which_no_call_returns_is_inconclusive(text):
    report = verify(history(text))
    assert report.verdict == "inconclusive"
    assert "pass" not in report.rules.values()
