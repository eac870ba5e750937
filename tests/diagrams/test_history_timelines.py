"""What the timeline of a history shows."""

from xml.etree import ElementTree

import pytest

from queuespec.conformance import InputError, verify
from queuespec.diagrams import histories, history_svg
from queuespec.diagrams.committed import FOLDER, PICTURES
from queuespec.diagrams.timeline_layout import failure_rows, history_rows


def rows_of(lines):
    return history_rows(enumerate(lines, 1), {})


def lanes_of(row):
    return {lane.name: lane for lane in row.lanes}


def test_the_committed_failure_matches_its_history():
    committed = (FOLDER / "failure.svg").read_text("utf-8")
    assert committed == PICTURES["failure.svg"](), "run python -m queuespec.diagrams.committed"
    assert 'class="fault"' in committed


def test_a_job_waits_until_it_starts_and_runs_until_its_finish(hung_wait):
    [row] = rows_of(hung_wait())
    _, add, _, finish = row.ticks
    waiting, running = lanes_of(row)["job a"].bars
    assert (waiting.look, waiting.start, waiting.end) == ("waiting", add.at, running.start)
    assert (running.look, running.end) == ("running", finish.at)


def test_a_wait_is_capped_only_if_it_returns(hung_wait):
    lines = hung_wait()
    [hung] = lanes_of(rows_of(lines)[0])["wait"].bars
    [ended] = lanes_of(rows_of([*lines, {"id": 3}])[0])["wait"].bars
    assert (hung.look, hung.end, hung.cap) == ("blocked", 1, "")
    assert ended.end < 1 and ended.cap == "returned"


def test_a_job_stops_waiting_when_it_is_taken_away_and_not_when_that_is_refused(recording):
    lines = recording()
    lines.call("add", {"error": "refused"}, job="a")
    lines.call("add", job="b")
    lines.call("add", job="c")
    lines.call("cancel", {"error": "job_active"}, job="c")
    lines.call("cancel", job="b")
    lines.call("purge")
    [row] = rows_of(lines)
    ends = {lane.name: lane.bars[-1].end for lane in row.lanes}
    assert ends == {"job b": row.ticks[-2].at, "job c": row.ticks[-1].at}
    assert row.ticks[1].details == ("a", "→ refused")


def test_calls_that_overlap_have_lanes(recording):
    lines = recording()
    first, second = lines.open("pause"), lines.open("resume")
    lines += [{"id": second}, {"id": first}]
    assert "pause" in lanes_of(rows_of(lines)[0])


def test_readings_are_pinned_where_they_were_read(recording):
    lines = recording()
    lines.call("add", job="a")
    lines.call("observe", {"status": "idle", "pending": 0, "jobs": {"a": "scheduled"}})
    markers = {lane.name: [marker.label for marker in lane.markers] for lane in rows_of(lines)[0].lanes}
    assert markers == {"status": ["idle"], "pending": ["0"], "job a": ["scheduled"]}


def test_a_start_left_over_from_before_a_reset_is_not_drawn(recording):
    lines = recording()
    lines.call("add", job="a")
    lines.call("reset", concurrency=1, starts="a")
    assert rows_of(lines)[1].lanes == []


def test_the_mark_is_at_the_offending_start(recording):
    lines = recording()
    lines.call("add", job="a", starts="a")
    lines.call("add", job="b", starts="b")
    [row] = failure_rows(verify(lines).failures[0])
    assert row.fault.label == "dispatch.within-limit"
    assert row.fault.at == lanes_of(row)["job b"].bars[-1].start


@pytest.mark.parametrize("jobs_before", [0, 50])
def test_the_steps_are_numbered_as_the_failure_tells_them(recording, jobs_before):
    lines = recording()
    for job in map(str, range(jobs_before)):
        lines.call("add", job=job, starts=job)
        lines.call("finish", job=job, outcome="ok")
    lines.open("wait")
    lines.append({"quiet": 5})
    [failure] = verify(lines).failures
    *_, wait, silence = (tick.label for row in failure_rows(failure) for tick in row.ticks)
    assert (wait, silence) == (f"{len(failure.steps)} wait", "silence")


def test_a_backlog_is_counted_so_that_the_picture_grows_only_with_the_lines(recording):
    lines = recording()
    lines.call("add", job="first", starts="first")
    for number in range(2000):
        lines.call("add", job=f"j{number}")
    rows = rows_of(lines)
    assert sum(len(row.lanes) for row in rows) < 2500
    assert "job first" in lanes_of(rows[-1])
    assert rows[-1].footnote == f"and {2001 - len(rows[-1].lanes):,} more waiting"


def test_names_stay_text_in_the_svg(hung_wait, awkward):
    picture = ElementTree.fromstring(history_svg(hung_wait(awkward, awkward)))
    assert f"job {awkward}" in picture.itertext()
    assert awkward in picture[0].text
    assert not [element for element in picture.iter() if element.tag.endswith("script")]


def test_a_history_past_the_limit_is_refused(hung_wait, monkeypatch):
    monkeypatch.setattr(histories, "MOST_LINES", 5)
    with pytest.raises(InputError, match="more than 5 lines"):
        history_svg(hung_wait())


def test_a_line_that_cannot_be_drawn_is_named_even_after_a_failure(hung_wait):
    lines = [*hung_wait(), {"id": [1], "op": "pause"}]
    with pytest.raises(InputError, match=f"line {len(lines)}: .* got `array` - at `id`"):
        history_svg(lines)
