import pytest
from faults import FAULTS, RACES, moves, outcomes, statuses, waits
from faults.races import DropsOneWakeUpInTen
from faults.trials import first_failure, removable_calls, rules_broken_on_tour

from queuespec.adapters.reference import Pool
from queuespec.conformance import verify
from queuespec.model import RULES

LONG_ENOUGH = 120
"""A budget in seconds that even a loaded machine does not use up, since the first failure ends the check."""


def named(adapter):
    return adapter.__name__


def test_every_rule_has_a_queue_that_breaks_it():
    assert {fault.breaks for fault in FAULTS} == set(RULES)


@pytest.mark.parametrize("fault", FAULTS, ids=named)
def test_the_tours_alone_catch_the_fault_and_name_its_rule(fault):
    assert fault.breaks in rules_broken_on_tour(fault)


def test_the_queue_that_the_faults_are_planted_in_breaks_no_rule():
    """Its plain and batched adapters get whole checks elsewhere."""
    assert list(rules_broken_on_tour(Pool)) == []


@pytest.mark.parametrize(
    "fault",
    [
        statuses.PausesAreCounted,
        waits.PurgeWakesNoJobWaiter,
        outcomes.SuccessAfterARetryIsRetried,
        moves.CancelFindsOnlyTheEndsOfTheLine,
    ],
    ids=named,
)
def test_a_witness_is_short_and_no_call_can_be_taken_out(fault):
    failure = first_failure(fault, seed=0, budget=LONG_ENOUGH)
    assert len(failure.steps) <= 6
    assert removable_calls(fault, failure) == []


@pytest.mark.parametrize("race", RACES, ids=named)
def test_bursts_catch_the_race(race):
    failure = first_failure(race, seed=0, phases=["races"], budget=LONG_ENOUGH)
    assert any("racing" in step.call or "at once" in step.call for step in failure.steps)
    assert [again.rule for again in verify(failure.history).failures] == [failure.rule]


def test_a_fault_that_fires_one_time_in_ten_is_reported_with_its_replay_rate():
    DropsOneWakeUpInTen.dice.seed(0)
    failure = first_failure(DropsOneWakeUpInTen, seed=0, budget=LONG_ENOUGH)
    assert failure.rule == "wait_job.returns-when-closed"
    assert failure.reproduced < failure.replays / 2
    assert failure.replays > 5
