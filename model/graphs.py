"""The two lifecycles as graphs, derived from the tables, and the transitions that a given target can be held to."""

from collections.abc import Iterable
from functools import cache
from typing import Literal

lazy import networkx as nx

from .core.choices import Choices
from .core.messages import Hello
from .core.state import JOB_STATES, STATUSES
from .core.transitions import Transition
from .tables import BLOCKING_OPS, OPS, STAGES, TRANSITIONS

Lifecycle = Literal["worker", "job"]


def edges(which: Lifecycle, transitions: Iterable[Transition] = TRANSITIONS) -> list[Transition]:
    """The transitions that move a worker or a job from one state to another."""
    return [
        transition for transition in transitions if transition.graph == which and transition.source != transition.target
    ]


def lifecycle(which: Lifecycle, transitions: Iterable[Transition] = TRANSITIONS) -> nx.MultiDiGraph[str]:
    """A lifecycle with an edge for each transition, keyed by its id. Jobs begin at `new`."""
    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(STATUSES if which == "worker" else ("new", *JOB_STATES))
    for transition in edges(which, transitions):
        graph.add_edge(transition.source, transition.target, key=transition.id, row=transition)
    return graph


def job_moves() -> frozenset[tuple[str, str]]:
    """Every move of a job that some transition allows, under any choices."""
    return frozenset((transition.source, transition.target) for transition in edges("job"))


def exists_under(transition: Transition, choices: Choices) -> bool:
    """Whether the choices allow a transition, or, where they are open, might."""
    is_reached = all(set(values) & {*choices.domains[name]} for name, values in transition.reached_under.items())
    return is_reached and choices.allow(transition.choices)


@cache
def blocking_ops(choices: Choices) -> frozenset[str]:
    """The waits, and the ops that these choices allow to block."""
    return BLOCKING_OPS | {each.trigger for each in TRANSITIONS if each.blocks and exists_under(each, choices)}


def left_out(hello: Hello, choices: Choices) -> dict[Transition, str]:
    """The transitions that no check of this target can make sure of, each with the reason."""
    features = hello.features()
    reasons = {each: reason for each in TRANSITIONS if (reason := _own_reason(each, hello, features, choices))}
    # A target that lacks an op may still serve a call that begins with it.
    first_stages = {stages[0] for op, stages in STAGES.items() if op in features and len(stages) == 2}
    served = (
        each for each in TRANSITIONS if each not in reasons or (each.trigger in first_stages and not each.choices)
    )
    usable = [each for each in served if each.trigger != "context ends"]  # A cancelled context allows no way back.
    graph = nx.compose(lifecycle("worker", usable), lifecycle("job", usable))  # pyright: ignore[reportUnknownMemberType]
    starts = ("new", "idle", *["initiated"] * ("start" in features))
    reached = {name for start in starts for name in nx.dfs_preorder_nodes(graph, start)}  # pyright: ignore[reportUnknownMemberType]
    for each in TRANSITIONS:
        if each in reasons:
            continue
        if each.source in (*STATUSES, *JOB_STATES) and each.source not in reached:
            reasons[each] = f"the target cannot reach {each.source}"
        elif each.trigger in OPS and each.source in _LASTS_WITH and _LASTS_WITH[each.source] not in features:
            reasons[each] = f"the target is in {each.source} only in passing"
    return reasons


_LASTS_WITH = {"retry": "a lasting back-off", "pending": "a backlog", "cancelled": "a backlog"}
"""What a target needs for a job to stay in a state until a call finds it there."""


def _own_reason(transition: Transition, hello: Hello, features: frozenset[str], choices: Choices) -> str | None:
    needs = (transition.trigger, *transition.needs) if transition.trigger in OPS else transition.needs
    if lacking := [need for need in dict.fromkeys(needs) if need not in features]:
        return f"the target lacks {' and '.join(filter(None, (', '.join(lacking[:-1]), lacking[-1])))}"
    if not exists_under(transition, choices):
        return "the target makes another choice"
    ops = (transition.trigger, *STAGES.get(transition.trigger, ())[:1])
    if any(transition.source in hello.undefined.get(op, ()) for op in ops):
        return f"the adapter declares that {transition.trigger} is undefined there"
    return "it is taken only in passing" if transition.transient else None
