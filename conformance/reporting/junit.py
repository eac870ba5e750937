"""A report as JUnit XML, which most CI systems can show."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..report import Report
from ..wording import plain, rules_that_apply
from .cases import COVERAGE, cases

_TAGS = {"failed": "failure", "inconclusive": "error", "known": "skipped", "skipped": "skipped"}


def junit_xml(report: Report) -> bytes:
    """A test for each rule and one for coverage. A known failure is a skip, and an inconclusive run an error."""
    by_name = cases(report)
    all_cases, target = by_name.values(), plain(report.target)
    tags = Counter(_TAGS.get(case.result) for case in all_cases)
    totals = {"tests": len(all_cases), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    attributes = {**{name: str(count) for name, count in totals.items()}, "time": f"{report.seconds:.3f}"}
    root = Element("testsuites", attributes, name="queuespec")
    suite = SubElement(root, "testsuite", attributes, name=target)
    properties = SubElement(suite, "properties")
    bases = {f"{name}.basis": basis for name, basis in report.choice_basis.items() if name in report.choices}
    facts = {"verdict": report.verdict, "seed": report.seed, "rules": rules_that_apply(report)}
    for name, value in {**facts, **report.choices, **bases}.items():
        if value is not None:
            SubElement(properties, "property", name=name, value=str(value))
    for case in all_cases:
        element = SubElement(suite, "testcase", classname=f"queuespec.{target}", name=plain(case.name), time="0")
        if case.result in _TAGS:
            SubElement(element, _TAGS[case.result], message=case.summary).text = case.details
    coverage = by_name[COVERAGE]
    SubElement(suite, "system-out").text = f"{coverage.summary}\n{coverage.details}".strip()
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
