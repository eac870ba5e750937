"""What the lifecycle diagrams say, in every format."""

import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pygraphviz
import pytest

from queuespec.conformance.audit import audit
from queuespec.diagrams import audit_drawing, model_drawing, render, report_drawing
from queuespec.diagrams.committed import FOLDER, PICTURES
from queuespec.diagrams.drawing import Mark
from queuespec.model import OPS, edges, exists_under, profile

SVG = "{http://www.w3.org/2000/svg}"

OVERLAPS = """() => {
  const box = (element) => element.getBoundingClientRect();
  const within = (x, y, b) => x > b.left + 2 && x < b.right - 2 && y > b.top + 2 && y < b.bottom - 2;
  const nodes = [...document.querySelectorAll(".node")], found = [];
  for (const [index, one] of nodes.entries())
    for (const other of nodes.slice(index + 1)) {
      const [a, b] = [box(one), box(other)];
      if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) found.push(one.textContent);
    }
  const texts = [...document.querySelectorAll("text")].map((text) => [text.textContent, box(text)]);
  for (const path of document.querySelectorAll(".edge path"))
    for (let along = 0; along < path.getTotalLength(); along += 6) {
      const { x, y } = path.getPointAtLength(along).matrixTransform(path.getScreenCTM());
      found.push(...texts.filter(([, b]) => within(x, y, b)).map(([words]) => words));
    }
  return found;
}"""


def moves(drawing):
    return {(arrow.source, arrow.target) for arrow in drawing.arrows}


def labels(drawing, source, target):
    arrows = [arrow for arrow in drawing.arrows if (arrow.source, arrow.target) == (source, target)]
    return {(label.triggers, label.guard, label.mark) for arrow in arrows for label in arrow.labels}


def meaning(svg):
    """Each state and each arrow's label, with its words and dashes, and nothing that a font or a layout decides."""
    said = Counter()
    for group in ElementTree.fromstring(svg).iter(f"{SVG}g"):
        if group.get("class") in ("node", "edge"):
            words = "".join("".join(group.itertext()).split())
            said[group.get("class"), words, any(part.get("stroke-dasharray") for part in group)] += 1
    return said


@pytest.fixture
def audited(tmp_path):
    log = tmp_path / "log.csv"
    rows = "1,a,pending 2,a,active 3,a,completed 4,a,active 1,b,pending 3,b,active 4,b,active 1,c,retry 2,c,deleted"
    log.write_text("\n".join(["time,job,state", *rows.split()]))
    return audit(log)


@pytest.mark.parametrize("name", ["worker.svg", "job.svg"])
def test_a_committed_lifecycle_matches_the_model(name):
    committed = meaning((FOLDER / name).read_bytes())
    assert committed == meaning(PICTURES[name]()), "run python -m queuespec.diagrams.committed"


def test_a_committed_lifecycle_would_not_match_with_one_arrow_changed():
    drawing = model_drawing("job")
    first, *rest = drawing.arrows
    for changed in (
        replace(first, target="active"),
        replace(first, unprompted=True),
        replace(first, labels=rest[0].labels),
    ):
        assert meaning(render(replace(drawing, arrows=(changed, *rest)))) != meaning(render(drawing))


def test_the_default_job_diagram_is_the_core():
    core = "new>scheduled new>pending scheduled>pending pending>active retry>pending completed>deleted"
    core += " active>completed active>deleted active>retry active>archived"
    assert sorted(f"{arrow.source}>{arrow.target}" for arrow in model_drawing("job").arrows) == sorted(core.split())


def test_an_option_adds_the_administrative_moves():
    drawing = model_drawing("job", detail="admin")
    assert labels(drawing, "archived", "pending") == {(("run_now",), "", None)}
    assert labels(drawing, "retry", "deleted") == {(("cancel", "purge", "delete"), "", None)}


@pytest.mark.parametrize("which", ["worker", "job"])
def test_every_row_of_the_model_is_drawn_with_its_trigger_its_guard_and_its_kind_of_line(which):
    arrows = model_drawing(which, "common", "all").arrows
    for row in (row for row in edges(which) if exists_under(row, profile("common"))):
        [arrow] = [
            a for a in arrows if (a.source, a.target, a.unprompted) == (row.source, row.target, row.trigger not in OPS)
        ]
        assert any(row.trigger in label.triggers and row.guard in label.guard for label in arrow.labels), row


