"""Showing a check on the terminal: its progress, each failure as it is found, and the verdict."""

import os
import sys
import time
from collections import Counter
from typing import TYPE_CHECKING

import typer

from .terminal import plain

if TYPE_CHECKING:
    from ..conformance import Failure, Progress, Report

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_MISSED_SHOWN = 10


class Console:
    """Results go to stdout. Progress goes to stderr: one line that is redrawn on a terminal, a few plain ones elsewhere."""

    def __init__(self) -> None:
        self._out, self._err = sys.stdout, sys.stderr
        self._live = self._err.isatty()
        self._last_shown = time.monotonic()

    def progress(self, progress: "Progress") -> None:
        if time.monotonic() - self._last_shown >= (0.1 if self._live else 10):
            self._last_shown = time.monotonic()
            line = f"{progress.phase}: {progress.steps:,} steps" + f", {progress.failures} failed" * bool(
                progress.failures
            )
            print(f"\r{line}\x1b[K" if self._live else line, end="" if self._live else "\n", file=self._err, flush=True)

    def failure(self, failure: "Failure") -> None:
        width = min(40, max(27, *(len(step.call) + 2 for step in failure.steps))) if failure.steps else 0
        digits = len(str(len(failure.steps)))
        steps = [
            f"{at:>{digits}}  {step.call:<{width}} {step.outcome}".rstrip() for at, step in enumerate(failure.steps, 1)
        ]
        rate = f"   ({failure.reproduced} of {failure.replays} replays)" if failure.replays else ""
        facts = {
            "expected": failure.expected,
            "observed": failure.observed + rate,
            "at line": failure.line,
            "known": failure.known,
            "replay": failure.replay,
        }
        lines = [*steps, *(f"{name:<8}  {fact}" for name, fact in facts.items() if fact)]
        self._say("fail", f"{failure.rule}   {failure.message}", lines)
        print(file=self._out, flush=True)

    def verdict(self, report: "Report") -> None:
        coverage, rules = report.coverage, Counter(report.rules.values())
        seed = "" if report.seed is None else f", seed {report.seed}"
        lines = [
            f"coverage  {coverage.covered} of {coverage.total} transitions",
            "rules     " + ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in rules.most_common()),
            *(f"note      {note}" for note in report.notes),
        ]
        if report.verdict == "inconclusive" and report.seed is not None:
            lines += [f"missed    {row}" for row in coverage.missed[:_MISSED_SHOWN]]
        self._say(report.verdict, f"{report.target}   {report.steps:,} steps in {report.seconds:.1f} s{seed}", lines)

    def clear(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=self._err, flush=True)

    def _say(self, verdict: str, headline: str, lines: list[str]) -> None:
        self.clear()
        word = verdict.upper()
        if self._out.isatty() and not os.environ.get("NO_COLOR"):
            word = typer.style(word, fg=_COLOURS[verdict], bold=True)
        body = "".join("\n  " + plain(line).replace("\n", "\n            ") for line in lines)
        print(f"{word} {plain(headline).replace(chr(10), ' ')}{body}", file=self._out, flush=True)
