"""Words that the terminal, JUnit files, pytest and the HTML pages share."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

lazy from .report import Coverage, Failure, FailureStep, MissedTransition, Report

_FACT_INDENT = " " * 12
_MISSED_NAMED = 5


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


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name of which this is most likely a misspelling, whatever its letter case and separators."""

    def bare(text: str) -> str:
        return "".join(filter(str.isalnum, text[:80])).lower()

    names = {bare(each): each for each in known}
    return next((names[close] for close in get_close_matches(bare(name), names, 1, 0.7)), None)


def listed(words: Iterable[str], joiner: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def paragraph(headline: str, lines: Iterable[str]) -> str:
    return plain(
        headline.replace("\n", " ") + "".join("\n  " + line.replace("\n", "\n" + _FACT_INDENT) for line in lines)
    )


def failure_text(failure: Failure) -> str:
    """The rule, the steps, what was expected, what happened, and how to see it again."""
    rate = f"   ({failure.reproduced} of {failure.replays} replays)" if failure.replays else ""
    facts = {
        "expected": failure.expected,
        "observed": failure.observed + rate,
        "rare": rarity(failure),
        "at line": failure.line,
        "known": failure.known,
        "replay": failure.replay,
    }
    return paragraph(f"{failure.rule}   {failure.message}", [*_step_lines(failure.steps), *_fact_lines(facts)])


def rarity(failure: Failure) -> str:
    """What it means that a failure did not show in every replay. Empty if it did."""
    if failure.reproduced == failure.replays:
        return ""
    if failure.reproduced:
        return "the same calls do not always break the rule, so the fault probably depends on timing"
    proof = f"queuespec verify {shlex.quote(failure.file)}" if failure.file else "queuespec verify"
    return (
        f"this happened once, and not when the same calls were made {counted(failure.replays, 'more time')}. "
        "Look for a rare race, or for state that outlives a reset. "
        f"The recorded history still breaks the rule, as `{proof}` shows"
    )


def missed_texts(missed: Iterable[MissedTransition]) -> list[str]:
    """One paragraph for each cause, with the calls of the first transition that it kept from being covered."""
    groups: dict[tuple[str, str], list[MissedTransition]] = {}
    for each in missed:
        groups.setdefault((each.cause, each.advice), []).append(each)
    texts: list[str] = []
    for first, *others in groups.values():
        named = [each.row for each in others[:_MISSED_NAMED]]
        also = "\n".join(named + [f"and {len(others) - len(named)} more"] * (len(others) > len(named)))
        facts = {"cause": first.cause, "to do": first.advice, "likewise": also}
        texts.append(paragraph(f"{first.row}   of {first.rule}", [*_step_lines(first.steps), *_fact_lines(facts)]))
    return texts


def target_title(report: Report) -> str:
    is_named = not report.release or report.target.endswith(f"@{report.release}")
    return report.target if is_named else f"{report.target}@{report.release}"


def rules_that_apply(report: Report) -> str:
    count = sum(verdict != "not_applicable" for verdict in report.rules.values())
    return f"{count} of {len(report.rules)} rules apply"


def known_rules(report: Report) -> set[str]:
    """The rules that only known failures break."""
    return {each.rule for each in report.failures} - {each.rule for each in report.failures if not each.known}


def rule_outcomes(report: Report) -> dict[str, str]:
    """Each rule's verdict, or `known` where only known failures break it."""
    return {**report.rules, **dict.fromkeys(known_rules(report), "known")}


def rules_by_reason(report: Report) -> dict[str, list[str]]:
    """The rules that do not apply."""
    groups: dict[str, list[str]] = {}
    for rule, verdict in report.rules.items():
        if verdict == "not_applicable":
            groups.setdefault(report.not_applicable.get(rule, "this report gives no reason"), []).append(rule)
    return groups


def additions_text(report: Report) -> str:
    return ", then ".join(f"{listed(each.serve)} (+{counted(len(each.rules), 'rule')})" for each in report.additions)


def combinations_text(report: Report) -> str:
    pairs = report.combinations
    return f"{pairs.covered:,} of {pairs.total:,} pairs, and {pairs.triples:,} triples" if pairs else ""


def coverage_text(coverage: Coverage) -> str:
    guesses = listed(dict.fromkeys(guess for each in coverage.assumed.values() for guess in each.split(", ")))
    assumed = f", {len(coverage.assumed)} of them assuming {guesses}" if guesses else ""
    return f"{coverage.covered} of {coverage.total} {coverage.unit}{assumed}"


def _step_lines(steps: Sequence[FailureStep]) -> list[str]:
    width = min(40, max([27, *(len(step.call) + 2 for step in steps)]))
    digits = len(str(len(steps)))
    return [f"{at:>{digits}}  {step.call:<{width}} {step.outcome}".rstrip() for at, step in enumerate(steps, 1)]


def _fact_lines(facts: Mapping[str, object]) -> list[str]:
    return [f"{name:<8}  {fact}" for name, fact in facts.items() if fact]
