"""Words that the terminal, JUnit files and pytest share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .report import Failure

_FACT_INDENT = " " * 12


def plain(text: str) -> str:
    """Spell out control characters, so that a job's name or an adapter's log cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")


def suggestion(mistyped: str, known: Iterable[str]) -> str:
    """The likeliest of the known names, or else all of them."""
    names = {name.lower(): name for name in known}
    close = get_close_matches(mistyped[:80].lower(), names, 1)
    return f"Did you mean {names[close[0]]}?" if close else f"Use one of: {', '.join(names.values())}."


def paragraph(headline: str, lines: Iterable[str]) -> str:
    return plain(
        headline.replace("\n", " ") + "".join("\n  " + line.replace("\n", "\n" + _FACT_INDENT) for line in lines)
    )


def told(failure: "Failure") -> str:
    """The rule, the steps, what was due, what came, and how to see it again."""
    width = min(40, max([27, *(len(step.call) + 2 for step in failure.steps)]))
    digits = len(str(len(failure.steps)))
    steps = [f"{at:>{digits}}  {s.call:<{width}} {s.outcome}".rstrip() for at, s in enumerate(failure.steps, 1)]
    rate = f"   ({failure.reproduced} of {failure.replays} replays)" if failure.replays else ""
    facts = {
        "expected": failure.expected,
        "observed": failure.observed + rate,
        "at line": failure.line,
        "known": failure.known,
        "replay": failure.replay,
    }
    lines = [*steps, *(f"{name:<8}  {fact}" for name, fact in facts.items() if fact)]
    return paragraph(f"{failure.rule}   {failure.message}", lines)
