"""Histories known to be good or bad."""

import pytest
from histories import history

from queuespec.conformance import verify

REAL_TIME = {"ops": ["reset", "add", "finish", "cancel", "settle"], "add_fields": ["delay"]}

GOOD = {
    "a start before its add has returned": "reset; +add a; a!; -add; finish a; settle",
    "overlapping adds in either order": "reset; +add a; +add b; b!; -add a; -add b; finish b; a!; settle",
    "jobs taken together reporting in either order": "reset concurrency=2; pause; add a; add b; resume; b!; a!; settle",
    "a job taken just before a pause and seen after it": "reset; add a; pause; a!; settle",
    "an add that loses to a pause": "reset; +add a; +pause; -pause; -add; settle",
    "a cancel that loses to the start": "reset; add a; a!; add b; +finish a; cancel b -> error=job_active; b!; -finish",
    "a cancel that beats the start": "reset; add a; a!; add b; +finish a; cancel b; -finish; settle",
    "a wait that returns before finish does": "reset; add a; a!; +wait; +finish a; -wait; -finish",
    "a wait that catches a passing emptiness": "reset; add a; a!; +wait; finish a; add b; b!; -wait; settle",
    "a wait that misses a passing emptiness": "reset; add a; a!; +wait; finish a; add b; b!; settle",
    "a wait still open at the end": "reset; add a; a!; +wait; finish a",
    "a pause that releases a wait": "reset; add a; a!; add b; +wait; pause; finish a; -wait; settle",
    "counts that are not one snapshot": "reset; +observe; add a; a!; -observe -> pending=1 processing=1",
    "a slot still held after wait_job": "reset; add a; a!; finish a; wait_job a; observe -> processing=1",
    "a restart overtaken by a start": "reset; +restart; start; -restart -> error=running",
    "a job added between the halves of wait_and_stop": "reset; +wait_and_stop; add a; -wait_and_stop; settle",
    "timers of one advance in any order": "reset; add a delay=5; add b delay=9; advance seconds=9; b!; settle",
    "a priority of 0 among others": "reset; pause; add a priority=0; add b priority=-1; resume; b!",
    "advances that add up but for rounding": "reset; add a delay=0.8; advance seconds=0.1; advance seconds=0.7; a!",
    "a lone queue with a name": "reset; add a queue=mail; a!; add b queue=mail; purge queue=mail; finish a; settle",
    "a settle that a later add overtakes": "reset; +settle; add a; -settle; a!",
    "a start during a crash, and again after it": (
        "reset; add a max_retry=1; +crash; a!; -crash; advance seconds=86400; a!; settle"
    ),
    "lines left over from before a reset": "reset; add a; +wait; reset; a!; -wait; add b; b!; settle",
}

BAD = {
    "dispatch.not-while-halted": "reset; pause; add a; a!",
    "dispatch.within-limit": "reset; add a; a!; add b; b!",
    "dispatch.fills-free-slots": "reset; add a; quiet",
    "dispatch.once": "reset; add a; a!; a!",
    "order.fifo": "reset; add a; a!; add b; add c; finish a; c!",
    "wait.not-early": "reset; add a; a!; +wait; finish a; add b; b!; settle; -wait",
    "wait.returns-when-drained": "reset; add a; a!; +wait; finish a; settle",
    "wait.returns-when-halted": "reset; add a; a!; add b; +wait; pause; finish a; +settle; observe; -settle",
    "call.returns": "reset; +pause; settle",
    "cancel.deletes-waiting-job": "reset; pause; add a; cancel a; resume; a!",
    "success.ends-job": "reset; add a; a!; finish a; settle; a!",
    "retry.runs-again": "reset; add a max_retry=1; a!; finish a outcome=error; settle",
    "retry.within-budget": "reset; add a; a!; finish a outcome=error; settle; a!",
    "delay.not-early": "reset; add a delay=60; advance seconds=59; a!",
    "count.pending": "reset; add a; a!; add b; observe -> pending=2",
    "resume.by-status": "reset; stop; resume",
}


