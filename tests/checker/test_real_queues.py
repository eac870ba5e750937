"""Histories of what real queues do by design. Each is sound under its declarations, and its wrong twin is not."""

from contextlib import closing

import pytest
from histories import history

from queuespec.adapters.reference import Reference
from queuespec.conformance import InputError, verify
from queuespec.conformance.runner.driver import RunOptions, run
from queuespec.conformance.runner.link import Link
from queuespec.model import Call

BUSY = "add a; a!; add b;"
RETRYING = "add a max_retry=3; a!;"
FAIL = "finish a outcome=error; settle;"
HOUR = {"retry_delay": 3600}


def chosen(**choices):
    return {"choices": choices}


# What the adapter declares, a sound history, a wrong one, and the rule that the wrong one breaks.
CASES = {
    "a final stop": (
        chosen(add_after_stop="refused"),
        "stop; add a -> error=refused",
        "stop; add a",
        "add.refused-after-stop",
    ),
    "a cancelled context that refuses adds": (
        chosen(add_after_context="refused"),
        "cancel_context; add a -> error=refused",
        "cancel_context; add a",
        "add.refused-after-stop",
    ),
    "a delay that counts from when a blocked add was made": (
        chosen(add_when_full="blocks"),
        f"reset capacity=1; {BUSY} +add c delay=60; settle; advance seconds=60; finish a; b!; -add; finish b; c!",
        f"reset capacity=1; {BUSY} +add c delay=60; settle; advance seconds=50; finish a; b!; -add; finish b; c!",
        "delay.not-early",
    ),
    "a cancel that succeeds again, but not on a job that has run": (
        chosen(cancel_when_closed="either"),
        f"{BUSY} cancel b; cancel b; finish a; settle; cancel a -> error=job_closed",
        f"{BUSY} cancel b; cancel b -> error=job_active",
        "cancel.too-late",
    ),
    "a stop that drains": (
        chosen(backlog_at_stop="drained"),
        f"{BUSY} +stop_and_wait; finish a; b!; settle; finish b; -stop_and_wait; add c; settle",
        f"{BUSY} stop; finish a; settle",
        "stop.drains-backlog",
    ),
    "a cancelled context that drops what a stop was draining": (
        chosen(backlog_at_stop="drained", backlog_at_context_end="dropped"),
        f"{BUSY} stop; cancel_context; wait_job b; finish a; settle",
        f"{BUSY} stop; cancel_context; finish a; b!",
        "stop.drops-backlog",
    ),
    "a run_now that is refused while the key is in use": (
        chosen(key_held="unless_archived", run_now_duplicate="refused"),
        f"add a key=k; a!; {FAIL} add b key=k; b!; run_now a -> error=refused",
        f"add a key=k; a!; {FAIL} run_now a -> error=refused",
        "run_now.by-state",
    ),
    "a recovered job that goes ahead of priorities": (
        {**chosen(crashed_job="to_front", recovered_order="anywhere"), "lease": 0},
        "reset priority=true; add a priority=2; a!; add b priority=1; crash; a!",
        "reset priority=true; add a priority=2; a!; add b priority=1; add c priority=3; crash; c!",
        "order.priority",
    ),
    "a success that spends a retry, but does not lengthen the back-off": (
        {**chosen(succeeded="kept", success_spends_retry="with_the_same_back_off"), "backoffs": [[1, 1], [16, 16]]},
        f"add a max_retry=2; a!; finish a; settle; run_now a; a!; {FAIL} advance seconds=1; a!; {FAIL}",
        f"add a max_retry=2; a!; finish a; settle; run_now a; a!; {FAIL} advance seconds=1; settle",
        "retry.runs-again",
    ),
    "a stop that drops the backlog": (
        chosen(backlog_at_stop="dropped"),
        f"{BUSY} stop; wait_job b; finish a; settle; start; settle",
        f"{BUSY} stop; finish a; settle; start; b!",
        "stop.drops-backlog",
    ),
    "a cancel that outlasts a crash": (
        {
            "lease": 60,
            **chosen(
                cancel_when_active="signals", retry_after_cancel="no", cancel_after_crash="kept", crashed_job="to_back"
            ),
        },
        "add a; a!; cancel a; a?; settle; crash; advance seconds=100; settle",
        "add a; a!; cancel a; a?; settle; crash; advance seconds=100; a!",
        "cancel.stops-running-job",
    ),
    "a start during a stop": (
        chosen(start_while_stopping="waits"),
        f"{BUSY} stop; +start; settle; finish a; -start; b!; settle",
        f"{BUSY} stop; start",
        "start.by-status",
    ),
    "a stop before a start": (
        chosen(stop_before_start="ignored"),
        "reset auto_run=false; stop; start; add a; a!",
        "reset auto_run=false; stop; observe -> status=stopped",
        "status.follows-work",
    ),
    "a pause that outlives a stop": (
        chosen(calls_when_stopped="remembered"),
        "pause; stop_and_wait; start; add a; settle; stop_and_wait; resume; start; a!",
        "stop_and_wait; pause; start; add a; a!",
        "dispatch.not-while-halted",
    ),
    "a handler that is told": (
        chosen(cancel_when_active="signals"),
        f"{BUSY} cancel a; a?; settle; finish a; b!",
        f"{BUSY} cancel a; settle",
        "handler.told-to-stop",
    ),
    "no other handler is told": (
        chosen(cancel_when_active="signals"),
        f"{BUSY} +cancel a; +finish a; -cancel; -finish; b!; settle; stop; b?",
        f"{BUSY} cancel b; a?",
        "handler.told-to-stop",
    ),
    "a cancelled job that is not retried": (
        chosen(cancel_when_active="ignored", retry_after_cancel="no"),
        f"{RETRYING} cancel a; {FAIL} wait_job a",
        f"{RETRYING} cancel a; finish a outcome=error; a!",
        "cancel.stops-running-job",
    ),
    "a cancel that ends the attempt": (
        chosen(cancel_when_active="aborts"),
        f"{BUSY} cancel a; b!; a?; finish a; settle",
        f'{BUSY} cancel a; b!; observe -> jobs={{"a":"active"}}',
        "cancel.stops-running-job",
    ),
    "a cancel that waits for a worker": (
        chosen(cancel_takes_effect="when_reached"),
        f"{BUSY} cancel b; +wait_job b; settle; observe -> pending=1; finish a; -wait_job; settle",
        f"{BUSY} cancel b; finish a; b!",
        "cancel.deletes-waiting-job",
    ),
    "an add that blocks": (
        chosen(add_when_full="blocks"),
        f"reset capacity=1; {BUSY} +add c; +add d; settle; finish a; b!; -add d; settle",
        f"reset capacity=1; {BUSY} +add c; settle; finish a; b!; settle",
        "add.blocks-when-full",
    ),
    "no backlog": (
        chosen(add_when_full="blocks", backlog="none"),
        "add a; a!; +add b; settle; finish a; -add; b!; settle",
        "add a; a!; add b",
        "add.blocks-when-full",
    ),
    "reserved jobs": (
        {"reserves": 1},
        f"{BUSY} add c; pause; finish a; b!; finish b; settle; purge; resume; settle",
        f"{BUSY} add c; pause; finish a; b!; finish b; c!",
        "dispatch.not-while-halted",
    ),
    "reserved jobs that go back": (
        {"reserves": 4},
        f"{BUSY} add c; purge; stop; finish a; settle; start; b!",
        f"{BUSY} add c; stop; finish a; settle; start; c!",
        "order.fifo",
    ),
    "reserved jobs that go back only when the stop ends": (
        {"reserves": 1},
        "add a; a!; stop; add b; add c; settle; purge; finish a; settle; start; b!; finish b; settle",
        f"{BUSY} add c; stop; finish a; settle; purge; start; b!",
        "purge.deletes-waiting-jobs",
    ),
    "a pause that lags": (
        {"lag": {"pause": 1}},
        "pause t=1 -> t=1; add a t=1.5; a!",
        "pause t=1 -> t=1; add a t=2.5; a!",
        "dispatch.not-while-halted",
    ),
    "the answer of a call that lags": (
        {"lag": {"pause": 1}},
        "pause",
        "pause -> error=stopped",
        "pause.by-status",
    ),
    "an outcome that is recorded late": (
        {"lag": {"finish": 1}},
        f'{BUSY} finish a; b!; observe -> jobs={{"a":"active"}} processing=2',
        f'{BUSY} finish a; b!; settle; observe -> jobs={{"a":"active"}}',
        "success.ends-job",
    ),
    "a back-off that grows, with jitter": (
        {"backoffs": [[5, 10], [20, 40]]},
        f"{RETRYING} {FAIL} advance seconds=6; a!; {FAIL} advance seconds=39; settle; advance seconds=1; a!",
        f"{RETRYING} {FAIL} advance seconds=6; a!; {FAIL} advance seconds=19; a!",
        "retry.backs-off",
    ),
    "a timeout that only tells the handler": (
        chosen(timeout_effect="signals"),
        "add a timeout=5; a!; add b; advance seconds=5; a?; settle; finish a; b!",
        "add a timeout=5; a!; add b; advance seconds=5; settle",
        "handler.told-to-stop",
    ),
    "a timeout on a real clock": (
        {"ops": ["reset", "add", "finish", "wait_job"]},
        "add a timeout=1 t=10; a! t=10; add b t=10; b! t=11.1",
        "add a timeout=1 t=10; a! t=10; add b t=10; b! t=10.5",
        "dispatch.within-limit",
    ),
    "a timeout that begins again with a retry": (
        HOUR,
        f"add a timeout=7200 max_retry=1; a!; {FAIL} advance seconds=3600; a!; advance seconds=7200; wait_job a",
        f"add a timeout=7200 max_retry=1; a!; {FAIL} advance seconds=3600; a!; advance seconds=3600; wait_job a",
        "wait_job.not-early",
    ),
    "no result after a timeout": (
        {"results": True},
        "add a timeout=5; a!; advance seconds=5; settle; finish a value=v; wait_job a -> failure=late",
        "add a timeout=5; a!; advance seconds=5; settle; finish a value=v; wait_job a -> result=v",
        "wait_job.reports-result",
    ),
    "a key that is held while its job waits": (
        chosen(key_held="while_waiting"),
        "add a key=k; a!; add b key=k delay=5; add c key=k -> error=refused",
        "add b key=k delay=5; add c key=k",
        "add.refused-when-duplicate",
    ),
    "a limit that is lowered lazily": (
        chosen(new_limit="lazily"),
        "reset concurrency=2; tune concurrency=1; add a; a!; add b; b!; add c; finish a; settle",
        "reset concurrency=2; tune concurrency=1; add a; a!; add b; b!; add c; c!",
        "dispatch.within-limit",
    ),
    "no promise of order": (
        chosen(order="any"),
        f"{BUSY} add c; finish a; c!",
        "pause; add a priority=2; add b priority=1; resume; a!",
        "order.priority",
    ),
    "a retry that rejoins anywhere": (
        chosen(retry_rejoins="anywhere"),
        f"{RETRYING} add b; add c; add d; finish a outcome=error; b!; finish b; c!; finish c; a!",
        f"{RETRYING} add b; add c; add d; finish a outcome=error; b!; finish b; d!",
        "order.fifo",
    ),
    "a limit on recoveries": (
        {"max_recoveries": 1, **chosen(crashed_job="to_back")},
        "add a; a!; crash; a!; crash; advance seconds=86400; settle; wait_job a",
        "add a; a!; crash; a!; crash; a!",
        "crash.recoveries-bounded",
    ),
    "a limit on recoveries that is applied late": (
        {"max_recoveries": 0, **chosen(crashed_job="to_back", crashed_too_often="when_reached")},
        f"{BUSY} crash; b!; advance seconds=86400; settle; observe -> pending=1; finish b; settle; wait_job a",
        f"{BUSY} crash; b!; advance seconds=86400; settle; finish b; settle; a!",
        "crash.recoveries-bounded",
    ),
    "a job that is run again after it crashed too often": (
        {"max_recoveries": 0, **chosen(crashed_job="to_back", crashed_too_often="when_reached")},
        "add a; a!; crash; advance seconds=86400; settle; run_now a; a!; finish a; settle",
        "add a; a!; crash; advance seconds=86400; settle; run_now a; settle",
        "run_now.by-state",
    ),
    "a job that crashed too often, and is not reached until a raised limit holds": (
        {
            "max_recoveries": 0,
            **chosen(crashed_job="to_back", crashed_too_often="when_reached", new_limit="at_next_fetch"),
        },
        f"{BUSY} crash; b!; advance seconds=86400; settle; tune concurrency=2; settle; observe -> pending=1",
        f"{BUSY} crash; b!; advance seconds=86400; settle; finish b; settle; observe -> pending=1",
        "count.pending",
    ),
    "a queue that counts attempts, and so spends none on a job that a call archived": (
        {**HOUR, **chosen(run_now_retries="one_more_spent", cancelled_job="archived")},
        f"pause; add a max_retry=1; cancel a; run_now a; resume; a!; {FAIL} advance seconds=86400; a!",
        f"add a max_retry=1; a!; finish a outcome=skip_retry; settle; run_now a; a!; {FAIL} advance seconds=86400; a!",
        "retry.within-budget",
    ),
    "a success that uses up an attempt": (
        chosen(succeeded="kept", success_spends_retry="yes"),
        f"add a max_retry=1; a!; finish a; settle; run_now a; a!; {FAIL}",
        f"add a max_retry=1; a!; finish a; settle; run_now a; a!; {FAIL} a!",
        "retry.within-budget",
    ),
    "a result of an attempt that will be retried": (
        {**HOUR, **chosen(wait_job_on_retry="may_return")},
        f"{RETRYING} +wait_job a; {FAIL} -wait_job -> failure=x; +wait_job a; settle",
        f"{RETRYING} +wait_job a; {FAIL} cancel a; settle",
        "wait_job.returns-when-closed",
    ),
    "a success that is kept": (
        chosen(succeeded="kept"),
        'add a; a!; finish a; settle; observe -> jobs={"a":"completed"}; run_now a; a!',
        'add a; a!; finish a; settle; observe -> jobs={"a":"deleted"}',
        "success.ends-job",
    ),
    "a wait that the library does not define": (
        {"undefined": {"wait_job": ["cancel"]}},
        f"{BUSY} +wait_job b; cancel b; settle",
        f"{BUSY} +wait_job b; purge; settle",
        "wait_job.returns-when-closed",
    ),
}


