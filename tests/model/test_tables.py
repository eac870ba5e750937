import networkx as nx
import pytest

from queuespec.model import (
    CALLS,
    CHOICES,
    JOB_STATES,
    OPS,
    PROFILES,
    RULES,
    STATUSES,
    TRANSITIONS,
    Hello,
    exists_under,
    left_out,
    lifecycle,
    profile,
)


def test_every_row_has_an_id_of_its_own():
    assert len({row.id for row in TRANSITIONS}) == len(TRANSITIONS)


def test_every_row_carries_a_listed_rule_and_only_listed_choices():
    for row in TRANSITIONS:
        assert RULES[row.rule.id] is row.rule
        assert all(value in CHOICES[name].values for name, value in row.choices.items())


@pytest.mark.parametrize("name", PROFILES)
def test_every_call_has_one_unguarded_row_wherever_it_can_be_made(name):
    choices = profile(name).likeliest
    cells = [(op, status) for op in ("start", "pause", "resume", "stop", "tune") for status in STATUSES]
    cells += [(op, state) for op in ("cancel", "run_now", "archive", "delete") for state in JOB_STATES]
    plain = [(row.trigger, row.source) for row in CALLS if not row.when and exists_under(row, choices)]
    assert [cell for cell in cells if plain.count(cell) != 1] == []


def test_a_worker_can_get_from_any_status_to_any_but_initiated():
    graph = lifecycle("worker")
    assert nx.is_strongly_connected(graph.subgraph(set(STATUSES) - {"initiated"}))
    assert graph.in_degree("initiated") == 0


def test_every_job_state_is_reachable_and_only_deleted_is_a_dead_end():
    graph = lifecycle("job")
    assert nx.descendants(graph, "new") == set(JOB_STATES)
    assert [state for state in graph if graph.out_degree(state) == 0] == ["deleted"]


def test_a_row_is_left_out_with_its_reason():
    hello = Hello("small", ("reset", "add", "finish", "wait", "cancel"), add_fields=("max_retry",))
    reasons = {row.id: reason for row, reason in left_out(hello, profile("reference")).items()}
    assert reasons["pause: idle>paused"] == "the target lacks pause"
    assert reasons["wait: paused [quiet]"] == "the target cannot reach paused"
    assert reasons["cancel: retry>deleted"] == "the target is in retry only in passing"
    assert reasons["error: active>deleted [no retries left, exhausted=dropped]"] == "the target makes another choice"
    assert "wait: idle [drained]" not in reasons


def test_serving_more_never_leaves_more_out():
    ops, before = ["reset"], set(TRANSITIONS)
    for op in sorted(OPS):
        ops.append(op)
        after = set(left_out(Hello("growing", tuple(ops)), profile("reference")))
        assert after <= before
        before = after