@pytest.mark.parametrize("text", GOOD.values(), ids=GOOD)
def test_a_good_history_passes(text):
    report = verify(history(text))
    assert (report.verdict, report.failures) == ("pass", [])


@pytest.mark.parametrize(("rule", "text"), BAD.items(), ids=BAD)
def test_a_bad_history_fails_at_its_last_line_and_names_the_rule(rule, text):
    lines = history(text)
    report = verify(lines)
    assert [(failure.rule, failure.line) for failure in report.failures] == [(rule, len(lines))]
    assert (report.verdict, report.rules[rule]) == ("fail", "fail")


def test_a_job_that_runs_again_may_begin_a_second_batch_beside_its_first():
    first_batch = "reset; add a; a!; add b max_retry=1; add c; tune concurrency=2; b!; settle;"
    first_batch += 'observe -> lengths={"default":0};'
    second_batch = "finish b outcome=error; c!; settle; add d; finish a; b!; settle; finish c; settle"
    assert verify(history(first_batch + second_batch, choices={"prefetch": "on"})).verdict == "pass"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("tune concurrency=1; tune concurrency=2; add b; settle", "pass"),
        ("tune concurrency=1; tune concurrency=2; add b; add c; finish a; b!; settle", "fail"),
        ("tune concurrency=3; add b; b!; tune concurrency=1; finish b; settle; add c; c!; settle", "pass"),
        ("tune concurrency=1; add b; b!; finish b; settle; add c; c!", "fail"),
    ],
)
def test_a_limit_that_holds_from_the_next_fetch_lags_no_further(text, verdict):
    lines = history(f"reset concurrency=2; add a; a!; settle; {text}", choices={"new_limit": "at_next_fetch"})
    assert verify(lines).verdict == verdict


@pytest.mark.parametrize(("call", "verdict"), [("pause_and_wait", "pass"), ("+pause_and_wait", "fail")])
def test_a_call_whose_first_stage_is_ignored_must_return(call, verdict):
    lines = history(f"reset; stop; settle; {call}; settle", choices={"calls_when_stopped": "ignored"})
    assert verify(lines).verdict == verdict


def test_a_delayed_job_that_is_wrongly_refused_breaks_the_rule_of_adding():
    assert [each.rule for each in verify(history("reset; add a delay=5 -> error=refused")).failures] == ["add.accepted"]


def test_a_job_that_starts_out_of_turn_is_told_which_goes_first():
    [failure] = verify(history(BAD["order.fifo"])).failures
    assert failure.expected == "c does not start, since b goes first"


def test_an_open_choice_may_go_either_way_but_not_both():
    refused, accepted = "reset; tune concurrency=1 -> error=same_concurrency;", "reset; tune concurrency=1;"
    assert verify(history(refused * 2, profile="common")).choices["needless_tune"] == "refused"
    assert verify(history(accepted * 2, profile="common")).choices["needless_tune"] == "accepted"
    assert verify(history(refused + accepted, profile="common")).verdict == "fail"
    assert verify(history(accepted, profile="common", choices={"needless_tune": "refused"})).verdict == "fail"


def test_a_batch_explains_an_idle_slot_only_where_prefetch_is_declared():
    text = "reset; pause; add a; add b; resume; a!; tune concurrency=2; settle"
    assert verify(history(text, profile="common")).verdict == "fail"
    assert verify(history(text, profile="common", choices={"prefetch": "on"})).verdict == "pass"


@pytest.mark.parametrize(
    ("rest", "verdict"),
    [
        ([{"event": "started", "job": "a", "t": 11.0}], "pass"),
        ([{"event": "started", "job": "a", "t": 10.9}], "fail"),
        ([{"quiet": 0.5, "t": 10.5}], "pass"),
        ([{"quiet": 5.0, "t": 15.0}], "fail"),
        ([{"quiet": 5.0}], "fail"),
        ([{"event": "started", "job": "a"}], "inconclusive"),
        ([{"event": "audit", "op": "add"}], "pass"),
    ],
)
def test_a_real_timer_is_judged_by_the_times_on_the_lines(rest, verdict):
    assert verify(history("reset; add a delay=1 t=10", **REAL_TIME) + rest).verdict == verdict


