"""The oracle with all its optimisations must judge as the plain one does, and a limit must never give a failure."""

from collections import Counter
from random import Random

import msgspec
import pytest
from histories import history
from random_histories import HELLO, RandomQueue, damaged

from queuespec.conformance import verify
from queuespec.conformance.oracle.oracle import Oracle
from queuespec.conformance.oracle.state_set import Overflow
from queuespec.conformance.oracle.violation import Violation
from queuespec.model import Call, either_of, profile

OPEN_CHOICES = (
    "succeeded",
    "cancelled_job",
    "cancel_takes_effect",
    "exhausted",
    "cancel_when_active",
    "cancel_when_closed",
    "crashed_job",
)


def judged(lines, choices, optimised):
    """The line at which the history fails, or else the choices that explain it. None at a limit."""
    oracle = Oracle(HELLO, msgspec.convert(lines[0], Call), [choices], most_states=1500, optimised=optimised)
    try:
        for number, line in enumerate(lines[1:], 1):
            oracle.feed(line, number)
            if optimised and number % 7 == 0:
                oracle.compact()
        oracle.flush()
    except Violation as violation:
        return violation.number
    except Overflow:
        return None
    return None if oracle.gave_up else either_of(oracle.state_set.choices()).domains


def compared(seed):
    random, common = Random(seed), profile("common")
    chosen = {name: random.choice(common.domains[name]) for name in OPEN_CHOICES}
    truth = common.narrowed(chosen).likeliest
    known = common.narrowed(
        {name: value for name, value in truth.items() if name not in random.sample(OPEN_CHOICES, 2)}
    )
    sound = RandomQueue(random, truth).run(30, backlog=90 if seed % 10 == 0 else 0)
    for lines in (sound, damaged(sound, random)):
        fast, plain = judged(lines, known, True), judged(lines, known, False)
        assert not (lines is sound and isinstance(fast, int)), f"seed {seed}: a sound history fails at line {fast}"
        assert fast == plain or None in (fast, plain), f"seed {seed}"
        yield "limit" if None in (fast, plain) else "fail" if isinstance(fast, int) else "pass"


def test_the_optimised_oracle_agrees_with_the_plain_one():
    outcomes = Counter(outcome for seed in range(120) for outcome in compared(seed))
    assert outcomes["pass"] > 80
    assert outcomes["fail"] > 60


def rounds(count, options=""):
    return "reset concurrency=2;" + "".join(f"add j{n} {options}; j{n}!; finish j{n};" for n in range(count))


@pytest.mark.parametrize("count", [8, 9, 20])
def test_any_job_that_ended_with_no_settle_may_run_again_after_a_crash(count):
    assert verify(history(rounds(count) + "crash; j0!", profile="common")).verdict == "pass"


@pytest.mark.parametrize(
    "text",
    [
        rounds(200) + "crash; j0!",
        rounds(1_100) + "cancel j0 -> error=job_active",
        rounds(100, "timeout=5 max_retry=1") + "advance seconds=5; j0!",
        "reset; +observe;" + "pause; resume;" * 2_600 + "-observe -> pending=7",
    ],
    ids=["a crash", "an old job", "old timeouts", "a late observe"],
)
def test_a_limit_of_the_oracle_is_inconclusive(text):
    report = verify(history(text, profile="common", choices={"crashed_job": "to_back", "exhausted": "dropped"}))
    assert report.verdict == "inconclusive"
    assert "not judged from line" in report.notes[0]


def test_a_start_that_may_be_left_over_from_a_forgotten_instance_is_inconclusive(monkeypatch):
    monkeypatch.setattr("queuespec.conformance.oracle.verification.NAMES_KEPT", 5)
    assert verify(history("reset; add old;" + rounds(20) + "old!")).verdict == "inconclusive"


@pytest.mark.parametrize(
    "text",
    [
        rounds(100, "timeout=60"),
        rounds(100, "retention=60"),
        rounds(50, "timeout=60").replace("; add", "; advance seconds=1; add"),
    ],
    ids=["timeouts", "retention", "timeouts and advances"],
)
def test_jobs_with_timers_and_no_settle_keep_the_candidates_few(text, monkeypatch):
    monkeypatch.setattr("queuespec.conformance.oracle.verification.MOST_STATES", 40)
    assert verify(history(text)).verdict == "pass"


def test_the_result_of_a_job_that_ended_long_ago_is_still_judged():
    opening = "reset;" + "".join(f"add j{n}; j{n}!; finish j{n} value=v{n}.; settle;" for n in range(100))
    assert verify(history(opening + "wait_job j0 -> result=v0.", results=True)).verdict == "pass"
    assert verify(history(opening + "wait_job j0 -> result=v1.", results=True)).verdict == "fail"


def test_a_choice_that_no_line_could_show_is_not_followed_and_not_reported():
    text = "reset; add a; a!; finish a; settle"
    assert "succeeded" not in verify(history(text, profile="common")).choices
    for sign, value in (('observe -> jobs={"a":"completed"}', "kept"), ("delete a -> error=not_found", "dropped")):
        assert verify(history(f"{text}; {sign}", profile="common")).choices["succeeded"] == value
