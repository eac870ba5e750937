import json
import re
import shlex
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

from queuespec.conformance import InputError
from queuespec.conformance.crashtest import crashtest, replay_trial
from queuespec.conformance.crashtest.deployment import read_deployment

NARROW = ("--fault", "hold", "--scenario", "cancelled")
PLANT = {"PLANT": "check-then-cancel"}
RULE = "delivery.cancel-is-final"


def test_a_failure_is_reported_in_every_format_and_replays(tiny, queuespec, tmp_path):
    tiny(name='"<b>shop</b>"')
    reports = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html")
    found = queuespec("crashtest", "deployment.toml", *NARROW, *reports, **PLANT)
    assert found.returncode == 1, found.stderr
    assert f"FAIL {RULE}" in found.stdout
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["verdict"], report["rules"][RULE]) == ("fail", "fail")
    assert ElementTree.parse(tmp_path / "r.xml").find(f".//testcase[@name='{RULE}']/failure") is not None
    page = (tmp_path / "r.html").read_text()
    assert "<b>shop" not in page
    assert re.findall(r'text-anchor="end"[^>]*>([^<]*)', page)[:3] == ["commands", "worker 1", "store"]

    replay = shlex.split(report["failures"][0]["replay"])[1:]
    again = queuespec(*replay, **PLANT)
    assert (again.returncode, again.stdout.split()[:2]) == (1, ["FAIL", RULE])
    assert queuespec(*replay).returncode == 0


def test_a_known_failure_is_accepted_until_it_is_fixed(tiny, queuespec, tmp_path):
    tiny()
    known = ("crashtest", *NARROW, "--known", "known.toml")
    assert queuespec(*known, "--accept", "reported", **PLANT).returncode == 0
    assert 'fault = "hold"' in (tmp_path / "known.toml").read_text()
    accepted = queuespec(*known, **PLANT)
    assert (accepted.returncode, accepted.stdout.split()[:3]) == (0, ["KNOWN", RULE, "reported"])
    fixed = queuespec(*known)
    assert fixed.returncode == 1
    assert f"the known failure of {RULE} now passes" in fixed.stdout


def test_pytest_gets_a_test_for_each_rule(tiny, tmp_path, monkeypatch):
    tiny()
    (tmp_path / "test_it.py").write_text(
        "from queuespec.conformance.plugin import crash_tests\n"
        f"test_crashes = crash_tests('deployment.toml', env={PLANT}, faults=['hold'], scenarios=['cancelled'])\n"
    )
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert f"FAILED test_it.py::test_crashes[{RULE}]" in ran.stdout
    assert "1 failed, 4 passed, 3 skipped" in ran.stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "reads version = 1, and not 2"),
        ({"version": None}, "must begin with version = 1"),
        ({"recovery": None}, "needs `recovery`"),
        ({"recovery": 0}, "line 9: recovery: Expected `float` > 0"),
        ({"recovery": "nan"}, "line 9: recovery"),
        ({"retries": -1}, "line 9: retries"),
        ({"store": '"mysql"'}, "'mysql' is no store. Use one of: redis, postgres"),
        ({"retrys": 1}, "Did you mean retries"),
        ({"enqueue": '"python add.py"'}, "enqueue: the command needs {job}"),
        ({"worker": '"python work.py {job}"'}, "worker: {job} has no value"),
        ({"worker": '"cd app && work"'}, "without a shell"),
        ({"worker": '"python \'work"'}, "no closing quotation"),
        ({"worker": "[]"}, "the command is empty"),
        ({"worker": '"no-such-worker"'}, "'no-such-worker' is not on PATH"),
        ({"worker": '"./leased_queue.py"'}, "not an executable file"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tiny, change, message):
    with pytest.raises(InputError, match=message):
        read_deployment(tiny(**change))


def failing(words):
    return json.dumps(["python", "-c", f"raise SystemExit({words!r})", "{job}"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"worker": failing("no settings").replace("{job}", "")}, "worker .* before it ran a job.*\nno settings"),
        ({"setup": failing("no schema").replace("{job}", "")}, "setup .* exited with code 1.*\nno schema"),
        ({"enqueue": failing("no queue")}, "enqueue .* exited with code 1.*\nno queue"),
        ({"state": '"echo FINISHED {job}"'}, "state .* printed 'finished alpha', not one of active"),
        ({"worker": '"env QUEUESPEC_GATE_URL=broken:0 python -IS leased_queue.py work"'}, "never called the gate"),
    ],
)
def test_a_command_that_does_not_work_is_quoted(tiny, short_waits, change, message):
    with pytest.raises(InputError, match=message):
        crashtest(tiny(**change), faults=["hold"], scenarios=["idle"])


@pytest.mark.parametrize("header", ['{"crashtest": 2}', '{"crashtest": 1, "trial": []}', "[", ""])
def test_a_damaged_witness_is_refused(tiny, tmp_path, header):
    (tmp_path / "failure.jsonl").write_text(header)
    with pytest.raises(InputError, match=r"failure\.jsonl, line 1"):
        replay_trial(tmp_path / "failure.jsonl", tiny())


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 3), (signal.SIGKILL, -9)])
def test_no_process_is_left_behind(tiny, tmp_path, ending, code):
    """Each worker also starts a daemon, which leaves its session and loses its parent."""
    (tmp_path / "daemon.py").write_text(
        "import os, time\nif not os.fork():\n os.setsid()\n open(f'{os.getpid()}.pid', 'w')\n time.sleep(600)\n"
    )
    tiny(worker="\"sh -c 'python -IS daemon.py; exec python -IS leased_queue.py work'\"")
    with subprocess.Popen([sys.executable, "-m", "queuespec", "crashtest"], cwd=tmp_path) as test:
        while len([*tmp_path.glob("*.pid")]) < 6:
            assert test.poll() is None
            time.sleep(0.05)
        children = psutil.Process(test.pid).children(recursive=True)
        test.send_signal(ending)
    assert test.returncode == code

    def left():
        daemons = [int(file.stem) for file in tmp_path.glob("*.pid")]
        alive = [each for each in psutil.process_iter(["status"]) if each.info["status"] != psutil.STATUS_ZOMBIE]
        return [each for each in alive if each in children or each.pid in daemons]

    deadline = time.monotonic() + 30
    while left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert left() == []
