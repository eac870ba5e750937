import threading

import pytest
from faults.trials import first_failure

from queuespec.adapters.reference import Batched, Reference
from queuespec.conformance import check
from queuespec.conformance.generators.alphabet import Alphabet
from queuespec.conformance.generators.program_builder import ProgramBuilder
from queuespec.conformance.kit import Refused
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link
from queuespec.conformance.runner.pipeline import Pipeline, can_pipeline, run_planned
from queuespec.model import Call

ADD = Call("add")


@pytest.fixture
def link_to():
    links = []
    yield lambda adapter: links.append(Link(adapter)) or links[-1]
    for link in links:
        link.close()


def planned(link, *calls, concurrency=1):
    builder = ProgramBuilder(Alphabet(link.hello), link.choices.likeliest, Call("reset", concurrency=concurrency))
    for call in calls:
        builder.append(call)
    return builder.end()


def test_the_same_steps_are_made_and_observed_in_a_few_writes(link_to, monkeypatch):
    link, writes = link_to(Reference), []
    program = planned(link, ADD, Call("add", max_retry=1), Call("wait"), Call("pause"), *[ADD] * 20)
    send = link.connection.send
    monkeypatch.setattr(link.connection, "send", lambda lines: (writes.append(lines), send(lines)))
    ahead = Pipeline(link, program, RunOptions(link.choices))
    assert len(writes) <= 5
    in_turn = run(link, program, RunOptions(link.choices))
    assert len(writes) > 50
    assert ahead.is_complete and not ahead.off_plan
    assert ahead.program == in_turn.program
    first, second = ([line["op"] for line in each.instance.lines if "op" in line] for each in (ahead, in_turn))
    assert first == second


def test_a_queue_that_leaves_the_plan_is_not_blamed_and_its_adapter_can_go_on(link_to):
    link = link_to(Reference)
    program = [step for step in planned(link, ADD, ADD, ADD) if step[0].job != "002"]
    assert Pipeline(link, program, RunOptions(link.choices)).off_plan
    assert run(link, program, RunOptions(link.choices)).is_complete


@pytest.mark.parametrize(
    "calls",
    [
        [Call("add", chained=True), Call("pause")],
        [Call("pause"), ADD, ADD, Call("resume", chained=True), Call("stop")],
        [Call("add", job="a", delay=20), Call("add", job="b", delay=10), Call("advance", seconds=30)],
    ],
    ids=["a pause that overtakes a start", "a stop that does", "timers that end together"],
)
def test_a_turn_that_the_model_leaves_to_the_queue_does_not_end_the_plan(link_to, calls):
    link = link_to(Reference)
    ahead = Pipeline(link, planned(link, *calls), RunOptions(link.choices))
    assert ahead.is_complete and not ahead.off_plan
    assert set(ahead.instance.lines[-1]["jobs"].values()) == {"deleted"}


def test_a_tour_drains_a_queue_whose_batches_start_other_jobs_than_it_planned(link_to):
    link, finish = link_to(Batched), Call("finish", job="#0", outcome="ok")
    calls = [Call("pause"), *[ADD] * 34, Call("resume"), Call("pause"), finish, finish]
    driver = run_planned(link, planned(link, *calls, concurrency=2), RunOptions(link.choices))
    assert driver.is_complete
    assert set(driver.instance.lines[-1]["jobs"].values()) == {"deleted"}


def test_steps_can_go_unobserved_but_the_last_never_does(link_to):
    link = link_to(Reference)
    driver = run_planned(link, planned(link, *[ADD] * 12), RunOptions(link.choices), unobserved_steps=3)
    ops = [line["op"] for line in driver.instance.lines if line.get("op") not in (None, "settle")]
    assert ops[2:17] == ["add", "add", "add", "add", "observe"] * 3
    assert ops[-1] == "observe"


def test_damage_that_is_seen_some_steps_later_is_blamed_on_the_call_that_did_it(link_to):
    class PauseLosesTheCount(Reference):
        lost = 0

        def pause(self):
            super().pause()
            self.lost = 1

        def observe(self):
            seen = super().observe()
            return seen | {"submitted": seen["submitted"] - self.lost}

    link = link_to(PauseLosesTheCount)
    driver = run_planned(
        link, planned(link, ADD, Call("pause"), ADD, ADD), RunOptions(link.choices), unobserved_steps=3
    )
    assert (driver.violation.rule.id, driver.violation.trigger) == ("count.lifetime", "pause")


def test_a_chain_whose_first_call_blocks_is_left_to_be_run_in_turn(link_to):
    class AddBlocks(Reference):
        blocking = ("add",)

        def add(self, job):
            threading.Event().wait(60)

    link = link_to(AddBlocks)
    program = planned(link, Call("add", chained=True), Call("pause"))
    assert Pipeline(link, program[:2], RunOptions(link.choices)).off_plan


@pytest.mark.parametrize("caveat", [{"lag": {"pause": 0.1}}, {"undefined": {"pause": ["stopped"]}}, {"advance": None}])
def test_no_call_is_sent_ahead_whose_moment_matters(link_to, caveat):
    program = planned(link := link_to(Reference), Call("add", delay=1))
    assert can_pipeline(program, link.hello)
    assert not can_pipeline(program, link_to(type("Careful", (Reference,), caveat)).hello)


def test_an_omission_that_shows_only_once_is_neither_a_failure_nor_a_pass():
    class OnceOneShort(Reference):
        cancel = run_now = archive = delete = publish = crash = advance = None
        add_fields = reset_fields = ()
        observations = 0

        def observe(self, worker=0):
            OnceOneShort.observations += 1
            seen = super().observe(worker)
            return seen | {"pending": seen["pending"] + (self.observations == 20)}

    report = check(OnceOneShort, seed=0, phases=["tours"])
    assert (report.verdict, report.failures) == ("inconclusive", [])
    assert "count.pending seemed broken once" in report.notes[0]


def test_a_chained_call_can_name_the_job_that_was_just_added():
    class CancelNeedsARest(Reference):
        """As a queue would whose jobs are unknown until a background write has gone through."""

        def add(self, job):
            super().add(job)
            self.unwritten = job

        def settle(self):
            super().settle()
            self.unwritten = None

        def cancel(self, job):
            if job == self.unwritten:
                raise Refused("not_found")
            super().cancel(job)

    failure = first_failure(CancelNeedsARest, seed=0, phases=["tours"], budget=120)
    assert [step.call for step in failure.steps[1:]] == ["add a, and at once", "cancel a"]
