"""Showing a check on the terminal: its progress, each failure as it is found, and the verdict."""

import os
import sys
import textwrap
import time
from collections import Counter
from typing import TYPE_CHECKING, TextIO

import typer

from ..conformance.wording import paragraph, told

if TYPE_CHECKING:
    from ..conformance import Failure, Progress, Report

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "known": "yellow"}
_MISSED_SHOWN = 10
_CHOICES_WIDTH = 100


def _choices(shown: dict[str, str]) -> str:
    """Those where the queue parts from the specification, and how many more it was seen to share."""
    from ..model import CHOICES

    own = [f"{name}={value}" for name, value in shown.items() if value != CHOICES[name].values[0]]
    shared = sum(CHOICES[name].learnt and value == CHOICES[name].values[0] for name, value in shown.items())
    return ", ".join(own + [f"{shared} as specified"] * bool(shared))


class Console:
    """Results go to `out`. Progress goes to stderr: one redrawn line on a terminal, a few plain ones elsewhere."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._err = out, sys.stderr
        capable = os.environ.get("TERM") != "dumb"
        self._live = capable and self._err.isatty()
        self._coloured = capable and out.isatty() and not os.environ.get("NO_COLOR")
        self._last_shown = time.monotonic()
        self._drawn = 0

    def progress(self, progress: "Progress") -> None:
        if time.monotonic() - self._last_shown < (0.1 if self._live else 10):
            return
        self._last_shown = time.monotonic()
        line = f"{progress.phase}: {progress.steps:,} steps" + f", {progress.failures} failed" * bool(progress.failures)
        if self._live:
            self._redraw(line)
        else:
            print(line, file=self._err, flush=True)

    def failure(self, failure: "Failure") -> None:
        if failure.known:
            self._announce("known", paragraph(f"{failure.rule}   {failure.known}", ()))
        else:
            self._announce("fail", told(failure) + "\n")

    def verdict(self, report: "Report") -> None:
        coverage = report.coverage
        accepted = {failure.rule for failure in report.failures} - {f.rule for f in report.failures if not f.known}
        rules = Counter("known to fail" if rule in accepted else verdict for rule, verdict in report.rules.items())
        choices = _choices(report.choices)
        lines = [
            f"coverage  {coverage.covered} of {coverage.total} transitions",
            "rules     " + ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in rules.most_common()),
            *["choices   " + textwrap.fill(choices, _CHOICES_WIDTH)] * bool(choices),
            *(f"note      {note}" for note in report.notes),
        ]
        if report.verdict == "inconclusive" and report.seed is not None:
            lines += [f"missed    {row}" for row in coverage.missed[:_MISSED_SHOWN]]
        seed = "" if report.seed is None else f", seed {report.seed}"
        headline = f"{report.target}   {report.steps:,} steps in {report.seconds:.1f} s{seed}"
        self._announce(report.verdict, paragraph(headline, lines))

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
