"""From the model's rows to a drawing: of a profile, of what a check found, or of what a log holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ..conformance.errors import InputError
from ..conformance.report import Report
from ..conformance.wording import target_title
from ..model import (
    CHOICES,
    JOB_STATES,
    PROFILES,
    STATUSES,
    STEPS,
    TRANSITIONS,
    Choices,
    Lifecycle,
    Transition,
    edges,
    exists_under,
    profile,
)
from ..model.delivery import ATTEMPT_TRANSITIONS
from ..model.features.admin import ADMIN
from ..model.features.cancelling import CANCELLING
from .drawing import BEGINNING, Arrow, Box, Drawing, Label, Mark
from .wording import duration
lazy from ..conformance.audit import AuditReport

Detail = Literal["core", "admin", "all"]

_CORE_JOB_TRIGGERS = ("add", "take", "success", "error", "due")
_CORE_NEEDS = {"delay", "max_retry", "retention", "a back-off that ends", "a way to see a completed job"}
_STATES = {"worker": STATUSES, "job": (BEGINNING, *JOB_STATES)}
_FIRST_STATE = {"worker": "idle", "job": BEGINNING}


def model_drawing(which: Lifecycle, profile_name: str | None = None, detail: Detail = "core") -> Drawing:
    """A lifecycle as the spec or a profile has it. Where the profile leaves a choice open, the arrows name it."""
    if profile_name is not None and profile_name not in PROFILES:
        raise InputError(f"there is no profile {profile_name!r}. The profiles are {', '.join(PROFILES)}")
    choices = profile(profile_name or "reference")
    rows = [row for row in edges(which) if exists_under(row, choices) and _is_shown(row, detail)]
    title = f"The life of a {which}" + (f": the {profile_name} profile" if profile_name else "")
    arrows = _arrows(rows, lambda row, alongside: Label((row.trigger,), _guard(row, alongside, choices)))
    return Drawing(which, title, _boxes(which), tuple(arrows))


def attempt_drawing() -> Drawing:
    """The life of an attempt in a crash test. Only the gate's answers are calls."""
    arrows = [
        Arrow(source, target, event not in ("ok", "error"), (Label((event,)),))
        for (source, event), target in ATTEMPT_TRANSITIONS.items()
    ]
    states = dict.fromkeys(state for arrow in arrows for state in (arrow.source, arrow.target))
    in_order = sorted(states, key=lambda state: not any(arrow.source == state for arrow in arrows))
    return Drawing("attempt", "The life of an attempt", tuple(map(Box, in_order)), tuple(arrows))


def report_drawing(which: Lifecycle, report: Report) -> Drawing:
    """Every move under the target's choices, marked with what the check saw. A broken wait or refusal is a loop."""
    marks = {
        **dict.fromkeys(report.coverage.missed, Mark.MISSED),
        **dict.fromkeys(report.coverage.taken, Mark.COVERED),
        **dict.fromkeys(report.coverage.assumed, Mark.ASSUMED),
        **{failure.row: Mark.BROKEN for failure in report.failures},
    }
    choices, states = profile("common", report.choices).likeliest, _STATES[which]
    rows = [row for row in edges(which) if row.id in marks or exists_under(row, choices)]
    rows += (
        row
        for row in TRANSITIONS
        if row.source == row.target and row.source in states and marks.get(row.id) is Mark.BROKEN
    )
    shown = [row for row in rows if row.id in marks and marks[row.id] is not Mark.ASSUMED]
    reached = {state for row in shown for state in (row.source, row.target)}
    key = [Mark.COVERED, Mark.MISSED, Mark.UNSUPPORTED, Mark.BROKEN]
    key += [Mark.ASSUMED] * any(marks.get(row.id) is Mark.ASSUMED for row in rows)

    def label(row: Transition, alongside: Sequence[Transition]) -> Label:
        if row.id not in marks:
            return Label((row.trigger,), mark=Mark.UNSUPPORTED)
        return Label((f"{row.trigger} refused" if row.errors else row.trigger,), row.guard, marks[row.id])

    return Drawing(
        which,
        f"The life of a {which} in {target_title(report)}",
        tuple(replace(box, reached=box.state in reached) for box in _boxes(which)),
        tuple(_arrows(rows, label)),
        key=tuple((mark, mark.name.lower()) for mark in key),
    )


