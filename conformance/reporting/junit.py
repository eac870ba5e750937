"""A report as JUnit XML, which most CI systems can show."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..report import Report
from ..wording import plain
from .cases import cases

_TAGS = {"failed": "failure", "inconclusive": "error", "known": "skipped", "skipped": "skipped"}


def junit_xml(report: Report) -> bytes:
    """A test for each rule and one for coverage. A known failure is a skip, and an inconclusive run an error."""
    all_cases, target = cases(report).values(), plain(report.target)
    tags = Counter(_TAGS.get(case.result) for case in all_cases)
    totals = {"tests": len(all_cases), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    attributes = {**{name: str(count) for name, count in totals.items()}, "time": f"{report.seconds:.3f}"}
    root = Element("testsuites", attributes, name="queuespec")
    suite = SubElement(root, "testsuite", attributes, name=target)
    properties = SubElement(suite, "properties")
    for name, value in {"verdict": report.verdict, "seed": report.seed, **report.choices}.items():
        if value is not None:
            SubElement(properties, "property", name=name, value=str(value))
    for case in all_cases:
        element = SubElement(suite, "testcase", classname=f"queuespec.{target}", name=plain(case.name), time="0")
        if case.result in _TAGS:
            SubElement(element, _TAGS[case.result], message=case.summary).text = case.details
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True) + b"\n"
