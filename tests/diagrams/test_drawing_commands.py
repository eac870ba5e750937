"""`queuespec diagram`, `queuespec timeline` and `audit --html` as a user runs them."""

import subprocess
import sys

import msgspec
import pytest

from queuespec.conformance.protocol.history import dump_history


@pytest.fixture
def run(tmp_path):
    def run_without_system_programs(command, stdin=""):
        arguments = [sys.executable, "-m", "queuespec", *command.split()]
        options = {"capture_output": True, "encoding": "utf-8", "timeout": 120}
        return subprocess.run(arguments, cwd=tmp_path, env={"PATH": ""}, input=stdin, **options)

    return run_without_system_programs


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph"), ("a.mmd", b"flowchart")],
)
def test_the_extension_picks_the_format_and_no_system_graphviz_is_needed(run, tmp_path, name, start):
    done = run(f"diagram job --admin -o {name}")
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_saved_report_is_drawn(run, tmp_path, report):
    (tmp_path / "report.json").write_bytes(msgspec.json.encode(report))
    assert run("diagram job --report report.json -o a.mmd").returncode == 0
    assert "✗ cancel" in (tmp_path / "a.mmd").read_text("utf-8")


def test_an_audit_is_drawn_as_a_page_and_from_its_json(run, tmp_path):
    assert run("audit - --json a.json --html a.html", "time,job,state\n1,a,scheduled\n2,a,active\n").returncode == 1
    assert "1 illegal move" in (tmp_path / "a.html").read_text("utf-8")
    assert run("diagram job --report a.json -o a.mmd").returncode == 0
    assert 'scheduled -->|"✗ 1<br/>illegal"| active' in (tmp_path / "a.mmd").read_text("utf-8")
    assert "says nothing of workers" in run("diagram worker --report a.json -o a.mmd").stderr


@pytest.mark.parametrize("arguments", ["h.jsonl -o a.html", "h.jsonl -o a.svg", "/dev/stdin -o a.svg"])
def test_a_history_is_drawn_with_its_offending_moment(run, tmp_path, hung_wait, arguments):
    text = dump_history(hung_wait()).decode().replace("\n", "\r\n\r\n")
    (tmp_path / "h.jsonl").write_text(text, encoding="utf-8-sig")
    assert run(f"timeline {arguments}", text).returncode == 0
    assert "wait.returns-when-drained ✗" in (tmp_path / arguments.split()[-1]).read_text("utf-8")


def test_without_a_history_the_timeline_is_of_the_waits(run, tmp_path):
    assert run("timeline -o a.html").returncode == 0
    assert 'value="stop_and_wait"' in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("diagram job -o a.gif", "end it in .svg"),
        ("diagram job --profile sidekiq -o a.svg", "no profile 'sidekiq'"),
        ("diagram job --report absent.json -o a.svg", "cannot read absent.json"),
        ("diagram job --report rubbish -o a.svg", "rubbish is not a report"),
        ("diagram job --report rubbish --profile asynq -o a.svg", "not both"),
        ("diagram job -o rubbish/a.svg", "cannot write"),
        ("timeline -o a.svg", "must be .html"),
        ("timeline rubbish -o a.html", "line 1"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(run, tmp_path, command, cause):
    (tmp_path / "rubbish").write_text('{"target": 1}')
    done = run(command)
    assert done.returncode == 2
    assert cause in done.stderr and "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["rubbish"]
