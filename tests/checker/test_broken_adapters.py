"""An adapter's mistake is an error that says how to fix it, never a verdict on the queue."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from queuespec.conformance import AdapterError, Command, check

SOUND = """
import json, os, subprocess, sys, threading, time
OPS = ["reset", "add", "finish", "settle", "wait"]
line, running, waits = [], [], []
def say(**fields): print(json.dumps(fields), flush=True)
def start(job): say(event="started", job=job)
def reset(call):
    global limit
    limit = call["concurrency"]; line.clear(); running.clear(); waits.clear()
def add(call): line.append(call["job"])
def finish(call): running.remove(call["job"])
def settle(call): pass
def wait(call): waits.append(call["id"])
def serve():
    for call in map(json.loads, sys.stdin):
        if call["op"] == "hello":
            say(id=0, name="tiny", ops=OPS)
            continue
        globals()[call["op"]](call)
        while line and len(running) < limit:
            running.append(line.pop(0)); start(running[-1])
        while waits and not running: say(id=waits.pop())
        if call["op"] != "wait": say(id=call["id"])
"""

MISTAKES = {
    "dies": ("def finish(call): sys.exit('out of cheese')", "exited with code 1.*out of cheese"),
    "hangs": ("def finish(call): print('stuck here', file=sys.stderr); time.sleep(99)", "hung.*stuck here"),
    "logs on stdout": ("def start(job): print('starting', job, flush=True)", "'starting j1'.*send logs to stderr"),
    "never flushes": ("def say(**fields): sys.stdout.write(json.dumps(fields))", "did not answer hello.*flush"),
    "blocks its loop": ("def wait(call): time.sleep(99)", "A wait call is open: a call that blocks must not"),
    "keeps state": ("def reset(call): globals()['limit'] = 1", "state survives reset"),
    "settles early": (
        "def start(job): threading.Timer(0.02, say, kwargs=dict(event='started', job=job)).start()",
        "settle returned early",
    ),
    "fails": ("def add(call): say(id=call['id'], error='adapter', message='no socket')", "failed in add: no socket"),
    "answers twice": ("def add(call): line.append(call['job']); say(id=call['id'])", "no such call is open"),
    "renames jobs": ("def start(job): say(event='started', job='task-' + job)", "started must give the job's name"),
    "lacks finish": ("OPS.remove('finish')", "ops must list finish"),
    "writes no end of line": ("def add(call):\n while True: sys.stdout.write('x' * 9999)", "longer than the limit"),
    "floods": ("def add(call):\n while True: say(event='noise')", "answer nothing|hung"),
}


def adapter(mistake):
    return Command([sys.executable, "-c", f"{SOUND}\n{mistake}\nserve()"])


def is_running(pid):
    """A zombie is not, and in a container nobody may reap it."""
    try:
        os.kill(pid, 0)
        return sys.platform != "linux" or "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except ProcessLookupError, FileNotFoundError:
        return False


def test_the_adapter_is_sound_before_any_mistake_is_made():
    assert check(adapter(""), seed=1).verdict == "pass"


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named(monkeypatch, mistake, message):
    monkeypatch.setattr("queuespec.conformance.runner.link.STARTUP_LIMIT", 3)
    monkeypatch.setattr("queuespec.conformance.runner.instance.SILENCE_LIMIT", 3)
    with pytest.raises(AdapterError, match=f"(?s){message}"):
        check(adapter(mistake), seed=1)


def test_a_broken_adapter_gives_exit_2_and_leaves_no_process(tmp_path):
    stubborn = (
        "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "open('pids', 'w').write(f'{os.getpid()} {subprocess.Popen([\"sleep\", \"99\"]).pid}')\n"
        "def add(call): print('rubbish', flush=True); print('last words', file=sys.stderr); time.sleep(99)"
    )
    command = [sys.executable, "-m", "queuespec", "check", "--", *adapter(stubborn).argv]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "'rubbish'" in done.stderr and "last words" in done.stderr and "Traceback" not in done.stderr
    adapter_pid, child_pid = map(int, (tmp_path / "pids").read_text().split())
    assert [is_running(pid) for pid in (adapter_pid, child_pid, os.getpid())] == [False, False, True]
