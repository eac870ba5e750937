"""`crashtest celery --app`, on apps whose every address is a decoy server that must never be reached."""

import runpy
import select
import signal
import socket
import threading
import tomllib
from pathlib import Path
from textwrap import dedent

import pytest

from queuespec.adapters.deployments import bundled_deployment
from queuespec.conformance.crashtest import crashtest
from queuespec.conformance.errors import InputError

BUSY_APP = """
    from pathlib import Path
    from celery import Celery, signals

    app = Celery("shop", broker="DECOY", backend="DECOY")
    app.conf.update(broker_read_url="DECOY", broker_write_url="DECOY", task_acks_late=True, task_always_eager=True)
    app.conf.beat_schedule = {"often": {"task": "charge", "schedule": 0.1}}

    @app.task(name="charge")
    def charge(**_):
        (Path(__file__).parent / "charged").touch()

    signals.worker_ready.connect(charge.run, weak=False)
    charge.delay()
    app.control.ping(timeout=0.01)
    print("imported")
"""


@pytest.fixture
def decoy():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"redis://127.0.0.1:{server.getsockname()[1]}/0"
        assert not select.select([server], [], [], 0)[0], "something connected to the app's own address"


@pytest.fixture
def deployment_of(decoy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(source):
        Path("proj").mkdir()
        Path("proj/__init__.py").touch()
        Path("proj/celery.py").write_text(dedent(source).replace("DECOY", decoy))
        return bundled_deployment("celery", app="proj.celery:app")

    return make


def first_failure(deployment):
    """Kill workers only until a failure is confirmed, and then press Ctrl-C."""
    found = []

    def stop(failure):
        found.append(failure)
        if len(found) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    crashtest(deployment.file, env=deployment.env, faults=["kill"], scenarios=["succeeds"], on_failure=stop)
    return found[0]


def test_a_kill_after_brpop_loses_a_job_and_nothing_of_the_apps_is_touched(deployment_of, decoy, monkeypatch):
    for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{variable}", decoy)
    monkeypatch.setenv("CELERY_WORKER_BEAT", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    monkeypatch.setenv("CELERY_WORKER_INCLUDE", "proj.celery")
    failure = first_failure(deployment_of(BUSY_APP))
    assert failure.rule == "delivery.not-lost"
    assert "BRPOP celery" in failure.row
    assert failure.reproduced == failure.replays
    assert not Path("proj/charged").exists()


@pytest.mark.parametrize(
    ("lines", "guarantee"),
    [
        ("", "at-most-once"),
        ("app.conf.update(CELERY_ACKS_LATE=True)", "at-least-once"),
        ("app.config_from_object({'SHOP_TASK_ACKS_LATE': True}, namespace='SHOP')", "at-least-once"),
        ("app.conf.task_annotations = {'*': {'acks_late': True}}", "at-least-once"),
        ("@app.task(acks_late=True)\ndef one(): pass", "at-least-once"),
    ],
)
def test_late_acknowledgement_sets_the_guarantee_however_it_is_spelt(lines, guarantee, deployment_of):
    made = deployment_of(f"from celery import Celery\napp = Celery(broker='DECOY')\n{lines}")
    read = tomllib.loads(made.file.read_text())
    assert read["guarantee"] == guarantee
    assert "state" not in read, "an app with no backend keeps no states"


def test_numbers_and_switches_are_kept_and_no_address_is(deployment_of, monkeypatch):
    made = deployment_of("""
        from celery import Celery
        app = Celery(broker="DECOY", backend="django-db")
        app.conf.update(worker_prefetch_multiplier=1, broker_port=1, redis_password=1234, worker_state_db="state")
        app.conf.broker_transport_options = {"socket_timeout": 5, "master_name": "theirs"}
    """)
    monkeypatch.setenv("QUEUESPEC_STORE_URL", "ours")
    config = runpy.run_path(made.file.with_name("celeryconfig.py"))
    assert {name: value for name, value in config.items() if name[0] != "_" and name != "os"} == {
        "broker_url": "ours",
        "result_backend": "ours",
        "worker_prefetch_multiplier": 1,
        "broker_transport_options": {"socket_timeout": 5},
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import redis\nredis.from_url('DECOY').ping()", r"celery.py:2: redis.from_url(.|\n)*allows no connection"),
        ("import celery\napp = celery.Celery(broker='DECOY'.replace('redis', 'amqp'))", "broker of .* is amqp"),
        ("app = 1", "not a Celery app"),
        ("import not_installed", "No module named 'not_installed'"),
    ],
)
def test_an_app_that_cannot_be_tested_is_refused_with_the_cause(source, message, deployment_of):
    with pytest.raises(InputError, match=message):
        deployment_of(source)
