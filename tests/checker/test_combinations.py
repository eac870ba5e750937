"""A check covers every pair that the model allows, says so, and is inconclusive if it could not."""

import asyncio
from contextlib import closing
from itertools import combinations, pairwise, product
from xml.etree import ElementTree

import pytest
from tiny_queue import Purging, Tiny

from queuespec.adapters.reference import Reference
from queuespec.conformance import check, junit_xml
from queuespec.conformance.generators.alphabet import Alphabet, action
from queuespec.conformance.generators.tours import Planner
from queuespec.conformance.kit import Refused
from queuespec.conformance.oracle.oracle import Oracle
from queuespec.conformance.oracle.state_set import Overflow
from queuespec.conformance.protocol.programs import calls_in
from queuespec.conformance.runner.link import Link
from queuespec.diagrams import report_page
from queuespec.model import JOB_STATES, OPS, OPS_ON_A_JOB


@pytest.fixture(scope="module")
def reference():
    with closing(Link(Reference)) as link:
        return Alphabet(link.hello), Planner(link.hello, link.choices.likeliest)


def test_the_alphabet_has_every_op_and_option_that_is_served(reference):
    alphabet, _ = reference
    assert {call.op for call in alphabet.calls} == OPS - {"observe"}
    assert set(alphabet.job_options) == set(alphabet.hello.add_fields)


def test_every_call_on_a_job_is_wanted_in_every_state_with_every_pair_of_options(reference):
    alphabet, planner = reference
    facts = [f"with {one} and {other}" for one, other in combinations(alphabet.job_options, 2)]
    assert set(product(OPS_ON_A_JOB, JOB_STATES, facts)) <= set(planner.pairs())


def test_the_tours_have_every_pair_and_make_every_two_actions_in_a_row(reference):
    alphabet, planner = reference
    tours = list(planner.pair_tours())
    assert set(planner.pairs()) <= {pair for tour in tours for pair in tour.pairs}
    made = {(action(one), action(other)) for tour in tours for one, other in pairwise(calls_in(tour.program))}
    never_sent = {("subscribe", "subscribe"), ("unsubscribe", "unsubscribe")}
    assert {pair for pair in set(product(alphabet.actions, repeat=2)) - made if "unsubscribe" not in pair} <= never_sent


def test_every_report_shows_the_pairs():
    report = check(Purging, seed=1, phases=["tours"])
    pairs = report.combinations
    assert (report.verdict, pairs.covered, pairs.missed) == ("pass", pairs.total, [])
    assert pairs.total > 0 < pairs.triples
    text = f"{pairs.total} of {pairs.total} pairs"
    assert text in report_page(report)
    assert text in ElementTree.fromstring(junit_xml(report)).find(".//system-out").text


def test_a_check_that_did_not_finish_the_pairs_is_inconclusive_although_it_has_every_transition(monkeypatch):
    monkeypatch.setattr("queuespec.conformance.phases.check.SECONDS_FOR_PAIRS", 0)
    report = check(Purging, seed=1, phases=["tours"])
    assert (report.verdict, report.coverage.missed) == ("inconclusive", [])
    assert report.combinations.untried == report.combinations.total
    assert any("pairs did not fit" in note for note in report.notes)


@pytest.mark.parametrize(
    ("at_a_call", "verdict", "said"), [(False, "inconclusive", "could not be judged"), (True, "pass", "ended early")]
)
def test_an_overflow_makes_the_check_inconclusive_if_it_leaves_an_answer_unjudged(
    monkeypatch, at_a_call, verdict, said
):
    judge = Oracle._judge

    def overflowing(oracle, line, number):
        judge(oracle, line, number)
        if number > 1000 and (line.get("op") == "add" if at_a_call else "op" not in line):
            raise Overflow

    monkeypatch.setattr(Oracle, "_judge", overflowing)
    report = check(Tiny, seed=1, phases=["tours"])
    assert (report.verdict, report.coverage.missed) == (verdict, [])
    assert any(said in note for note in report.notes)


class ClosesLate(Tiny):
    closed = False

    async def close_queue(self):
        asyncio.get_running_loop().call_soon(setattr, self, "closed", True)

    async def add(self, job):
        if self.closed:
            raise Refused
        await super().add(job)


def test_a_call_that_takes_effect_after_it_returns_is_found_by_the_tours():
    [failure] = check(ClosesLate, seed=1, phases=["tours"]).failures
    assert [step.call for step in failure.steps[1:]] == ["close_queue, and at once", "add a"]


class PurgeLosesASlot(Purging):
    """This shows as a job that does not start, and as a count that is too high."""

    def purge(self):
        super().purge()
        self.limit -= 1


def test_one_cause_is_one_failure_and_the_check_ends_soon_after_it():
    report = check(PurgeLosesASlot, seed=1)
    [failure] = report.failures
    assert {failure.rule, *failure.symptoms} == {rule for rule, verdict in report.rules.items() if verdict == "fail"}
    assert report.steps < check(Purging, seed=1).steps
