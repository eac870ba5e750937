"""A violation in words: the steps that led to it, what was due, and what came."""

from collections.abc import Sequence

from msgspec.structs import astuple

from ...model import BLOCKING_OPS, Answer
from ...model.core.state import Job, OpenCall, State, running
from ...model.features import dispatch
from ..report import Failure, FailureStep, Line
from .violation import Violation

MOST_STEPS_TOLD = 40
_UNTOLD_OPS = ("hello", "settle", "observe")
_UNTOLD_FIELDS = ("id", "op", "t", "job", "burst", "chained", "value")


def explain(violation: Violation, history: Sequence[Line], afterwards: Answer | None = None) -> Failure:
    """`afterwards` is what the queue said of itself just after the violation, if it was asked."""
    steps, numbers = tell(history)
    expected, observed = _contrast(violation, numbers)
    if afterwards and violation.mismatch.kind in ("no event", "no return"):
        counts = {field: getattr(afterwards, field) for field in ("status", "pending", "processing")}
        if said := ", ".join(f"{field} {value}" for field, value in counts.items() if value is not None):
            observed += f", with {said}"
    if earlier := sum(map(_is_step, history)) - len(steps):
        observed += f"; {earlier} earlier steps are in the history"
    return Failure(
        rule=violation.rule.id,
        message=violation.rule.text,
        expected=expected,
        observed=observed,
        steps=steps,
        history=list(history),
        row=violation.transition.id if violation.transition else None,
    )


def tell(history: Sequence[Line]) -> tuple[list[FailureStep], dict[object, int]]:
    """The last calls that matter, each with what followed it; and for each call's id, its step's number."""
    told = [at for at, line in enumerate(history) if _is_step(line)][-MOST_STEPS_TOLD:]
    steps: list[tuple[Line, list[str]]] = []
    numbers: dict[object, int] = {}
    for line in history[told[0] :] if told else ():
        if _is_step(line):
            steps.append((line, ["blocked"] if line.get("op") in BLOCKING_OPS else []))
            numbers[line.get("id")] = len(steps)
        elif line.get("event") in ("started", "cancelled"):
            steps[-1][1].append(f"{line.get('job')} {'started' if line['event'] == 'started' else 'told to stop'}")
        elif "op" not in line and "event" not in line and "id" in line and line["id"] in numbers:
            number, error = numbers[line["id"]], line.get("error")
            call, notes = steps[number - 1]
            if "blocked" in notes and number < len(steps) and "burst" not in call:
                steps[-1][1].append(f"step {number} returned" + (f" {error}" if error else ""))
            elif "blocked" in notes:
                notes[notes.index("blocked")] = f"error {error}" if error else "returned"
            elif error:
                notes.append(f"error {error}")
    return [FailureStep(_spelt(call), ", ".join(notes)) for call, notes in steps], numbers


def _is_step(line: Line) -> bool:
    return line["event"] == "slept" if "event" in line else "op" in line and line["op"] not in _UNTOLD_OPS


def _spelt(call: Line) -> str:
    if "event" in call:
        return f"sleep {call.get('seconds')} s"
    fields = {name: value for name, value in call.items() if name not in _UNTOLD_FIELDS}
    if fields.get("outcome") == "ok":
        del fields["outcome"]
    if isinstance(queues := fields.get("queues"), list | tuple):
        fields["queues"] = ",".join(":".join(map(str, queue.values())) for queue in queues)  # pyright: ignore
    words = [
        str(call["op"]),
        *([str(call["job"])] if "job" in call else []),
        *(f"{k}={_short(v)}" for k, v in fields.items()),
    ]
    return " ".join(words) + (" (racing)" if "burst" in call else ", and at once" if call.get("chained") else "")


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)


def _contrast(violation: Violation, numbers: dict[object, int]) -> tuple[str, str]:
    kind, node, job, opened, event, read, values, _ = astuple(violation.mismatch)
    name = job.name if job else ""
    if read:
        what = read.key if job else f"{read.field} {read.key}".strip()
        return f"{what} is {' or '.join(map(str, values or ()))}", f"{what} is {read.value}"
    if event == "cancelled":
        told = f"the handler of {name} is told to stop"
        return (told, "it was not told") if kind == "no event" else (told.replace(" is ", " is not "), "it was told")
    if opened is None:
        if kind == "no event":
            return f"{name} starts", f"{name} did not start"
        return f"{name} does not start, since {_why_not(node, job)}", f"{name} started"
    op, number = opened.call.op, numbers.get(opened.call.id)
    call = f"the {op} of step {number}" if number else f"the {op} with id {opened.call.id}"
    error = violation.line.get("error")
    came = f"it gave the error {error}" if error else "it returned"
    match kind:
        case "no return":
            return f"{call} {_due_answer(opened)}", "still blocked"
        case "early":
            return f"{call} stays blocked, since {_summary(node)}", came
        case "result":
            ending = next(each for each in node.store.results if each.name == opened.call.job)
            got = {field: violation.line[field] for field in ("result", "failure") if field in violation.line}
            due = f"the {'result' if ending.outcome == 'ok' else 'failure'} {ending.value}"
            return f"{call} gives {due if ending.value else 'no result'}", f"it gave {got or 'neither'}"
        case _:
            return f"{call} {_due_answer(opened)}", came if error else "it succeeded"


def _due_answer(opened: OpenCall) -> str:
    return f"gives the error {opened.errors[0]}" if opened.errors else "returns"


def _why_not(node: State, job: Job | None) -> str:
    if job and job.state != "pending":
        return f"it is {job.state}"
    ahead = dispatch.startable(node, node.store.pending)
    is_overtaken = job and not job.holder and ahead and job not in ahead and ahead[0].state == "pending"
    return f"{ahead[0].name} goes first" if is_overtaken else _summary(node)


def _summary(node: State) -> str:
    def names(jobs: Sequence[Job]) -> str:
        return ", ".join(job.name for job in jobs[:5]) + ", …" * (len(jobs) > 5) if jobs else "nothing"

    worker, store = node.worker, node.store
    others = "".join(f", {job.name} {job.state}" for job in store.stored[:3])
    jobs = f"{names(running(node))} running, {names(store.pending)} pending{others}"
    return f"the worker is {worker.status} with limit {worker.limit}, {jobs}"