def judged(text, hello):
    return verify(history(text if text.startswith("reset") else f"reset; {text}", **hello))


@pytest.mark.parametrize(("hello", "sound", "wrong", "rule"), CASES.values(), ids=CASES)
def test_it_is_sound_if_declared_and_still_held_to_a_rule(hello, sound, wrong, rule):
    assert judged(sound, hello).verdict == "pass"
    assert [failure.rule for failure in judged(wrong, hello).failures] == [rule]


@pytest.mark.parametrize(
    "text",
    [
        f"{BUSY} stop; add c -> error=refused; finish a; b!; finish b; settle; start -> error=stopped",
        f"{RETRYING} cancel a; a?; +wait_job a; -wait_job; {FAIL}",
        "add a key=k; a!; finish a; settle; add b key=k -> error=refused",
    ],
)
def test_the_usual_designs_need_no_declaration(text):
    assert judged(text, {"profile": "common"}).verdict == "pass"
    assert judged(text, {}).verdict == "fail"


@pytest.mark.parametrize(
    "text",
    [f"{BUSY} stop; wait_job b", f"{BUSY} add c; finish a; c!", "reset capacity=1; pause; add a; +add b; settle"],
)
def test_a_lost_job_a_hang_or_disorder_is_never_learnt(text):
    assert judged(text, {"profile": "common"}).verdict == "fail"


