"""The pages of results, in a real browser."""

import json
from io import BytesIO

import pytest

from queuespec.conformance import verify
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


def test_a_report_opens_with_the_verdict_and_then_tells_each_failure(visit, report):
    page = visit(report_page(report))
    assert page.inner_text("main").startswith("✗ FAIL demo")
    assert page.locator("h2").all_inner_texts() == ["Failures", "Coverage", "Rules", "Choices"]
    [failure] = report.failures
    told = page.inner_text(".failure")
    assert all(words in told for words in (failure.expected, failure.observed, failure.replay))
    assert page.locator(".steps code").all_inner_texts() == [step.call for step in failure.steps]
    assert failure.rule in page.text_content(".failure .fault")
    assert page.locator(".diagram svg").count() == 2
    assert {*RULES, *CHOICES} <= set(page.locator("td code").all_inner_texts())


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
        assert page.locator("script").count() == 0


def test_a_page_fits_a_phone_and_can_be_read_in_light_and_in_dark(visit, any_page):
    page = visit(any_page, viewport={"width": 360, "height": 700}, color_scheme="light", reduced_motion="reduce")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    light_paper, light_contrast = page.evaluate(WORST_CONTRAST)
    page.emulate_media(color_scheme="dark")
    dark_paper, dark_contrast = page.evaluate(WORST_CONTRAST)
    assert dark_paper < 0.1 and light_paper > 0.9
    assert min(light_contrast, dark_contrast) >= 4.5
