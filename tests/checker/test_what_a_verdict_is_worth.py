"""A report says which rules apply and why the rest do not, what was only assumed, and why a check is inconclusive."""

import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from simulated import simulated
from tiny_queue import CountsOne, Tiny

from queuespec.adapters.reference import Reference
from queuespec.conformance import check, junit_xml
from queuespec.conformance.phases.check import SECONDS_WITHOUT
from queuespec.conformance.wording import failure_text
from queuespec.impl import MemoryStore
from queuespec.model import CHOICES, OPS, RULES

BASIC = ["reset", "add", "finish", "settle"]


@pytest.fixture(scope="module")
def thin():
    return check(Tiny, seed=1, phases=["tours"])


def applying(report):
    return {rule for rule, verdict in report.rules.items() if verdict != "not_applicable"}


def test_each_rule_that_does_not_apply_has_its_reason(thin):
    assert set(thin.not_applicable) == set(RULES) - applying(thin)
    assert thin.not_applicable["pause.by-status"] == "the target lacks pause"
    assert thin.not_applicable["retry.runs-again"] == "the target lacks max_retry"
    assert thin.not_applicable["count.processing"] == "observe returns no processing"


def test_no_reason_names_a_thing_twice(thin):
    for reason in (*thin.not_applicable.values(), *thin.coverage.left_out.values()):
        things = re.split(", | and ", reason.removeprefix("the target lacks "))
        assert len(things) == len(set(things)) and reason.count(" and ") <= 1, reason


def test_junit_gives_the_count_the_reasons_and_the_basis_of_each_choice(thin):
    suite = ElementTree.fromstring(junit_xml(thin)).find("testsuite")
    properties = {each.get("name"): each.get("value") for each in suite.iter("property")}
    assert properties["rules"] == f"{len(applying(thin))} of {len(RULES)} rules apply"
    assert properties["expiry.basis"] == "assumed"
    skip = suite.find("testcase[@name='pause.by-status']/skipped")
    assert skip.get("message") == "not applicable: the target lacks pause"


def test_serving_what_is_suggested_adds_the_rules_that_were_promised():
    hello = {"ops": [*BASIC, "observe", "advance"], "add_fields": []}
    report = check(simulated(hello), phases=[])
    assert len(report.additions) == 3
    for addition in report.additions:
        assert len(addition.rules) > len(addition.serve)
        hello = {key: [*names, *addition.serve] for key, names in hello.items()}
        hello["add_fields"] = [name for name in hello["add_fields"] if name in ("max_retry", "delay", "retention")]
        before, report = report, check(simulated(hello), phases=[])
        assert applying(report) - applying(before) == set(addition.rules)


def test_nothing_is_suggested_to_an_adapter_that_serves_everything():
    assert check(Reference, phases=[]).additions == []


def test_each_choice_is_marked_observed_declared_or_assumed():
    hello = {"ops": [*BASIC, "tune"], "choices": {"exhausted": "dropped"}}
    report = check(simulated(hello, {"exhausted": "dropped", "needless_tune": "accepted"}), phases=["tours"])
    assert list(report.choice_basis) == list(CHOICES)
    bases = [report.choice_basis[name] for name in ("needless_tune", "exhausted", "expiry", "key_held")]
    assert bases == ["observed", "declared", "assumed", "assumed"]
    assert list(report.coverage.assumed.values()) == ["succeeded=dropped"]


def test_a_transition_that_rests_on_a_choice_which_nothing_showed_is_marked(thin):
    assert "exhausted" not in thin.choices
    assert list(thin.coverage.assumed.values()) == ["succeeded=dropped", "exhausted=archived"]
    assert check(simulated({"ops": [*BASIC, "observe"]}), phases=["tours"]).coverage.assumed == {}


def test_a_check_that_ran_out_of_time_shows_the_calls_that_it_would_have_made():
    report = check(Reference, budget=0.01)
    assert [each.row for each in report.missed] == report.coverage.missed != []
    missed = next(each for each in report.missed if each.rule == "tune.by-status")
    assert missed.steps[-1].call.startswith("tune")
    assert "time ran out" in missed.cause and "--budget" in missed.advice
    assert "raise --budget" in ElementTree.fromstring(junit_xml(report)).find(".//*[@name='coverage']/error").text


class TooSlowToCancelARetry(Reference):
    """A sound queue on a real clock, whose back-off is always over by the time that a cancel reaches it."""

    add_fields, reset_fields, retry_delay = ("max_retry",), (), 0.1
    panic = skip_retry = revoke = results = lease = None

    def open_store(self):
        return MemoryStore()

    def cancel(self, job):
        self.until(lambda: self.jobs[job].state != "retry")
        super().cancel(job)


for op in set(OPS) - {"add", "finish", "cancel", "observe"}:
    setattr(TooSlowToCancelARetry, op, None)


def test_a_transition_that_the_queue_never_took_comes_with_the_calls_what_happened_and_what_to_do(monkeypatch):
    monkeypatch.setitem(SECONDS_WITHOUT, "tours", 0.3)
    report = check(TooSlowToCancelARetry, seed=1, phases=["tours"])
    [missed] = report.missed
    assert (report.verdict, missed.row) == ("inconclusive", "cancel: retry>deleted")
    assert [step.call.split()[0] for step in missed.steps] == ["reset", "add", "finish", "cancel"]
    assert (missed.steps[-1].call, missed.steps[-1].outcome) == ("cancel a", "error job_active")
    assert "They show cancel: active" in missed.cause
    assert "serve advance" in missed.advice and "take cancel out" in missed.advice


def test_a_failure_that_no_replay_showed_is_explained():
    failure = check(CountsOne, seed=1, phases=["tours"]).failures[0]
    assert "rare" not in failure_text(failure)
    text = failure_text(replace(failure, reproduced=0, replays=40, file="w.jsonl"))
    assert "not when the same calls were made 40 more times" in text and "queuespec verify w.jsonl" in text
