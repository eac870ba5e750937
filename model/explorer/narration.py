"""A trace in words: for each step, what happened and what it left."""

from msgspec import to_builtins

from ..core.state import nodes
from .search import Trace
from .snapshot import Action, Snapshot


def narrate(trace: Trace[Snapshot, Action]) -> list[str]:
    events = [_event(edge.action) for edge in trace.edges]
    width = max(map(len, events), default=0)
    return [f"{event:{width}}  | {_outcome(edge.state)}" for event, edge in zip(events, trace.edges, strict=True)]


def _event(action: Action) -> str:
    transitions = "; ".join(f"{transition.id} {job}".strip() for transition, job in action.taken)
    if action.call is None:
        return f"({transitions})"
    fields: dict[str, object] = to_builtins(action.call)
    words = [str(value) if key in ("op", "job") else f"{key}={value}" for key, value in fields.items() if key != "id"]
    if action.kind == "return":
        words.append("returns")
    elif action.kind == "call" and action.taken[0][0].graph:
        words.append(f"({action.taken[0][0].id})")
    return " ".join(words)


def _outcome(snapshot: Snapshot) -> str:
    statuses = [f"{node.worker.status}, limit {node.worker.limit}" for node in nodes(snapshot.state)]
    jobs = [f"{name} {job.state}" for name, job in sorted(snapshot.jobs.items())]
    calls = [f"{each.call.op} {'may go on' if each.held else 'open'}" for each in snapshot.state.calls]
    return "; ".join((*statuses, *jobs, *calls))
