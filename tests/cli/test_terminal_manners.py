import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest


def test_version_names_the_release(queuespec):
    assert queuespec("--version").stdout == f"queuespec {version('queuespec')}\n"


def test_help_imports_none_of_the_work(queuespec):
    done = queuespec("check", "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--known FILE" in done.stdout
    assert "typer" in imported
    assert not imported & {"queuespec.model", "hypothesis", "networkx", "msgspec", "polars", "rich"}


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("chek", "'check'"),
        ("check p-qeue", "Did you mean p-queue?"),
        ("check tiny_queue:tiny", "Did you mean Tiny?"),
        ("check tiny_queue.py", "tiny_queue.py:MyAdapter"),
        ("check --", "no command follows"),
        ("check node adapter.mjs", "-- node adapter.mjs"),
        ("check tiny_queue:Tiny --accept why", "a file of known failures"),
        ("rules order.fiffo", "Did you mean order.fifo?"),
        ("compare tiny_queue:Counted refrence", "Did you mean reference?"),
    ],
)
def test_a_mistyped_name_gets_a_suggestion(queuespec, project, arguments, hint):
    done = queuespec(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr
    assert not (project / "processes.txt").exists()


@pytest.mark.parametrize(
    "options",
    ["--json .", "--junit tiny_queue.py/x", "--witnesses tiny_queue.py", "--json r --html r", "--json k --known k"],
)
def test_an_output_that_cannot_be_written_is_refused_before_the_check(queuespec, project, options):
    done = queuespec("check", "tiny_queue:Counted", *options.split())
    assert done.returncode == 2
    assert "cannot write" in done.stderr or "would replace" in done.stderr
    assert [path.name for path in project.iterdir() if path.is_file()] == ["tiny_queue.py"]


def test_an_output_that_cannot_be_written_is_refused_before_exploring(queuespec):
    done = queuespec("explore", "--json", ".")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write" in done.stderr


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(queuespec, no_color, coloured):
    screen, terminal = pty.openpty()
    env = {"NO_COLOR": no_color, "TERM": "xterm"}
    queuespec("check", "tiny_queue:Tiny", stdout=terminal, stderr=terminal, env=env)
    os.close(terminal)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    assert b"PASS" in shown
    assert (b"\x1b" in shown) == coloured


def test_a_report_on_stdout_has_it_to_itself_and_a_pipe_gets_no_escapes(queuespec, project):
    (project / "noisy.py").write_text("from tiny_queue import CountsOne\nprint('noise')")
    done = queuespec("check", "noisy:CountsOne", "--json", "-")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (1, "fail")
    assert "FAIL count.pending" in done.stderr
    assert "\x1b" not in done.stderr


def test_a_closed_pipe_changes_no_verdict_and_loses_no_report(queuespec, project):
    unread, pipe = os.pipe()
    os.close(unread)
    done = queuespec("check", "tiny_queue:Tiny", "--json", "r.json", stdout=pipe)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads((project / "r.json").read_text())["verdict"] == "pass"


def test_the_replay_line_of_an_adapter_in_a_folder_can_be_pasted(queuespec, project):
    (project / "my folder").mkdir()
    (project / "tiny_queue.py").rename(project / "my folder/tiny_queue.py")
    found = queuespec("check", "my folder/tiny_queue.py:CountsOne").stdout
    line = found.partition("replay    ")[2].splitlines()[0]
    again = subprocess.run(f"{sys.executable} -m {line}", shell=True, cwd=project, capture_output=True, text=True)
    assert (again.returncode, again.stdout.split()[:2]) == (1, ["FAIL", "count.pending"])


def interrupted(project, arguments, once):
    argv = [sys.executable, "-m", "queuespec", *arguments.split()]
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert any(once in line for line in process.stdout)
        process.send_signal(signal.SIGTERM)  # It is handled as Ctrl-C is, which a background shell would ignore.
        assert "Traceback" not in process.stdout.read()
    return process.returncode


def test_an_interrupt_keeps_what_was_found(project):
    assert interrupted(project, "check tiny_queue:CountsOne --budget 600 --json r.json", once="replay ") == 1
    report = json.loads((project / "r.json").read_text())
    assert "the check was interrupted" in report["notes"]
    assert (project / report["failures"][0]["file"]).exists()


def test_an_interrupt_before_the_check_is_inconclusive_even_if_the_queue_left_a_thread(project):
    (project / "slow.py").write_text(
        "import threading, time\n"
        "threading.Thread(target=time.sleep, args=[600]).start()\n"
        "print('loading', flush=True)\n"
        "while True: time.sleep(0.05)"
    )
    assert interrupted(project, "check slow:Adapter", once="loading") == 3


def test_the_headline_counts_the_rules_that_apply_and_each_other_rule_has_its_reason(queuespec, project):
    text = queuespec("check", "tiny_queue:Tiny", "--json", "r.json").stdout
    report = json.loads((project / "r.json").read_text())
    total, skipped = len(report["rules"]), report["not_applicable"]
    assert text.startswith(f"PASS tiny   {total - len(skipped)} of {total} rules apply")
    assert all(rule in text for rule in skipped) and "pause.by-status (lacks pause)" in text
    assert f"add next  {' and '.join(report['additions'][0]['serve'])} (+" in text


@pytest.mark.parametrize("target", [["tiny_queue:CountsOne"], ["--", sys.executable, "broken.py"]], ids=["class", "--"])
def test_the_replay_line_keeps_redis_but_not_its_password(queuespec, project, target):
    (project / "broken.py").write_text("from tiny_queue import *\nserve(CountsOne)")
    found = queuespec("check", "--redis", "unix://me:hunter2@/unused.sock", "--json", "r.json", *target).stdout
    line = found.partition("replay    ")[2].splitlines()[0]
    assert "--redis unix://me:PASSWORD@/unused.sock" in line
    assert "hunter2" not in found + (project / "r.json").read_text()
    assert queuespec(*shlex.split(line)[1:]).returncode == 1


def test_a_folder_where_no_witness_can_be_saved_still_gets_its_verdict_and_a_replay_line(queuespec, project, tmp_path):
    (project / ".queuespec").write_text("Not a folder. Unlike a missing permission, this stops root too.")
    assert queuespec("check", "tiny_queue:Tiny").returncode == 0
    done = queuespec("check", "tiny_queue:CountsOne", env={"TMPDIR": str(tmp_path)})
    assert done.returncode == 1 and "cannot write .queuespec" in done.stdout
    line = done.stdout.partition("replay    ")[2].splitlines()[0]
    assert queuespec(*shlex.split(line)[1:]).returncode == 1
