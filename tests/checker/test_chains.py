import time

import pytest
from faults.trials import first_failure
from faults.waits import WaitOverlooksAJobNotYetTaken
from histories import history

from queuespec.adapters.reference import Reference
from queuespec.conformance import check, replay, verify
from queuespec.conformance.kit.description import Description

ADD_AND_WAIT = "reset; add a chained=true; wait; settle"


def test_a_fault_that_needs_a_chain_has_a_witness_that_verifies_replays_and_can_be_accepted(tmp_path):
    failure = first_failure(WaitOverlooksAJobNotYetTaken, seed=0, witnesses=tmp_path)
    first, second = (step.call for step in failure.steps[1:])
    assert first == "add a, and at once" and second.startswith("wait")
    assert [again.rule for again in verify(failure.file).failures] == [failure.rule]
    assert [again.rule for again in replay(failure.file, WaitOverlooksAJobNotYetTaken).failures] == [failure.rule]
    assert replay(failure.file, Reference).verdict == "pass"

    known = tmp_path / "known.toml"
    check(WaitOverlooksAJobNotYetTaken, phases=[], witnesses=tmp_path, known=known, accept="for now")
    assert "chained = true" in known.read_text()
    assert [each.known for each in check(WaitOverlooksAJobNotYetTaken, phases=[], known=known).failures] == ["for now"]


def test_the_same_calls_with_a_rest_between_them_show_nothing():
    assert replay(history("reset; add a; a!; settle; +wait; settle"), WaitOverlooksAJobNotYetTaken).verdict == "pass"


@pytest.fixture
def without_chains(monkeypatch):
    """The kit as an adapter that knows nothing of chains would be."""
    hello = Description.hello
    monkeypatch.setattr(Description, "hello", lambda self: {**hello(self), "chains": False})
    monkeypatch.setattr("queuespec.conformance.kit.session.Session.submit", _submit_unchained)


def _submit_unchained(session, calls):
    for call in calls:
        session._inbox.put({**call, "chained": False})


def test_the_checker_makes_the_chain_itself_for_an_adapter_that_cannot(without_chains):
    class SlowToTake(WaitOverlooksAJobNotYetTaken):
        def add(self, job):
            turn = self.worker._slots._dispatch
            self.worker._slots._dispatch = lambda: (time.sleep(0.05), turn())
            super().add(job)

    assert [failure.rule for failure in replay(history(ADD_AND_WAIT), SlowToTake).failures] == ["wait.not-early"]
    assert replay(history(ADD_AND_WAIT), Reference).verdict == "pass"
