from random import Random

import degraded
import networkx as nx
import pytest
from histories import history
from simulated import any_queue, simulated

from queuespec.adapters import open_target
from queuespec.adapters.reference import Reference
from queuespec.conformance import check, replay, verify
from queuespec.conformance.kit import Refused
from queuespec.conformance.phases.check import SECONDS_WITH_SETTLE
from queuespec.model import CHOICES, TRANSITIONS, exists_under, lifecycle, profile


def unexercised_edges(report):
    """The edges of both lifecycles, as the reference's profile has them, that the report does not show taken."""
    rows = [row for row in TRANSITIONS if exists_under(row, profile("reference")) and not row.transient]
    taken = [row for row in rows if row.id in report.coverage.taken]
    gaps = (nx.difference(lifecycle(which, rows), lifecycle(which, taken)) for which in ("worker", "job"))
    return [key for gap in gaps for _, _, key in gap.edges(keys=True)]


@pytest.mark.parametrize("name", ["reference", "reference-batched"])
def test_the_reference_conforms_and_every_transition_is_exercised(name):
    with open_target(name) as target:
        report = check(target, seed=1)
    assert (report.verdict, report.failures) == ("pass", [])
    assert report.coverage.covered == report.coverage.total
    assert unexercised_edges(report) == []
    assert "not_exercised" not in report.rules.values()
    assert report.choices["prefetch"] == ("on" if name == "reference-batched" else "off")


def test_the_machine_alone_reaches_every_edge(monkeypatch):
    monkeypatch.setitem(SECONDS_WITH_SETTLE, "machine", 600)  # So that a busy machine runs the same examples.
    report = check(Reference, seed=1, phases=["machine"])
    assert report.failures == []
    assert unexercised_edges(report) == []


def test_a_reference_that_lacks_an_operation_leaves_edges_unexercised(pairs_only):
    class WithoutArchive(Reference):
        archive = None

    report = check(WithoutArchive, seed=1, phases=["tours"])
    assert "archive: pending>archived" in unexercised_edges(report)
    assert report.coverage.left_out["archive: pending>archived"] == "the target lacks archive"
    assert report.rules["archive.by-state"] == "not_applicable"


def test_a_check_that_covers_less_than_its_total_is_inconclusive():
    report = check(Reference, seed=1, phases=["races"])
    assert (report.verdict, report.failures) == ("inconclusive", [])
    assert report.coverage.total == check(Reference, phases=[]).coverage.total > report.coverage.covered > 0


@pytest.mark.parametrize("seed", range(6))
def test_whatever_a_sound_queue_serves_and_chooses_is_covered_and_learnt(seed, request):
    if seed > 1:
        request.getfixturevalue("pairs_only")
    hello, chosen = any_queue(seed)
    report = check(simulated(hello, chosen), seed=seed, phases=["tours"])
    assert (report.verdict, report.coverage.missed) == ("pass", [])
    shown = {name: value for name, value in chosen.items() if name in report.choices and value != CHOICES[name].lax}
    assert shown and shown.items() <= report.choices.items()


@pytest.mark.parametrize("adapter", [degraded.Blind, degraded.RealTime, degraded.RealTimeUnsettled, degraded.Sluggish])
def test_a_sound_queue_passes_without_settle_or_a_clock_and_however_slow(adapter):
    report = check(degraded.command(adapter), seed=1)
    assert (report.verdict, report.failures) == ("pass", [])


class Small(Reference):
    """Few ops, so that a check is quick."""

    add_fields = reset_fields = ()
    panic = skip_retry = revoke = False
    start = stop = restart = wait_and_stop = stop_and_wait = wait_and_pause = pause_and_wait = cancel_context = None
    run_now = archive = delete = crash = publish = subscribe = unsubscribe = close_topic = close_queue = None


class DeafToCancel(Small):
    def cancel(self, job):
        if self.jobs[job].state != "pending":
            super().cancel(job)


class TwoFaults(DeafToCancel):
    def wait_until_paused(self):
        pass


def test_one_run_reports_each_broken_rule_with_a_short_witness_that_replays(tmp_path):
    # In a burst these faults also show by chance, and such a witness rightly replays only sometimes.
    report = check(TwoFaults, seed=1, phases=["tours", "machine"], witnesses=tmp_path)
    calls = {failure.rule: [step.call for step in failure.steps[1:]] for failure in report.failures}
    assert calls["wait_until_paused.not-early"] == ["wait_until_paused"]
    assert calls["cancel.deletes-waiting-job"][-1].startswith("cancel")
    assert len(calls["cancel.deletes-waiting-job"]) == 3
    for failure in report.failures:
        assert (failure.reproduced, failure.replays) == (5, 5)
        assert [again.rule for again in verify(failure.file).failures] == [failure.rule]
        assert [again.rule for again in replay(failure.file, TwoFaults).failures] == [failure.rule]
        assert replay(failure.file, Small).verdict == "pass"


def test_replay_takes_any_job_names_and_keeps_trying_a_fault_that_shows_only_sometimes():
    class Moody(Small):
        dice = Random(1)

        def cancel(self, job):
            if self.dice.random() > 0.1:
                super().cancel(job)

    lines = history("reset; add bob@1; bob@1!; add *; add #0; cancel *; finish bob@1; #0!; settle")
    assert replay(lines, Small).verdict == "pass"
    assert [failure.rule for failure in replay(lines, Moody).failures] == ["cancel.deletes-waiting-job"]


def test_a_saved_witness_is_tried_first_on_the_next_run(tmp_path):
    found = check(DeafToCancel, seed=1, phases=["tours"], witnesses=tmp_path)
    again = check(DeafToCancel, phases=[], witnesses=tmp_path)
    assert {failure.file for failure in again.failures} == {failure.file for failure in found.failures} != set()
    assert check(DeafToCancel, phases=[]).failures == []


def test_a_queue_that_makes_a_choice_both_ways_fails_with_both_witnesses(tmp_path):
    class Fickle(Small):
        profile = "common"

        def tune(self, concurrency):
            try:
                super().tune(concurrency)
            except Refused:
                if self.workers[0].status not in ("idle", "running") or self._settings["concurrency"] == 2:
                    raise

    (failure,) = check(Fickle, seed=1, phases=["tours"], witnesses=tmp_path).failures
    assert "needless_tune" in failure.observed
    for hello, answer, *rest in (failure.history, failure.contradicts):
        assert verify([hello, {**answer, "choices": {}}, *rest]).verdict == "pass"

    class Accepting(Fickle):
        def tune(self, concurrency):
            try:
                Small.tune(self, concurrency)
            except Refused as refusal:
                if str(refusal) != "same_concurrency":
                    raise

    class Refusing(Fickle):
        tune = Small.tune

    assert verify(failure.file).verdict == "fail"
    verdicts = [replay(failure.file, each).verdict for each in (Fickle, Accepting, Refusing)]
    assert verdicts == ["fail", "pass", "pass"]


def test_a_lost_wake_up_is_found_without_settle():
    class NeverWakes(Small):
        settle = None

        def wait_until_paused(self):
            if self.workers[0].status != "paused":
                self.workers[0].wait_until_stopped()

    report = check(NeverWakes, seed=1, phases=["tours"])
    failure = report.failures[0]
    assert failure.rule == "wait_until_paused.returns-when-paused"
    assert [step.call for step in failure.steps[1:]] == ["wait_until_paused", "pause"]
    assert failure.history[-1]["quiet"] >= 5
