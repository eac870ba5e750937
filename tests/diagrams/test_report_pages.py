"""The pages of results, in a real browser."""

import json
from io import BytesIO

import pytest
from tiny_queue import Tiny

from queuespec.conformance import check, verify
from queuespec.conformance.audit import audit
from queuespec.diagrams import audit_page, comparison_page, history_page, report_page, waits_page
from queuespec.model import CHOICES, RULES

WORST_CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/\\d+/g).map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const paper = light(getComputedStyle(document.body).backgroundColor);
  const inks = [...document.querySelectorAll("text, p, td, a, .badge")].map((element) =>
    light(getComputedStyle(element)[element.tagName === "text" ? "fill" : "color"]));
  return [paper, Math.min(...inks.map((ink) => Math.max(ink / paper, paper / ink)))];
}"""


def audited(jobs):
    """Each job starts straight from scheduled."""
    moves = ((1, "scheduled"), (2, "active"))
    rows = (json.dumps({"time": time, "job": job, "state": state}) for job in jobs for time, state in moves)
    return audit(BytesIO("\n".join(rows).encode()))


@pytest.fixture(params=["report", "comparison", "audit", "history", "waits"])
def any_page(request, report, hung_wait):
    return {
        "report": lambda: report_page(report),
        "comparison": lambda: comparison_page([report, verify(hung_wait()[:-2])]),
        "audit": lambda: audit_page(audited(["a"])),
        "history": lambda: history_page(hung_wait()),
        "waits": waits_page,
    }[request.param]()


def test_a_report_opens_with_the_verdict_and_then_shows_each_failure(visit, report):
    page = visit(report_page(report))
    assert page.inner_text("main").startswith("✗ FAIL demo")
    assert page.locator("h2").all_inner_texts() == ["Failures", "Coverage", "Rules", "Choices"]
    [failure] = report.failures
    text = page.inner_text(".failure")
    assert all(words in text for words in (failure.expected, failure.observed, failure.replay))
    assert page.locator(".steps code").all_inner_texts() == [step.call for step in failure.steps]
    assert failure.rule in page.text_content(".failure .fault")
    assert page.locator(".diagram svg").count() == 2
    assert {*RULES, *CHOICES} <= set(page.locator("td code, li code").all_text_contents())


def test_a_failure_shows_its_reason_for_being_known_and_its_other_witness(visit, report):
    report.failures[0].known, report.failures[0].contradicts = "fixed upstream", report.failures[0].history
    page = visit(report_page(report))
    assert "fixed upstream" in page.inner_text(".failure")
    assert (page.locator(".failure .history").count(), page.locator(".fault").count()) == (2, 1)


def test_a_comparison_leads_from_a_broken_rule_to_its_failure_by_keyboard(visit, report, hung_wait):
    page = visit(comparison_page([verify(hung_wait("sound")[:-2]), report]))
    assert "1 passed, 1 failed" in page.inner_text("header")
    page.locator("td a.fail").press("Enter")
    assert report.failures[0].rule in page.inner_text(":target")


def test_an_audit_lists_only_the_first_of_many_illegal_moves(visit):
    page = visit(audit_page(audited(f"j{number}" for number in range(1500))))
    assert page.inner_text("main").startswith("✗ FAIL 1,500 illegal moves")
    assert "1,480 more" in page.inner_text(".failure")
    assert page.locator("tr").count() < 150
    assert "✗ 1,500" in page.text_content(".diagram").replace("\xa0", " ")


def test_names_stay_text_on_every_page(visit, hung_wait, awkward):
    history = hung_wait(awkward, awkward)
    report = verify(history)
    report.notes, report.failures[0].replay = [awkward], awkward
    for html in (report_page(report), comparison_page([report]), history_page(history), audit_page(audited([awkward]))):
        page = visit(html)
        assert awkward in page.inner_text("main")
        assert not any("alert" in script for script in page.locator("script").all_text_contents())


def test_a_page_fits_a_phone_and_can_be_read_in_light_and_in_dark(visit, any_page):
    page = visit(any_page, viewport={"width": 360, "height": 700}, color_scheme="light", reduced_motion="reduce")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    light_paper, light_contrast = page.evaluate(WORST_CONTRAST)
    page.emulate_media(color_scheme="dark")
    dark_paper, dark_contrast = page.evaluate(WORST_CONTRAST)
    assert dark_paper < 0.1 and light_paper > 0.9
    assert min(light_contrast, dark_contrast) >= 4.5


PHONE = {"viewport": {"width": 390, "height": 800}}
LONG_NAME = "our-company-s-internal-job-queue-with-a-long-name"


def is_on_screen(locator):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= PHONE["viewport"]["width"]


@pytest.fixture
def two(report, hung_wait):
    """A report that fails, and one of the same calls that passes."""
    lines = hung_wait(f"{LONG_NAME}-new")
    passed = verify([*lines[:-2], {"id": 3}, *lines[-2:]])
    report.target, passed.release = f"{LONG_NAME}-old", "2.0"
    return [report, passed]


def test_a_comparison_names_each_target_in_full_and_marks_just_the_rows_that_differ(visit, two):
    page = visit(comparison_page(two))
    heads = page.locator("[aria-label=Rules] thead th").all_inner_texts()
    assert heads[1:] == [f"{LONG_NAME}-old", f"{LONG_NAME}-new@2.0"]
    differing = [rule for rule in RULES if two[0].rules[rule] != two[1].rules[rule]]
    assert page.locator("tr.differs code").all_inner_texts() == differing != []
    assert page.locator("td:first-child code:visible").count() > len(differing)
    page.check("#only-differences")
    assert page.locator("[aria-label=Rules] code:visible").all_inner_texts() == differing


def test_on_a_phone_every_column_of_a_comparison_is_in_view_with_its_label(visit, two):
    cells = visit(comparison_page(two * 2), **PHONE).locator("tr.differs").first.locator("[data-label]").all()
    assert [cell.get_attribute("data-label") for cell in cells] == [
        *("…old (1)", "…new@2.0 (2)", "…old (3)", "…new@2.0 (4)")
    ]
    assert all(map(is_on_screen, cells))


def test_a_table_that_is_wider_than_the_page_says_that_it_scrolls(visit, two):
    page = visit(comparison_page(two * 7))
    page.wait_for_selector("[aria-label=Rules].scrolls")
    assert "Scrolls" in page.evaluate("getComputedStyle(document.querySelector('.scrolls'), '::before').content")


def test_on_a_phone_a_timeline_opens_at_its_fault_with_the_names_of_its_lanes(visit, report, hung_wait):
    for html in (report_page(report), comparison_page([report]), history_page(hung_wait())):
        page = visit(html, **PHONE)
        assert is_on_screen(page.locator(".fault line")) and is_on_screen(page.locator(".lane-names"))
        assert page.locator(".lane-names span").all_inner_texts() == ["job a", "wait"]


def test_a_pass_with_a_known_failure_is_not_shown_as_a_clean_pass(visit, report):
    report.verdict, report.failures[0].known = "pass", "fixed upstream"
    for html in (report_page(report), comparison_page([report])):
        page = visit(html)
        assert "PASS WITH KNOWN FAILURES" in page.inner_text("h1") and "broken" not in page.inner_text("header")
        assert page.locator("header.pass, .badge.fail").count() == 0


def test_the_replay_command_can_be_copied(visit, report):
    page = visit(report_page(report), permissions=["clipboard-read"])
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == report.failures[0].replay
    assert page.inner_text(".copy") == "Copied"


def test_rules_that_do_not_apply_are_folded_away_with_their_reasons(visit, report):
    page = visit(report_page(report))
    applying = [rule for rule, verdict in report.rules.items() if verdict != "not_applicable"]
    assert f"{len(applying)} of {len(RULES)} rules apply" in page.inner_text("header")
    assert page.locator("[aria-label=Rules] code").all_inner_texts() == applying
    assert "tune.by-status" not in page.inner_text("main")
    page.click(".not-applicable summary")
    assert "tune.by-status: the target lacks tune" in page.inner_text("main")


def test_a_page_says_what_was_assumed_what_was_missed_and_why_and_lists_rules_of_the_user_s_own(visit):
    report = check(Tiny, phases=["tours"])
    report.missed, report.rules["own.mine"] = check(Tiny, phases=[]).missed, "pass"
    page = visit(report_page(report))
    assert "promptly assumed" in " ".join(page.text_content("tr:has(code:text-is('expiry'))").split())
    assert "? error" in page.locator(".diagram").last.text_content().replace("\xa0", " ")
    assert all(words in page.inner_text(".missed") for words in (report.missed[0].cause, report.missed[0].advice))
    assert "own.mine" in page.inner_text("[aria-label=Rules]")