def test_a_call_that_the_library_does_not_define_is_inconclusive():
    report = judged("stop; settle; +pause; settle", {"undefined": {"pause": ["stopped"]}})
    assert report.verdict == "inconclusive"
    assert "pause is undefined" in report.notes[0]


@pytest.mark.parametrize("ending", ["purge", "crash"])
def test_the_library_may_throw_only_from_a_wait_of_which_nothing_is_promised(ending):
    hello = {"undefined": {"wait_job": ["purge"]}}
    assert judged(f"{BUSY} +wait_job b; {ending}; -wait_job -> error=adapter", hello).verdict == "pass"
    with pytest.raises(InputError, match="the adapter failed in wait_job"):
        judged(f"{BUSY} +wait_job b; pause; -wait_job -> error=adapter", hello)


def test_no_race_makes_a_call_that_another_of_its_calls_leaves_undefined():
    class StartsOnce(Reference):
        undefined = {"start": ["idle", "running"]}  # noqa: RUF012

        def start(self):
            self.workers[0].start()  # The second of two would raise.

    with closing(Link(StartsOnce)) as link:
        reset = Call("reset", concurrency=1, auto_run=False)
        driver = run(link, [(reset,), (Call("start"), Call("start"), Call("add", job="a"))], RunOptions(link.choices))
    assert driver.is_complete
    assert [call.op for call in driver.program[1]] == ["start", "add"]


def test_a_call_that_lags_is_not_judged_if_the_next_may_have_left_it_undefined():
    hello = {**chosen(cancel_when_active="signals"), "lag": {"cancel": 1}, "undefined": {"cancel": ["stopping"]}}
    assert judged("add a; a!; cancel a; stop; settle", hello).verdict == "inconclusive"
    assert judged("add a; a!; cancel a; settle; stop; settle", hello).verdict == "fail"
