from pathlib import Path

from queuespec.conformance import rulebook
from queuespec.conformance.reporting.rules_page import rules_markdown


def test_the_page_of_rules_is_current():
    written = (Path(__file__).parents[2] / "docs/rules.md").read_text()
    assert written == rules_markdown(rulebook()) + "\n", "run: queuespec rules --markdown > docs/rules.md"
