"""The two lifecycles as graphs, derived from the tables, and the rows that a given target can be held to."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from .choices import Choices
from .messages import Hello
from .rows import Row
from .state import JOB_STATES, STATUSES
from .tables import OPS, ROWS
from .waits import STAGES

if TYPE_CHECKING:
    import networkx as nx

Lifecycle = Literal["worker", "job"]


def edges(which: Lifecycle, rows: Iterable[Row] = ROWS) -> list[Row]:
    """The rows that move a worker or a job from one state to another."""
    return [row for row in rows if row.graph == which and row.source != row.target]


def lifecycle(which: Lifecycle, rows: Iterable[Row] = ROWS) -> "nx.MultiDiGraph[str]":
    """A lifecycle with an edge for each row, keyed by the row's id and carrying it as `row`. Jobs begin at `new`."""
    import networkx as nx

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from(STATUSES if which == "worker" else ("new", *JOB_STATES))
    for row in edges(which, rows):
        graph.add_edge(row.source, row.target, key=row.id, row=row)
    return graph


def job_moves() -> frozenset[tuple[str, str]]:
    """Every move of a job that some row allows, under any choices."""
    return frozenset((row.source, row.target) for row in edges("job"))


def exists_under(row: Row, choices: Choices) -> bool:
    """Whether the choices allow a row, or, where they are open, might."""
    return all(value in choices.domains[name] for name, value in row.choices.items())


def left_out(hello: Hello, choices: Choices) -> dict[Row, str]:
    """The rows that no check of this target can make sure of, each with the reason. It must cover all the others."""
    import networkx as nx

    features = hello.features()
    reasons = {row: reason for row in ROWS if (reason := _own_reason(row, features, choices))}
    first_stages = {stages[0] for op, stages in STAGES.items() if op in features and len(stages) == 2}
    served = (row for row in ROWS if row not in reasons or (row.trigger in first_stages and not row.choices))
    usable = [row for row in served if row.trigger != "context ends"]  # A cancelled context allows no way back.
    graph = nx.compose(lifecycle("worker", usable), lifecycle("job", usable))  # pyright: ignore[reportUnknownMemberType]
    starts = ("new", "idle", *["initiated"] * ("start" in features))
    reached = {name for start in starts for name in nx.dfs_preorder_nodes(graph, start)}  # pyright: ignore[reportUnknownMemberType]
    for row in ROWS:
        if row in reasons:
            continue
        if row.source in (*STATUSES, *JOB_STATES) and row.source not in reached:
            reasons[row] = f"the target cannot reach {row.source}"
        elif row.source == "retry" and row.trigger in OPS and "a lasting back-off" not in features:
            reasons[row] = "the target is in retry only in passing"
    return reasons


def _own_reason(row: Row, features: frozenset[str], choices: Choices) -> str | None:
    needs = (row.trigger, *row.needs) if row.trigger in OPS else row.needs
    if lacking := [need for need in needs if need not in features]:
        return f"the target lacks {' and '.join(lacking)}"
    if not exists_under(row, choices):
        return "the target makes another choice"
    return "it is taken only in passing" if row.passing else None