def test_a_profile_draws_its_own_choices_and_names_the_open_ones():
    assert ("pausing", "running") not in moves(model_drawing("worker", "varmq"))
    assert labels(model_drawing("worker", "asynq"), "pausing", "running") == {(("resume",), "", None)}
    [(_, guard, _)] = labels(model_drawing("worker", "common"), "pausing", "running")
    assert guard == "resume_while_pausing = accepted"


def test_the_states_that_take_an_option_are_marked():
    optional = {box.state for which in ("worker", "job") for box in model_drawing(which).boxes if box.optional}
    assert optional == {"initiated", "scheduled", "retry", "completed"}


def test_a_report_marks_each_move_with_what_the_check_saw(report):
    drawing = report_drawing("job", report)
    assert (("add",), "", Mark.COVERED) in labels(drawing, "new", "pending")
    assert (("success",), "no retention", Mark.MISSED) in labels(drawing, "active", "deleted")
    assert labels(drawing, "archived", "pending") == {(("run_now",), "", Mark.UNSUPPORTED)}
    assert [(a.source, a.target) for a in drawing.arrows if a.mark is Mark.BROKEN] == [("scheduled", "deleted")]


def test_the_marks_differ_by_more_than_colour(report):
    drawing = report_drawing("job", report)
    graph = pygraphviz.AGraph(render(drawing, "dot").decode())
    looks = {(edge.attr["arrowhead"], edge.attr["penwidth"]) for edge in graph.edges()}
    assert len({head for head, _ in looks}) == len({weight for _, weight in looks}) == 4
    words = " ".join(words for _, words, _ in meaning(render(drawing)))
    assert all(label in words for label in ("✓add", "○success", "⊘run_now", "✗cancel"))


def test_a_report_draws_the_choices_that_its_target_makes(report):
    report.choices = {"exhausted": "dropped"}
    assert ("active", "archived") not in moves(report_drawing("job", report))


def test_a_broken_wait_is_written_in_its_status(report):
    report.failures[0].row = "wait: idle [drained]"
    assert ("node", "idleidle✗wait[drained]", False) in meaning(render(report_drawing("worker", report)))


def test_an_audited_log_is_drawn_with_its_counts(audited):
    drawing = audit_drawing(audited)
    counts = {(arrow.source, arrow.target): (arrow.labels[0].triggers[0], arrow.mark) for arrow in drawing.arrows}
    assert counts["new", "pending"] == counts["pending", "active"] == ("2", Mark.COVERED)
    assert counts["retry", "deleted"] == ("1", Mark.COVERED)
    assert counts["completed", "active"] == counts["active", "active"] == ("1", Mark.BROKEN)
    assert counts["active", "archived"] == ("0", Mark.MISSED)
    assert any(box.state == "retry" and "1 first seen here" in box.notes for box in drawing.boxes)


def test_dot_and_mermaid_have_the_same_arrows_as_the_drawing():
    drawing = model_drawing("job", detail="all")
    expected = sorted((arrow.source, arrow.target, arrow.unprompted) for arrow in drawing.arrows)
    graph = pygraphviz.AGraph(render(drawing, "dot").decode())
    assert sorted((*edge, edge.attr["style"] == "dashed") for edge in graph.edges()) == expected
    links = re.findall(r'(\w+) (-->|-\.->)\|"[^"]+"\| (\w+)', render(drawing, "mmd").decode())
    assert sorted((source, target, line == "-.->") for source, line, target in links) == expected


def test_a_name_stays_text_in_svg_dot_and_mermaid(report, awkward):
    report.target = awkward
    drawing = report_drawing("worker", report)
    from_dot = pygraphviz.AGraph(render(drawing, "dot").decode()).draw(format="svg", prog="dot")
    for svg in (render(drawing), from_dot):
        assert drawing.title in [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]
    [title] = re.findall(r'key\["([^"<>`%]*)<br/>', render(drawing, "mmd").decode())
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), title) == drawing.title


def test_a_control_character_in_a_name_is_spelt_out(report):
    report.target = "a\x00\x1b\ud800\nb"
    assert r"a\x00\x1b\ud800\nb" in "".join(ElementTree.fromstring(render(report_drawing("job", report))).itertext())


def test_no_label_overlaps_another_or_is_crossed_by_an_arrow(visit, report, audited):
    options = [("reference", "core"), ("common", "core"), ("reference", "admin"), ("common", "all")]
    drawings = [model_drawing(which, *option) for which in ("worker", "job") for option in options]
    drawings += [report_drawing("worker", report), report_drawing("job", report), audit_drawing(audited)]
    for drawing in dict.fromkeys(drawings):
        assert visit(render(drawing).decode(), "svg").evaluate(OVERLAPS) == [], drawing.title
