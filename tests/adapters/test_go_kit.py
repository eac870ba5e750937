"""The Go kit, seen through the adapter in go_probe/."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from go_driver import driving, needs_go

from queuespec.adapters.libraries import GO
from queuespec.conformance.target import Command

pytestmark = needs_go


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    program = tmp_path_factory.mktemp("probe") / "probe"
    subprocess.run(["go", "build", "-o", program, "."], cwd=Path(__file__).parent / "go_probe", check=True)
    return Command([program])


@pytest.fixture
def probe(command):
    with driving(command) as driver:
        driver.do("reset", concurrency=3)
        yield driver


def test_hello_lists_the_adapters_ops_and_the_kits(probe):
    ops = ["add", "add_cancelled", "advance", "break", "finish", "lock", "meet", "read", "refuse", "reset", "settle"]
    assert probe.call("hello", protocol=1) == {"name": "probe", "chains": True, "ops": ops}


def test_settle_returns_after_every_line_and_what_the_queue_prints_stays_off_the_protocol(probe):
    add = probe.send("add", job="a")
    probe.do("settle")
    assert sorted(probe.seen, key=len) == [{"id": add}, {"event": "started", "job": "a"}]


def test_time_in_the_bubble_moves_by_advance_alone(probe):
    probe.do("add", job="a", delay=3600)
    probe.do("advance", seconds=3599.5)
    probe.do("settle")
    assert probe.seen == []
    probe.do("advance", seconds=0.5)
    assert probe.next_started() == "a"


def test_a_handler_whose_context_ends_reports_it_once_and_still_waits_for_finish(probe):
    add = probe.send("add_cancelled", job="a")
    probe.do("settle")
    assert probe.seen == [{"event": "started", "job": "a"}, {"event": "cancelled", "job": "a"}]
    probe.do("finish", job="a", outcome="ok")
    assert probe.take(id=add) == {}


def test_settle_waits_for_an_advance_that_is_part_of_a_burst(probe):
    probe.do("add", job="a", delay=60)
    probe.send("advance", seconds=60, burst=2)
    probe.send("refuse", burst=2)
    probe.do("settle")
    assert {"event": "started", "job": "a"} in probe.seen


def test_a_burst_waits_for_its_last_call(probe):
    probe.send("add", job="a", burst=2)
    probe.do("settle")
    assert probe.seen == []
    probe.send("add", job="b", burst=2)
    assert {probe.next_started(), probe.next_started()} == {"a", "b"}


def test_the_calls_of_a_burst_are_inside_the_queue_together(probe):
    calls = [probe.send("meet", burst=3) for _ in range(3)]
    assert [probe.take(id=call) for call in calls] == [{}, {}, {}]


def test_the_second_call_of_a_chain_is_made_only_when_the_first_has_returned(probe):
    probe.send("meet", chained=True)
    probe.send("add", job="a")
    probe.send("meet")
    probe.do("settle")
    assert probe.seen == []
    probe.do("meet")
    assert probe.next_started() == "a"


def test_settle_may_be_chained(probe):
    probe.send("add", job="a")
    settle = probe.send("settle", chained=True)
    assert probe.call("refuse") == {"error": "stopped"}
    assert probe.seen[-1] == {"id": settle}
    assert probe.next_started() == "a"


def test_a_blocked_call_holds_up_neither_later_calls_nor_reset_nor_exit(probe):
    probe.send("meet")
    probe.do("settle")
    probe.do("reset", concurrency=1)
    probe.do("meet")
    assert probe.seen == []


def test_a_discarded_instance_reports_no_start(probe):
    probe.do("add", job="a", delay=1)
    probe.do("reset", concurrency=1)
    probe.do("advance", seconds=1)
    probe.do("settle")
    assert probe.seen == []


def test_a_known_error_is_a_refusal_and_any_other_is_the_adapters(probe):
    assert probe.call("refuse") == {"error": "stopped"}
    assert probe.call("break") == {"error": "adapter", "message": "no disk"}
    assert probe.call("tune") == {"error": "adapter", "message": 'op "tune" is not served'}
    assert probe.call("finish", job="a") == {"error": "adapter", "message": 'no handler holds job "a"'}


def sent(command, *ops):
    """The probe's process, once it has been sent a reset and these ops."""
    process = subprocess.Popen(command.argv, stdin=-1, stdout=-1, stderr=-1, text=True)
    for number, op in enumerate(("reset", *ops)):
        print(json.dumps({"id": number, "op": op}), file=process.stdin, flush=True)
    return process


def test_a_mutex_that_blocks_the_bubble_is_named_with_the_remedy(command):
    _, said = sent(command, "lock", "lock", "settle").communicate(timeout=60)
    assert "use kit.Serve" in said
    assert "(main.go, line " in said
    assert len(said.splitlines()) < 10


def test_a_hang_in_settle_shows_the_stacks_when_the_checker_gives_up(command):
    process = sent(command, "read", "settle")
    process.stdout.readline()
    time.sleep(3.5)
    process.terminate()
    assert "main.readForEver (main.go, line " in process.communicate(timeout=60)[1]


def test_the_go_sources_are_formatted():
    assert subprocess.run(["gofmt", "-d", GO], capture_output=True, text=True).stdout == ""
