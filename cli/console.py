"""Showing a check on the terminal: its progress, each failure as it is found, and the verdict."""

import os
import sys
import textwrap
import time
from collections import Counter
from collections.abc import Iterable
from typing import TextIO

import typer

from ..conformance.wording import (
    additions_text,
    combinations_text,
    coverage_text,
    failure_text,
    known_rules,
    missed_texts,
    paragraph,
    rules_by_reason,
    rules_that_apply,
    target_title,
)
lazy from ..conformance import Failure, Progress, Report
lazy from ..model import CHOICES

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "known": "yellow", "missed": "yellow"}
_CAUSES_SHOWN = 5
_WIDTH = 108
"""Of a fact in the summary, after its name."""


def _wrapped(items: Iterable[str], separator: str) -> str:
    """Lines are broken between items where they can be."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1] + separator + item) < _WIDTH:
            lines[-1] += separator + item
        else:
            lines[-1:] = [*(line + separator.rstrip() for line in lines[-1:]), *textwrap.wrap(item, _WIDTH)]
    return "\n".join(lines)


def _choices(report: Report) -> str:
    """Those where the queue differs from the specification, and how many more it shares."""
    differing = {name: value for name, value in report.choices.items() if value != CHOICES[name].values[0]}
    shared = Counter(basis for name, basis in report.choice_basis.items() if name not in differing)
    counts = ", ".join(f"{shared[basis]} {basis}" for basis in ("observed", "declared") if shared[basis])
    items = [f"{name}={value} ({report.choice_basis[name]})" for name, value in differing.items()]
    items += [f"as specified: {counts}"] * bool(counts)
    return _wrapped(items + [f"{shared['assumed']} assumed, not shown"] * bool(shared["assumed"]), "; ")


def _not_applicable(report: Report) -> str:
    groups = rules_by_reason(report).items()
    return _wrapped((f"{', '.join(rules)} ({reason.removeprefix('the target ')})" for reason, rules in groups), "; ")


def rule_counts(report: Report) -> str:
    accepted = known_rules(report)
    rules = Counter("known to fail" if rule in accepted else verdict for rule, verdict in report.rules.items())
    return ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in rules.most_common())


class Console:
    """Results go to `out`. Progress goes to stderr: one redrawn line on a terminal, a few plain ones elsewhere."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._err = out, sys.stderr
        capable = os.environ.get("TERM") != "dumb"
        self._live = capable and self._err.isatty()
        self._coloured = capable and out.isatty() and not os.environ.get("NO_COLOR")
        self._last_shown = time.monotonic()
        self._drawn = 0

    def progress(self, progress: Progress) -> None:
        self._show_progress(f"{progress.phase}: {progress.steps:,} steps", progress.failures)

    def _show_progress(self, done: str, failures: int) -> None:
        if time.monotonic() - self._last_shown < (0.1 if self._live else 10):
            return
        self._last_shown = time.monotonic()
        line = done + f", {failures} failed" * bool(failures)
        if self._live:
            self._redraw(line)
        else:
            print(line, file=self._err, flush=True)

    def failure(self, failure: Failure) -> None:
        if failure.known:
            self._announce("known", paragraph(f"{failure.rule}   {failure.known}", ()))
        else:
            self._announce("fail", failure_text(failure) + "\n")

    def verdict(self, report: Report) -> None:
        if report.verdict == "inconclusive":
            causes = missed_texts(report.missed)
            for text in causes[:_CAUSES_SHOWN]:
                self._announce("missed", text + "\n")
            if len(causes) > _CAUSES_SHOWN:
                self.say(f"--json and --html explain all {len(report.missed)} missed transitions.\n")
        accepted = known_rules(report)
        facts = [
            ("coverage", coverage_text(report.coverage)),
            ("combined", combinations_text(report)),
            ("rules", rule_counts(report)),
            ("choices", _choices(report)),
            ("n/a", _not_applicable(report)),
            ("add next", additions_text(report)),
            *(("warning" if note in report.warnings else "note", note) for note in report.notes),
        ]
        seed = "" if report.seed is None else f", seed {report.seed}"
        known = f", {len(accepted)} known to fail" if accepted else ""
        run = f"{report.steps:,} steps in {report.seconds:.1f} s{seed}"
        headline = f"{target_title(report)}   {rules_that_apply(report)}{known}   {run}"
        self._announce(report.verdict, paragraph(headline, (f"{name:<8}  {fact}" for name, fact in facts if fact)))

    def say(self, text: str) -> None:
        self.clear()
        print(text, file=self._out, flush=True)

    def clear(self) -> None:
        if self._drawn:
            self._redraw("")

    def _redraw(self, line: str) -> None:
        print(f"\r{line:{self._drawn}}\r", end="", file=self._err, flush=True)
        self._drawn = len(line)

    def _announce(self, verdict: str, text: str) -> None:
        word = verdict.upper()
        self.say(f"{typer.style(word, fg=_COLOURS[verdict], bold=True) if self._coloured else word} {text}")
