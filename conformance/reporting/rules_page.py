"""The rulebook as text, and as the Markdown of docs/rules.md."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ...model import CALLS, JOB_STATES, PROFILES, STAGES, STATUSES, STEPS, TRANSITIONS, WAITS, Transition
from .rulebook import ListedRule, Rulebook
from .tables import escaped, markdown_table

_PREFACE = """\
# The rules

`queuespec rules --markdown` writes this page from the model's own tables. A rule applies to a queue only if its adapter
serves the [operations](protocol.md) that the rule is about. In the tables of transitions, a state is a move to that
state, `ok` keeps the state, `!x` is the error x, and brackets hold a condition or the value of a [choice](#choices).
Of the lines in a cell, one with a condition comes before one without."""

_ABOUT_CHOICES = """\
Sound queues differ here, so no value is wrong, but a queue must keep to one. The first is the specification's own. The
checker learns a choice from what the queue does, unless the adapter's `choices` or its `profile` fix it. A value that
could hide a bug is never learnt: it holds only if it is declared."""

_ABOUT_PROFILES = "A profile fixes the choices shown, and leaves the rest open. `common`, the default, fixes none."

_ABOUT_WAITS = """\
A wait may return at any moment when its condition holds. It must return once the condition holds and nothing is left to
happen. `quiet` means that no job is running, and `drained` that none is running or pending."""


def rules_text(book: Rulebook) -> str:
    width = max(map(len, (*(rule.id for rule in book.rules), *(choice.name for choice in book.choices))))
    parts = [
        "\n".join([feature, *(f"  {rule.id:{width}}  {rule.text}" for rule in rules)])
        for feature, rules in _by_feature(book)
    ]
    choices = [
        f"  {c.name:{width}}  {c.question}  {' | '.join(c.values)}"
        + f"  (only if declared: {', '.join(c.declared_only)})" * bool(c.declared_only)
        for c in book.choices
    ]
    return "\n\n".join(parts + ["\n".join(["Choices", *choices])] * bool(choices))


def rules_markdown(book: Rulebook) -> str:
    """With the tables of transitions that carry the book's rules."""
    return "\n\n".join(_markdown_parts(book))


def _markdown_parts(book: Rulebook) -> Iterator[str]:
    yield _PREFACE
    for feature, rules in _by_feature(book):
        yield f"## {feature}"
        lines = [(f"`{rule.id}`", escaped(rule.text), rule.source) for rule in rules]
        yield markdown_table(("rule", "says", "source"), lines)
    listed = {transition for rule in book.rules for transition in rule.transitions}
    yield from _transitions([transition for transition in TRANSITIONS if transition.id in listed])
    if book.choices:
        yield from _choices(book)


def _by_feature(book: Rulebook) -> Iterator[tuple[str, Iterator[ListedRule]]]:
    return groupby(book.rules, lambda rule: rule.concern)


def _transitions(transitions: Sequence[Transition]) -> Iterator[str]:
    waits = [transition for transition in transitions if transition in WAITS and transition.trigger not in STAGES]
    worker_calls, job_calls = (
        [r for r in transitions if r in CALLS and r.graph == graph] for graph in ("worker", "job")
    )
    steps = [transition for transition in transitions if transition in STEPS and transition.graph]
    if worker_calls:
        yield from ("## Calls on a worker, by its status", _grid(worker_calls, STATUSES))
    if waits:
        yield from ("## When a wait returns", _ABOUT_WAITS)
        for states in (STATUSES, JOB_STATES):
            if in_these := [transition for transition in waits if transition.source in states]:
                yield _grid(in_these, states)
    if job_calls:
        yield from ("## Calls on a job, by its state", _grid(job_calls, ("new", *JOB_STATES)))
    if steps:
        yield "## Moves that happen unprompted"
        lines = [
            (str(transition.graph), transition.trigger, transition.source, _cell(transition), f"`{transition.rule.id}`")
            for transition in steps
        ]
        yield markdown_table(("of a", "when", "from", "to", "rule"), lines)


def _grid(transitions: Sequence[Transition], states: Iterable[str]) -> str:
    columns = list(states)
    lines = [
        [
            f"`{op}`",
            *("<br>".join(_cell(r) for r in transitions if (r.trigger, r.source) == (op, each)) for each in columns),
        ]
        for op in sorted({transition.trigger for transition in transitions})
    ]
    return markdown_table(["", *columns], lines)


def _cell(transition: Transition) -> str:
    if transition in WAITS:
        return transition.guard
    effect = (
        f"`!{transition.errors[0]}`"
        if transition.errors
        else "ok"
        if transition.target == transition.source
        else transition.target
    )
    conditions = ", ".join(filter(None, (transition.guard, *map("=".join, transition.choices.items()))))
    return f"{effect} [{conditions}]" if conditions else effect


def _in_code(values: Iterable[str]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def _choices(book: Rulebook) -> Iterator[str]:
    yield from ("## Choices", _ABOUT_CHOICES)
    lines = [(f"`{c.name}`", c.question, _in_code(c.values), _in_code(c.declared_only)) for c in book.choices]
    yield markdown_table(("choice", "question", "values", "only if declared"), lines)
    yield from ("## Profiles", _ABOUT_PROFILES)
    profiles = [name for name, fixed in PROFILES.items() if fixed]
    fixed = [[f"`{c.name}`", *(c.profiles.get(profile, "") for profile in profiles)] for c in book.choices]
    yield markdown_table(["choice", *profiles], fixed)
