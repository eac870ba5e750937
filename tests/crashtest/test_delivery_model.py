import pytest

from queuespec.conformance import rulebook
from queuespec.diagrams import attempt_drawing
from queuespec.model.delivery import ATTEMPT_TRANSITIONS, DELIVERY_RULES, JobRecord
from queuespec.model.explorer import delivery, explore, search


def record(events, retries=1):
    """`+` starts an attempt, `!` is a fault, and `ok`, `error` or `die` ends the oldest attempt that is running."""
    job = JobRecord(retries, "at-least-once", accepted=True)
    for event in events.split():
        running = [at for at, state in enumerate(job.attempts) if state in ("running", "overtaken")]
        job = job.start() if event == "+" else job.fault() if event == "!" else job.end(running[0], event)
    return job


@pytest.mark.parametrize(
    ("events", "deliveries"),
    [
        ("+ error + ok", 1),
        ("+ error + error", 1),
        ("+ die + ok", 1),
        ("+ error + error +", 2),
        ("+ ok +", 2),
        ("+ +", 2),
        ("+ + error ok", 2),
        ("+ ! die + error + error", 2),
        ("+ error + error + error + error +", 3),
    ],
)
def test_deliveries_are_the_fewest_that_explain_the_attempts(events, deliveries):
    assert record(events).deliveries == deliveries


def test_a_queue_with_leases_keeps_the_rules_and_reaches_every_state():
    report = explore(scenes=["delivery"])
    assert report.verdict == "pass"
    assert len(report.properties) == len(delivery.PROPERTIES)


def test_a_queue_that_believes_a_late_attempt_breaks_a_rule():
    found = search(delivery.LeaseQueue(retries=1, fenced=False), delivery.PROPERTIES, 100_000)
    assert list(found.traces) == ["a queue with leases keeps delivery.success-is-final"]


def test_the_listing_and_the_diagram_come_from_the_tables():
    assert [rule.id for rule in rulebook("crashtest").rules] == list(DELIVERY_RULES)
    assert len(attempt_drawing().arrows) == len(ATTEMPT_TRANSITIONS)