def test_a_timer_is_owed_only_from_the_return_of_its_add():
    lines = history("reset; add a delay=1 t=1 -> t=5", **REAL_TIME)
    assert verify([*lines, {"quiet": 0.5, "t": 5.5}]).verdict == "pass"


@pytest.mark.parametrize(
    "lines",
    [
        history("reset; add a delay=1; a!", **REAL_TIME),
        history("reset; add a; a!; shuffle"),
        history("reset"),
    ],
    ids=["a real timer with no times", "an op that the model does not know", "no calls"],
)
def test_what_cannot_be_judged_is_inconclusive(lines):
    report = verify(lines)
    assert report.verdict == "inconclusive"
    assert report.notes


def test_too_many_explanations_are_inconclusive_and_the_next_instance_is_still_judged(monkeypatch):
    monkeypatch.setattr("queuespec.conformance.oracle.verification.MOST_STATES", 500)
    crowd = "reset; pause;" + "".join(f"+add j{n};" for n in range(8)) + "-add j0;"
    assert verify(history(crowd)).verdict == "inconclusive"
    assert verify(history(crowd + BAD["order.fifo"])).verdict == "fail"


def test_a_transition_is_covered_only_if_every_explanation_took_it():
    def taken(text):
        return verify(history(text)).coverage.taken

    assert "pause: running>pausing" in taken("reset; add a; a!; pause")
    assert not [row for row in taken("reset; add a; a!; finish a; pause") if row.startswith("pause")]


class TestManySlotsAndNoSettle:
    """Any job that ever finished could be the one whose slot is not yet free."""

    OPENING = "reset concurrency=8;" + "".join(f"add j{n}; j{n}!; finish j{n};" for n in range(100))

    def test_the_states_stay_few(self):
        assert verify(history(self.OPENING + "settle")).verdict == "pass"

    @pytest.mark.parametrize("sign", ["cancel j3 -> error=job_active", 'observe -> jobs={"j3":"active"}'])
    def test_an_old_job_may_still_be_active_until_the_queue_has_rested(self, sign):
        assert verify(history(self.OPENING + sign)).verdict == "pass"
        assert verify(history(self.OPENING + "settle;" + sign)).verdict == "fail"
        assert verify(history(self.OPENING + "wait;" + sign)).verdict == "fail"


class TestALongHistory:
    """Most of its jobs are put away, which must change no verdict."""

    OPENING = (
        "reset; add x; x!; finish x outcome=error; add j0; j0!;"
        + "".join(f"add j{n};" for n in range(1, 400))
        + "".join(f"finish j{n}; j{n + 1}!;" for n in range(30))
    )

    def verdict(self, ending, **hello):
        report = verify(history(self.OPENING + ending, **hello))
        return [failure.rule for failure in report.failures] or report.verdict

    def test_it_drains_in_order(self):
        assert self.verdict("".join(f"finish j{n}; j{n + 1}!;" for n in range(30, 399))) == "pass"

    def test_every_job_is_counted(self):
        assert self.verdict('observe -> pending=369 lengths={"default":369}') == "pass"
        assert self.verdict("observe -> pending=368") == ["count.pending"]

    def test_a_job_deep_in_the_line_can_be_named(self):
        assert self.verdict("cancel j200; observe -> pending=368; purge; observe -> pending=0") == "pass"
        assert self.verdict("finish j30; j200!") == ["order.fifo"]

    @pytest.mark.parametrize("profile", ["reference", "common"])
    def test_a_job_archived_long_ago_is_still_archived(self, profile):
        assert self.verdict("run_now x", profile=profile) == "pass"
        assert self.verdict("x!", profile=profile) == ["retry.within-budget"]

    def test_it_was_dropped_only_where_that_is_a_choice(self):
        assert self.verdict("run_now x -> error=not_found", profile="common") == "pass"
        assert self.verdict("run_now x -> error=not_found") == ["run_now.by-state"]
