"""Why a check did not cover a transition, and what its user can do about it."""

import msgspec

from ...model import OPS, Hello, Transition
from ..failures.witnesses import standalone
from ..oracle.explain import tell
from ..protocol.programs import Program, calls_in, sets_real_timer
from ..report import FailureStep, Line, MissedTransition
from ..runner.driver import Driver
from ..wording import listed

_REPORT_IT = "this is a limit of queuespec, so please report it"


def explain_miss(
    transition: Transition, hello: Hello, route: Program | None, attempt: Driver | None, untried: tuple[str, str] | None
) -> MissedTransition:
    """`route` is the planned way to it, and `attempt` the last run of one. `untried` says why none may have run."""
    if attempt:
        steps = tell(standalone(attempt.link.opening, attempt.instance.lines, attempt.options.choices))[0]
        cause, advice = _outcome(transition, hello, attempt)
    else:
        planned: list[Line] = msgspec.to_builtins(list(calls_in(route or ())))
        steps = [FailureStep(step.call, "") for step in tell(planned)[0]]
        no_route = "no planned test leads to it with this target's ops and choices"
        cause, advice = untried or (no_route, _or_leave_out(_REPORT_IT, transition, hello))
    return MissedTransition(row=transition.id, rule=transition.rule.id, steps=steps, cause=cause, advice=advice)


def _outcome(transition: Transition, hello: Hello, attempt: Driver) -> tuple[str, str]:
    if attempt.violation:
        rule = attempt.violation.rule.id
        return f"these calls broke {rule} first", f"fix that failure. If {rule} is not reported, run the check again"
    if attempt.overflowed or attempt.cut_short:
        cause = "too many states of the model could explain the queue's answers"
        return cause, _or_leave_out(_more_evidence(hello, attempt), transition, hello)
    taken = attempt.instance.oracle.likeliest().state_set.certainly_took()
    instead = [each.id for each in taken if each.trigger == transition.trigger and each is not transition]
    cause = "the queue broke no rule, but its answers do not prove that it took this transition"
    if instead:
        cause += f". They show {listed(instead[-3:])}"
    if seen := ", ".join(f"{field} {value}" for field, value in _last_observation(attempt).items()):
        cause += f". In the end observe gave {seen}"
    return cause, _or_leave_out(_more_evidence(hello, attempt), transition, hello)


def _last_observation(attempt: Driver) -> Line:
    lines = attempt.instance.lines
    asked = {line["id"] for line in lines if line.get("op") == "observe"}
    answer = next((line for line in reversed(lines) if "op" not in line and line.get("id") in asked), Line())
    return {field: answer[field] for field in ("status", "pending", "processing") if field in answer}


def _more_evidence(hello: Hello, attempt: Driver) -> str:
    unread = [field for field in ("status", "jobs") if field not in attempt.instance.oracle.fields_read]
    uses_timers = sets_real_timer(attempt.program, hello)
    remedies = [
        *["serve settle, so that the checker knows when the queue is at rest"] * ("settle" not in hello.ops),
        *["serve advance, so that no timer depends on this machine's speed"] * uses_timers,
        *[f"return {listed(unread)} from observe"] * bool(unread),
    ]
    return "; or ".join(remedies) or _REPORT_IT


def _or_leave_out(advice: str, transition: Transition, hello: Hello) -> str:
    declared = {*OPS, *hello.add_fields, *hello.reset_fields} - {"add", "finish", "advance"}
    optional = [need for need in (transition.trigger, *transition.needs) if need in declared]
    return f"{advice}. To leave it untested, take {optional[0]} out of the adapter" if optional else advice
