"""The generic explorer, on systems that have nothing to do with queues."""

import itertools
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from queuespec.model.explorer import Always, AlwaysOnStep, AlwaysPossible, Edge, Eventually, Sometimes, search


class Commit(NamedTuple):
    managers: tuple[str, ...]
    coordinator: str = "init"
    prepared: frozenset[int] = frozenset()
    messages: frozenset[int | str] = frozenset()


class TwoPhaseCommit:
    """As Gray and Lamport give it. A hasty coordinator commits with one answer missing."""

    def __init__(self, size, hasty=False):
        self.size, self.quorum = size, size - hasty

    def initial(self):
        return [Commit(("working",) * self.size)]

    def key(self, state):
        return state

    def edges(self, state):
        def becomes(index, what):
            return state._replace(managers=(*state.managers[:index], what, *state.managers[index + 1 :]))

        if state.coordinator == "init":
            for decision in ("aborted", "committed") if len(state.prepared) >= self.quorum else ("aborted",):
                yield Edge(decision, state._replace(coordinator=decision, messages=state.messages | {decision}))
        for index, manager in enumerate(state.managers):
            if state.coordinator == "init" and index in state.messages:
                yield Edge("hears", state._replace(prepared=state.prepared | {index}))
            if manager == "working":
                yield Edge("prepares", becomes(index, "prepared")._replace(messages=state.messages | {index}))
                yield Edge("gives up", becomes(index, "aborted"))
            for decision in state.messages & {"aborted", "committed"}:
                yield Edge("obeys", becomes(index, decision))


CONSISTENT = Always("consistent", lambda state: not {"aborted", "committed"} <= set(state.managers))
COMMITS = Sometimes("commits", lambda state: set(state.managers) == {"committed"})


class Drawn:
    """A system from a list of (source, target, fair, finite), which begins at 0."""

    def __init__(self, *arcs):
        self.arcs = arcs

    def initial(self):
        return [0]

    def key(self, state):
        return state

    def edges(self, state):
        return [Edge(arc, *arc[1:]) for arc in self.arcs if arc[0] == state]


def path(trace):
    return [edge.state for edge in trace.edges]


@pytest.mark.parametrize(("managers", "states"), [(3, 288), (5, 8832)])
def test_two_phase_commit_has_its_published_states(managers, states):
    found = search(TwoPhaseCommit(managers), [CONSISTENT, COMMITS], max_states=states)
    assert (found.states, found.verdicts) == (states, {"consistent": "pass", "commits": "pass"})


def test_a_hasty_commit_gets_the_shortest_trace():
    trace = search(TwoPhaseCommit(2, hasty=True), [CONSISTENT], 1000).traces["consistent"]
    assert sorted(edge.action for edge in trace.edges) == ["committed", "gives up", "hears", "obeys", "prepares"]


def test_past_the_state_limit_nothing_is_proved():
    found = search(TwoPhaseCommit(3), [CONSISTENT, Sometimes("never", lambda state: False)], max_states=287)
    assert set(found.verdicts.values()) == {"inconclusive"}


def test_a_sometimes_that_never_holds_fails():
    assert search(Drawn((0, 1)), [Sometimes("two", lambda state: state == 2)], 9).verdicts == {"two": "fail"}


def test_a_wrong_step_into_a_known_state_is_found():
    rises = AlwaysOnStep("rises", lambda before, action, after: after > before)
    assert path(search(Drawn((0, 1), (1, 2), (2, 1)), [rises], 9).traces["rises"]) == [1, 2, 1]


def test_a_trap_is_a_deadlock_though_it_has_edges():
    ends = AlwaysPossible("ends", lambda state: state == 9)
    assert path(search(Drawn((0, 9), (0, 1), (1, 2), (2, 1)), [ends], 9).traces["ends"]) == [1]


ENDS = Eventually("ends", lambda state: ["the end"] * (state != 9))
SPINNING = ((0, 1, "a"), (1, 2, "a"), (2, 1, "a"))


@pytest.mark.parametrize(
    ("arcs", "lasso"),
    [
        ([(0, 9, "a")], None),
        ([(0, 1, "a"), (1, 9)], ([1], 1)),
        ([*SPINNING, (1, 9, "b"), (2, 9, "b")], None),
        ([*SPINNING, (1, 9, "b")], ([1, 2, 1], 1)),
        ([(0, 1, "a"), (1, 0, None, True), (1, 9, "a")], None),
        ([(0, 1, "a"), (1, 0), (1, 9, "a")], ([1, 0], 0)),
    ],
)
def test_a_lasso_is_found_just_where_fairness_allows_one(arcs, lasso):
    trace = search(Drawn(*arcs), [ENDS], 9).traces.get("ends")
    assert (trace and (path(trace), trace.loop)) == lasso


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, 2, 9]), st.sampled_from("ab")), max_size=8))
def test_liveness_agrees_with_trying_every_short_walk(arcs):
    def is_fair(start, loop):
        always_able = set.intersection(*({a[2] for a in arcs if a[0] == s} for s in {start, *(a[1] for a in loop)}))
        return always_able <= {arc[2] for arc in loop}

    def walks(start):
        layer = [()]
        for _ in range(7):
            yield from ((walk[-1][1] if walk else start, walk) for walk in layer)
            ends = ((walk, walk[-1][1] if walk else start) for walk in layer)
            layer = [(*walk, arc) for walk, end in ends for arc in set(arcs) if arc[0] == end and arc[1] != 9]

    reached = {end for end, _ in walks(0)}
    expected = any(end == start and is_fair(start, walk) for start in reached for end, walk in walks(start))
    trace = search(Drawn(*arcs), [ENDS], 9).traces.get("ends")
    assert (trace is not None) == expected
    if trace:
        states = [0, *path(trace)]
        assert states[trace.loop] == states[-1]
        assert is_fair(states[-1], [edge.action for edge in itertools.islice(trace.edges, trace.loop, None)])
