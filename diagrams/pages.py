"""The HTML pages. Each is one string that needs no other file and no network."""

from collections import defaultdict
from collections.abc import Sequence

from ..conformance.report import Report
from ..conformance.reporting.side_by_side import Row, choice_rows, rule_rows, titles
from ..model import CHOICES, FEATURES, RULES, job_moves
from .lifecycles import audit_drawing
from .templating import filled
from .wait_cases import EXAMPLES, WAITS
from .wait_traces import JOB_SECONDS
from .wait_variants import variants_of
from .wording import distinct_ends
lazy from ..conformance.audit import AuditReport, Violation


class _Table:
    """The rules and the choices, with a column for each report."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self.reports, self.titles = reports, titles(reports)
        self.short_titles = distinct_ends(self.titles)
        self.rules, self.choices = rule_rows(reports), choice_rows(reports)
        self.sentences = {name: rule.text for name, rule in RULES.items()}
        self.sentences |= {name: choice.question for name, choice in CHOICES.items()}
        feature_of = {rule.id: feature.title for feature in FEATURES for rule in feature.rules}
        self.rules_by_feature = defaultdict[str, list[Row]](list)
        for row in self.rules:
            if row.says_something:
                self.rules_by_feature[feature_of.get(row.name, "Other rules")].append(row)


def report_page(report: Report) -> str:
    """The verdict of a check, a replay or a verification, then its failures, coverage, rules and choices."""
    return filled("report.html.jinja", report=report, table=_Table([report]))


def comparison_page(reports: Sequence[Report]) -> str:
    """Several reports, with their rules and choices side by side."""
    return filled("comparison.html.jinja", reports=reports, table=_Table(reports))


def audit_page(report: AuditReport) -> str:
    """The verdict on a log, then the first illegal moves of each kind, the counts, the times and the unfinished."""
    violations: dict[tuple[str, str], list[Violation]] = defaultdict(list)
    for violation in report.violations:
        violations[violation.source, violation.target].append(violation)
    drawing = audit_drawing(report)
    return filled("audit.html.jinja", report=report, violations=violations, moves=job_moves(), drawing=drawing)


def waits_page() -> str:
    """The worked examples and the eight waits, as the model runs them, with a player."""
    groups = {"Worked examples": list(map(variants_of, EXAMPLES)), "The eight waits": list(map(variants_of, WAITS))}
    return filled("waits.html.jinja", groups=groups, job_seconds=JOB_SECONDS)
