"""The page that plays the waits: its traces, and its player in a real browser on a clock that the test moves."""

import pytest

from queuespec.diagrams import waits_page
from queuespec.diagrams.wait_cases import EXAMPLES, WAITS
from queuespec.diagrams.wait_traces import trace
from queuespec.diagrams.wait_variants import variants_of
from queuespec.model import BLOCKING_OPS

CASES = {case.id: case for case in (*EXAMPLES, *WAITS)}

# For each worker: when each wait returns without the release, and with what status and how many pending.
OUTCOMES = {
    "pause-then-wait": [{"wait": (2.4, "paused", 2)}],
    "idle-after-resume": [{"wait": (2.4, "paused", 2)}],
    "stop-now": [{"stop_and_wait": (2.4, "stopped", 2)}],
    "drain-then-stop": [{"wait_and_stop": (7.2, "stopped", 0), "wait_until_stopped": (7.2, "stopped", 0)}],
    "wait": [{"wait": (7.2, "idle", 0)}, {"wait": (4.8, "paused", 1)}],
    "wait_until_idle": [{"wait_until_idle": (7.2, "idle", 0)}, {}],
    "wait_until_paused": [{}],
    "wait_until_stopped": [{}],
    "wait_and_pause": [{"wait_and_pause": (7.2, "paused", 0)}],
    "pause_and_wait": [{"pause_and_wait": (2.4, "paused", 2)}, {}],
    "wait_and_stop": [{"wait_and_stop": (7.2, "stopped", 0)}, {"wait_and_stop": (2.4, "stopped", 2)}],
    "stop_and_wait": [{"stop_and_wait": (4.8, "stopped", 1)}, {}],
}


@pytest.fixture(scope="module")
def html():
    return waits_page()


def narration(page):
    return [" ".join(text.split()) for text in page.locator("#narration li:visible").all_inner_texts()]


def seconds_at(page, selector):
    """The time on the axis at which something is drawn."""
    picture, thing = page.locator("#picture").bounding_box(), page.locator(selector).last.bounding_box()
    return (thing["x"] - picture["x"]) / picture["width"] * float(page.get_attribute("#scrub", "max"))


def test_there_is_a_case_for_each_of_the_eight_waits():
    assert {case.id for case in WAITS} == BLOCKING_OPS - {"restart", "wait_job"}


@pytest.mark.parametrize("case", CASES)
def test_the_model_does_what_a_case_says(case):
    outcomes = [
        {call.op: (moment.at, moment.status, moment.pending) for moment in trace(script) for call, _ in moment.returned}
        for script in CASES[case].scripts
    ]
    assert outcomes == OUTCOMES[case]


@pytest.mark.parametrize("case", CASES)
def test_a_case_has_a_release_just_if_a_call_would_stay_blocked(case):
    unreleased, *released = variants_of(CASES[case]).variants
    assert bool(released) == any(trace(script)[-1].blocked for script in CASES[case].scripts)
    assert not released or released[-1].released_at == unreleased.end
    for variant in released:
        assert all(bar.cap for lane in variant.rows[-1].lanes for bar in lane.bars if bar.look == "blocked")


def test_picking_each_case_shows_its_workers_and_lanes(visit, html):
    page = visit(html, reduced_motion="reduce")
    for case in CASES.values():
        page.select_option("#case", case.id)
        waits = [op for script in case.scripts for op in script.values() if op in BLOCKING_OPS]
        lanes = page.locator("#picture .lane > text").all_text_contents()
        assert [name for name in lanes if name in BLOCKING_OPS] == waits
        assert lanes.count("status") == lanes.count("running job") == len(case.scripts)
        assert page.is_visible("#release") == bool(case.release)


def test_a_released_wait_ends_at_the_models_time(visit, html):
    page = visit(html, fake_clock=True)
    page.select_option("#case", "idle-after-resume")
    page.clock.fast_forward(3500)
    assert narration(page)[-1] == "2.8 s wait_until_idle is called"
    assert page.locator("#picture .cap").count() == 1
    page.click("#release")
    due = trace({**CASES["idle-after-resume"].scripts[0], 3.6: "resume"})[-1].at
    assert due == 8.4
    page.clock.fast_forward(4700)
    assert "wait_until_idle returns" not in narration(page)[-1]
    assert seconds_at(page, "#future") < due
    page.clock.fast_forward(200)
    assert narration(page)[-1].startswith("8.4 s") and narration(page)[-1].endswith(
        "wait_until_idle returns with 0 pending"
    )
    assert seconds_at(page, "#picture .cap path") == pytest.approx(due, abs=0.15)
    assert seconds_at(page, "#future") > due


def test_an_unreleased_wait_stays_blocked_and_a_replay_takes_the_release_back(visit, html):
    page = visit(html, fragment="#wait_until_paused", fake_clock=True)
    page.clock.fast_forward(60_000)
    assert page.locator("#picture .cap").count() == 0
    page.click("#release")
    page.clock.fast_forward(60_000)
    assert page.locator("#picture .cap").count() == 1 and page.is_disabled("#release")
    page.get_by_role("button", name="Replay").click()
    assert page.locator("#picture .cap").count() == 0 and page.is_enabled("#release")


def test_it_can_be_worked_by_keyboard_alone(visit, html):
    page = visit(html, fake_clock=True)
    for key in ("Tab", "ArrowDown", "Tab", "Space"):
        page.keyboard.press(key)
    page.clock.fast_forward(1000)
    assert (page.input_value("#case"), page.inner_text("#clock")) == ("idle-after-resume", "0.0 s")
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("#clock") == "0.2 s"
    for key in ("End", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    page.clock.fast_forward(60_000)
    assert "wait_until_idle returns" in narration(page)[-1]


def test_with_reduced_motion_nothing_moves_unasked(visit, html):
    page = visit(html, fragment="#wait_until_stopped", fake_clock=True, reduced_motion="reduce")
    assert page.inner_text("#play") == "Replay"
    page.click("#release")
    assert page.inner_text("#play") == "Replay"
    assert "wait_until_stopped returns" in narration(page)[-1]


def test_at_phone_width_the_whole_picture_is_on_the_screen(visit, html):
    page = visit(html, viewport={"width": 360, "height": 700}, reduced_motion="reduce")
    for case in CASES:
        page.select_option("#case", case)
        boxes = page.locator("#picture .row, button").evaluate_all("all => all.map(e => e.getBoundingClientRect())")
        assert all(box["left"] >= 0 and box["right"] <= 360 for box in boxes), case


def test_the_player_says_when_a_call_is_blocked_for_ever(visit, html):
    page = visit(html, reduced_motion="reduce")
    for case in CASES.values():
        page.select_option("#case", case.id)
        assert narration(page)[-1].endswith(f"blocked for ever, unless {case.release} is called") == bool(case.release)


def test_rewinding_to_before_a_release_undoes_it(visit, html):
    page = visit(html, fragment="#idle-after-resume", fake_clock=True)
    page.clock.fast_forward(3500)
    page.click("#release")
    page.fill("#scrub", "3.6")
    assert page.is_disabled("#release") and "resume is called" in narration(page)[-1]
    page.fill("#scrub", "3.5")
    assert page.is_enabled("#release")
    page.click("#play")
    page.clock.fast_forward(60_000)
    assert "blocked for ever" in narration(page)[-1] and page.locator("#picture .cap").count() == 1