def audit_drawing(report: AuditReport) -> Drawing:
    """The moves that a log holds, with their counts, over the core of the job lifecycle."""
    core = {(arrow.source, arrow.target) for arrow in model_drawing("job").arrows}
    seen = [
        (BEGINNING, state, True, count) for state, count in report.first_states.items() if (BEGINNING, state) in core
    ]
    seen += [(each.source, each.target, each.legal, each.count) for each in report.transitions]
    unseen = [(*move, True, 0) for move in sorted(core - {(source, target) for source, target, _, _ in seen})]
    reached = {*report.first_states, *(each.target for each in report.transitions)}

    def notes(state: str) -> Iterator[str]:
        if state in report.time_in_state:
            yield f"median {duration(report.time_in_state[state].median)}"
        if state in report.first_states and (BEGINNING, state) not in core:
            yield f"{report.first_states[state]:,} first seen here"

    return Drawing(
        "job",
        f"The life of a job in a log of {report.rows:,} rows",
        tuple(replace(box, reached=box.state in reached, notes=tuple(notes(box.state))) for box in _boxes("job")),
        tuple(_counted(*move) for move in seen + unseen),
        key=((Mark.COVERED, "times seen"), (Mark.MISSED, "never seen"), (Mark.BROKEN, "illegal")),
    )


def _counted(source: str, target: str, legal: bool, count: int) -> Arrow:
    """A log does not say what caused a move, so the arrow names the core's causes, or else all that there are."""
    rows = [row for row in edges("job") if (row.source, row.target) == (source, target)]
    rows = [row for row in rows if _is_shown(row, "core")] or rows
    mark = Mark.BROKEN if not legal else Mark.COVERED if count else Mark.MISSED
    causes = tuple(dict.fromkeys(row.trigger for row in rows)) or (
        "by an unlogged state" if legal else f"{source} again" if source == target else "illegal",
    )
    labels = (Label((f"{count:,}",), mark=mark), Label(causes))
    return Arrow(source, target, any(row in STEPS for row in rows), labels)


def _is_shown(row: Transition, detail: Detail) -> bool:
    is_core = (
        row.trigger in _CORE_JOB_TRIGGERS and _CORE_NEEDS.issuperset(row.needs) if row.graph == "job" else not row.needs
    )
    return is_core or detail == "all" or (detail == "admin" and row in (*CANCELLING.calls, *ADMIN.calls))


def _boxes(which: Lifecycle) -> tuple[Box, ...]:
    """A state is optional if it takes some option, such as a delay, to get there."""
    usual = {_FIRST_STATE[which]}
    plain = [row for row in edges(which) if not row.needs and exists_under(row, profile("reference"))]
    for _ in _STATES[which]:
        usual |= {row.target for row in plain if row.source in usual}
    return tuple(Box(state, optional=state not in usual) for state in _STATES[which])


def _arrows(
    rows: Iterable[Transition], label_of: Callable[[Transition, Sequence[Transition]], Label]
) -> Iterator[Arrow]:
    """One arrow for all the calls between two states, and one for all the unprompted moves."""
    parallel = defaultdict[tuple[str, str, bool], list[Transition]](list)
    for row in rows:
        parallel[row.source, row.target, row in STEPS].append(row)
    for (source, target, unprompted), alongside in parallel.items():
        alike = defaultdict[tuple[str, Mark | None], dict[str, None]](dict)
        for label in (label_of(row, alongside) for row in alongside):
            alike[label.guard, label.mark] |= dict.fromkeys(label.triggers)
        labels = (Label(tuple(triggers), guard, mark) for (guard, mark), triggers in alike.items())
        yield Arrow(source, target, unprompted, tuple(sorted(labels, key=lambda each: each.mark is Mark.UNSUPPORTED)))


def _guard(row: Transition, alongside: Sequence[Transition], choices: Choices) -> str:
    """A row's guard, and the open choices that it depends on. One that leads here whatever its value is left out."""

    def values(name: str) -> list[str]:
        leading_here = {other.choices.get(name) for other in alongside if other.trigger == row.trigger}
        return [value for value in CHOICES[name].values if value in leading_here]

    deciding = (name for name in row.choices if not set(choices.domains[name]) <= set(values(name)))
    return ", ".join(filter(None, (row.guard, *(f"{name} = {' or '.join(values(name))}" for name in deciding))))
