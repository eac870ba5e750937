import pytest
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule
from tiny_queue import PurgeIgnored, Tiny

from queuespec.conformance import AdapterError, Call, InputError, QueueMachine, check
from queuespec.diagrams import report_page


class Telling(Tiny):
    def x_place(self, job):
        return {"place": self.line.index(job) if job in self.line else None}

    def x_broken(self):
        raise OSError("no database")


class Lying(Telling):
    def x_place(self, job):
        return {"place": -1}


class JoinsTheBack(QueueMachine):
    @rule(ahead=st.integers(3, 4))
    def joins_the_back(self, ahead):
        """A new job is last in the line."""
        for _ in range(ahead):
            self.do(Call("add"))
        self.do(Call("add", job=(job := self.new_job())))
        assert self.ask("x_place", job=job)["place"] == self.ask("observe")["pending"] - 1, "it jumped the line"


def checked(adapter, machine, **options):
    return check(adapter, machine=machine, seed=1, **options)


def with_invariant(body):
    def mine(self):
        body(self)

    return type("Machine", (QueueMachine,), {"mine": invariant()(mine)})


def test_a_rule_that_holds_passes():
    report = checked(Telling, JoinsTheBack)
    assert (report.verdict, report.rules["own.joins_the_back"]) == ("pass", "pass")


def test_a_failed_assertion_is_one_failure_with_its_sentence_steps_and_source():
    report = checked(Lying, JoinsTheBack)
    [failure] = report.failures
    assert (report.verdict, failure.rule) == ("fail", "own.joins_the_back")
    assert failure.message == "A new job is last in the line."
    assert failure.expected.startswith('assert self.ask("x_place"')
    assert "it jumped the line" in failure.observed
    assert failure.steps[-1].call.startswith("add")
    assert "it jumped the line" in report_page(report)


def test_an_accepted_assertion_does_not_accept_another_of_the_same_rule(tmp_path):
    class Stricter(QueueMachine):
        @invariant()
        def joins_the_back(self):
            assert not self.calls

    known = tmp_path / "known.toml"
    checked(Lying, JoinsTheBack, known=known, accept="it lies")
    assert checked(Lying, JoinsTheBack, known=known).verdict == "pass"
    assert checked(Lying, Stricter, known=known).verdict == "fail"


def test_the_model_judges_the_calls_of_a_rule_and_its_assertion_is_not_blamed_as_well():
    def purges(machine):
        machine.do(Call("purge"))
        assert machine.ask("observe")["pending"] == 0

    class Unobserved(PurgeIgnored):
        def observe(self):
            return {"pending": 0}

    report = checked(Unobserved, with_invariant(purges), phases=["machine"])
    assert report.failures
    assert report.rules["own.mine"] == "pass"


def test_a_rule_that_never_runs_makes_the_check_inconclusive():
    class Unreachable(QueueMachine):
        @precondition(lambda self: "crash" in self.hello.ops)
        @rule()
        def crashes(self):
            self.do(Call("crash"))

    report = checked(Tiny, Unreachable)
    assert (report.verdict, report.rules["own.crashes"]) == ("inconclusive", "not_exercised")


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda machine: machine.ask("observe")["size"], InputError, r"KeyError: 'size' \(test_own_rules.py, line"),
        (lambda machine: machine.ask("x_plaec"), InputError, "Did you mean x_place?"),
        (lambda machine: machine.do(Call("pruge")), InputError, "Did you mean purge?"),
        (lambda machine: machine.ask("x_broken"), AdapterError, "x_broken: OSError: no database"),
    ],
)
def test_a_mistake_in_a_rule_or_an_op_is_no_verdict(body, error, message):
    with pytest.raises(error, match=message):
        checked(Telling, with_invariant(body), phases=["machine"])
